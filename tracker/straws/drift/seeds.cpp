// A pivot hit and two hits that touch it from opposite sides have three drift circles. For the right
// collision time, and the right side of each wire, one track touches all three.
//
// The radii depend on that time through the drift curve, so it is scanned in steps. At each step there are
// four tangents to the two outer circles, one for each choice of sides. Where the amount by which one misses
// the middle circle changes sign, interpolation gives the time. The tangent's point and direction there fix a
// circle through the origin, which is the seed. One thread takes one pivot, and fills a list of its own.
#include "tracker/straws.hpp"
#include "tracker/straws/batch.hpp"

namespace driftline::tracker {
namespace {

/// A hit next to the pivot, with its time after the pivot's.
struct Touch {
  Flat wire;
  float time;
};

struct Touches {
  Touch first, last;
};

struct FindStrawSeeds {
  /// The pairs of hits that a thread gathers before it scans them. It changes only the speed.
  static constexpr int batch_pairs = 12;
  /// The scan starts this many longest drift times before the last of the three hits. It is over 1, since a
  /// hit at the tube's wall may be measured late. Chosen on simulated frames.
  static constexpr float scan_back = 1.08F;
  /// Steps of the scan in the longest drift time. Fewer are faster, but the miss must be nearly linear within
  /// one. Chosen on simulated frames.
  static constexpr int steps_per_drift = 12;

  Bunches bunches;
  DriftCurve curve;
  ConstSpan<uint32_t> pivots;
  ConstSpan<uint8_t> taken;
  float max_curvature, tolerance;

  /// The tangent to the outer two drift circles, and by how much it misses the middle one.
  struct Tangent {
    Flat direction;
    float middle;  ///< How far the middle wire lies to its left.
    float miss;
  };

  KOKKOS_FUNCTION void operator()(int64_t i, Sink<StrawSeed>& seeds) const {
    const uint32_t pivot = pivots[i];
    const Surroundings near = bunches.around(pivot);
    const StrawLayout& layout = bunches.layout;
    const int tube = bunches.tubes[pivot];
    const Flat middle = layout.wires[tube];
    const ConstSpan<uint16_t> ring = layout.neighbours.slice(layout.neighbour_offsets, tube);
    const float span = curve.longest;
    const auto scan_pair = [&](const Touches& pair) { scan(pivot, pair.first, middle, pair.last, seeds); };
    Touches room[batch_pairs];
    Batch pairs(room, scan_pair);
    for (int a = 0; a + 1 < ring.size(); ++a) {
      near.each_hit(ring[a], -span, span, [&](uint32_t first_hit, float first_time) {
        if (taken[first_hit] != 0) return;
        const Touch first{layout.wires[ring[a]], first_time};
        for (int b = a + 1; b < ring.size(); ++b) {
          const Flat wire = layout.wires[ring[b]];
          if (dot(first.wire - middle, wire - middle) > 0) continue;
          near.each_hit(ring[b], math::max(first_time, 0.0F) - span, math::min(first_time, 0.0F) + span,
                        [&](uint32_t hit, float time) {
                          if (taken[hit] == 0) pairs.add({first, {wire, time}});
                        });
        }
      });
    }
    pairs.finish();
  }

  /// Steps through the collision times. Where the track passes all three wires on one side, no time is better
  /// than another, and each step gives a seed.
  KOKKOS_FUNCTION void scan(uint32_t pivot, Touch first, Flat middle, Touch last,
                            Sink<StrawSeed>& seeds) const {
    if (dot(last.wire - first.wire, middle) < 0) {
      const Touch inner = last;
      last = first;
      first = inner;
    }
    const Flat base = last.wire - first.wire;
    const float per_length = 1 / math::sqrt(dot(base, base));
    const Flat along = per_length * base;
    const Flat to_middle = middle - first.wire;
    const float per_radius2 = 1 / dot(middle, middle);
    const float sagitta = dot(along, to_middle) * dot(along, last.wire - middle) / 2;
    const auto curvature_of = [&](Flat direction) { return 2 * cross(middle, direction) * per_radius2; };
    const auto tangent = [&](float left_first, float radius, float left_last) {
      const float sine = (left_first - left_last) * per_length;
      const Flat direction = math::sqrt(math::max(1 - sine * sine, 0.0F)) * along + sine * left_of(along);
      const float left = left_first + cross(direction, to_middle) + curvature_of(direction) * sagitta;
      return Tangent{direction, left, math::fabs(left) - radius};
    };

    const float from = math::max(math::max(first.time, last.time), 0.0F) - scan_back * curve.longest;
    const float to = math::min(math::min(first.time, last.time), 0.0F) - curve.earliest();
    const int n_steps = 1 + static_cast<int>((to - from) * steps_per_drift / curve.longest);
    const float step = (to - from) / static_cast<float>(n_steps);
    Tangent before[4]{};
    for (int k = 0; k <= n_steps; ++k) {
      const float time0 = from + static_cast<float>(k) * step;
      const float radii[] = {curve.at(first.time - time0).distance, curve.at(-time0).distance,
                             curve.at(last.time - time0).distance};
      DRIFTLINE_UNROLL
      for (int sides = 0; sides < 4; ++sides) {
        const Tangent then = before[sides];
        const Tangent now = before[sides] =
            tangent(sides % 2 == 0 ? radii[0] : -radii[0], radii[1], sides < 2 ? radii[2] : -radii[2]);
        const bool crosses = then.miss * now.miss < 0;
        if (k == 0 || !(crosses || math::max(math::fabs(then.miss), math::fabs(now.miss)) < tolerance))
          continue;
        const float back = crosses ? now.miss / (now.miss - then.miss) : 0.5F;
        const Flat direction = unit(now.direction + back * (then.direction - now.direction));
        const Flat point = middle - (now.middle + back * (then.middle - now.middle)) * left_of(direction);
        const float curvature = 2 * cross(point, direction) / dot(point, point);
        if (!(math::fabs(curvature) < max_curvature && dot(point, direction) > 0)) continue;
        // A circle meets both ends of a chord at one angle.
        const Flat heading = 2 * dot(direction, point) / dot(point, point) * point - direction;
        seeds.add({{heading, curvature}, time0 - back * step, pivot});
      }
    }
  }
};

}  // namespace

Lists<StrawSeed> find_straw_seeds(const Context& context, const Bunches& bunches, const DriftCurve& curve,
                                  ConstSpan<uint32_t> pivots, ConstSpan<uint8_t> taken, Arena& arena) {
  const StrawSettings& settings = context.settings.straws;
  const StrawLayout& layout = bunches.layout;
  // A seed's curvature has an error of about 2 x resolution / (pitch x radius). It may exceed that of the
  // least pT by three times as much.
  constexpr int curvature_margin = 6;
  // In resolutions: a tangent that misses the middle circle by less all through a step gives a seed too.
  constexpr float touch_sigmas = 2.5F;
  const float max_curvature = make_straw_medium(context, layout).pt_per_radius / settings.min_pt +
                              curvature_margin * settings.resolution / (layout.pitch * layout.r_min);
  return list_each<StrawSeed, Kernel::straw_search>(
      context.exec, "tracker::find_straw_seeds", pivots.size(),
      FindStrawSeeds{bunches, curve, pivots, taken, max_curvature, touch_sigmas * settings.resolution},
      arena);
}

}  // namespace driftline::tracker
