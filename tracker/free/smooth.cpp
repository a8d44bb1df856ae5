// A fit that needs to know nothing of the particle or the gas. A thread takes one track. It first measures
// how much the centroids of its slices scatter, from their second differences, which no smooth curve changes.
// So no resolution has to be known. The filter then runs along the slices and back, and each knot is the
// weighted mean of the two passes. Last, it weighs the signs that the particle slows down: a rising charge,
// and a rising turn.
#include "tracker/free/steps.hpp"

namespace driftline::tracker::free {
namespace {

/// A scrap has under this share of the largest track's hits,
constexpr float scrap_share = 0.2F;
/// or under so many.
constexpr float scrap_least_hits = 14;
/// With more than these, it is a track beside any other.
constexpr float scrap_most_hits = 45;
/// Noise ionises under this share of the event's heaviest track,
constexpr float faint_share = 0.15F;
/// and a hot pad gives hits along the drift, to within this sine, and at random, so that they fill under this
/// share of the slices.
constexpr float hot_pad_sine = 0.06F;
constexpr float hot_pad_fill = 0.95F;
/// The hits of a blob err together, so a slice of them counts as this many variances of one.
constexpr float blob_variance = 4;
/// The earlier width counts as this many hits.
constexpr float width_prior_hits = 10;
/// A few made-up differences stand in for those that a short track lacks.
constexpr float prior_differences = 3;
/// Their size, in widths of the hits.
constexpr float prior_scatter = 0.4F;
/// A centroid's variance goes as one over its charge, within these bounds.
constexpr float least_faintness = 0.1F;
constexpr float most_faintness = 30;
/// The outermost slices are cut by a wall or a vertex.
constexpr float end_variance_factor = 3;
/// What a slice that is all contested gains, in variances of a hit.
constexpr float contested_variance = 3;
/// A slice beyond this counts less.
constexpr float smooth_outlier_chi2 = 6;
/// The first turn is uncertain by this part of itself.
constexpr float start_turn_part = 0.3F;
/// Under 2 sigma counts as nothing.
constexpr float least_evidence = 2;
/// The models are too rough to be surer.
constexpr float most_evidence = 6;
/// Gains and attachment change the logarithm of the charge by about this along any track.
constexpr float charge_drift = 0.1F;
/// The charge is compared over so many on either side.
constexpr uint32_t kink_side_slices = 5;
/// A kink has at least so many on either side.
constexpr uint32_t least_kink_slices = 3;
/// Radians. Single scatters make smaller kinks often.
constexpr float kink_angle_floor = 0.04F;
/// Of the difference of the charges' mean logarithms.
constexpr float kink_charge_error = 0.45F;
/// A step in the charge alone is no kink: pads' gains have such steps.
constexpr float most_charge_chi2 = 25;
/// A track with more of its hits in the roads of larger ones is their halo.
constexpr float most_shadowed_share = 0.8F;
/// A lower one cuts tracks near their stop, where they scatter most.
constexpr float least_kink_chi2 = 70;

/// What the first pass leaves at a knot for the second.
struct FirstPass {
  float shift;    ///< The sum of its two variances.
  Pair tilt;      ///< Variances.
  float log_sum;  ///< Of the charges of the slices so far.
};

/// Without a description, nothing tells delta rays and noise from short tracks but their size beside the
/// event's largest track. Larger ones are dropped if they are faint, and also either as diffuse as a track
/// may be, like the halo of a beam, or along the drift, like a hot pad.
struct DropScraps {
  ConstSpan<Scales> scales;
  ConstSpan<uint64_t> offsets;
  Span<Path> slots;
  Span<Range> used;

  KOKKOS_FUNCTION static float ionisation(const Path& path, const Scales& own) {
    return path.mean_charge * static_cast<float>(path.n_hits) / (path.length + own.step);
  }

  KOKKOS_FUNCTION static bool looks_like_noise(const Path& path, const Scales& own) {
    const Vec chord = unit(path.ends[1].helix.place - path.ends[0].helix.place);
    return math::min(path.widening.level, path.widening.steep) >= own.most_widening ||
           (chord.x * chord.x + chord.y * chord.y < math::square(hot_pad_sine) &&
            static_cast<float>(path.n_knots) * own.step < hot_pad_fill * path.length);
  }

  KOKKOS_FUNCTION void operator()(int64_t event) const {
    const Range own = used[event] = {static_cast<uint32_t>(2 * offsets[event]),
                                     static_cast<uint32_t>(2 * offsets[event + 1])};
    if (scales[event].is_described) return;
    float largest = 0;
    float heaviest = 0;
    for (uint32_t i = own.begin; i < own.end; ++i) {
      if (slots[i].n_knots == 0) continue;
      largest = math::max(largest, static_cast<float>(slots[i].n_hits));
      heaviest = math::max(heaviest, ionisation(slots[i], scales[event]));
    }
    const float least =
        math::min(math::max(scrap_share * largest, math::min(largest, scrap_least_hits)), scrap_most_hits);
    for (uint32_t i = own.begin; i < own.end; ++i) {
      Path& path = slots[i];
      if (static_cast<float>(path.n_hits) < least ||
          (path.n_knots > 0 && ionisation(path, scales[event]) < faint_share * heaviest &&
           looks_like_noise(path, scales[event])))
        path.n_knots = 0;
    }
  }
};

struct SmoothPaths {
  ConstSpan<Scales> scales;
  Slices all;
  uint32_t min_hits;
  ConstSpan<Path> paths;
  Span<Path> slots;          ///< Two for each path.
  Span<Helix> knots;         ///< One for each slice.
  Span<FirstPass> memories;  ///< The same.

  /// Sets the path's hits and widths, and its slices' variances. Returns the share of its hits that are
  /// contested.
  KOKKOS_FUNCTION static float measure_errors(const Scales& own, Span<Slice> slices, Path& path) {
    float n_filled = 0;
    float n_contested = 0;
    int64_t first_filled = 0;
    int64_t last_filled = 0;
    float n_clean = width_prior_hits;
    Pair spread{n_clean * path.widening.level, n_clean * path.widening.steep};
    float n_differences = prior_differences;
    Pair scatter{n_differences * prior_scatter, n_differences * prior_scatter};
    path.n_hits = 0;
    float charge = 0;
    for (int64_t k = 0; k < slices.size(); ++k) {
      charge += slices[k].charge;
      n_filled += slices[k].n_hits > 0 ? 1 : 0;
    }
    const float typical_charge = charge / n_filled;
    for (int64_t k = 0; k < slices.size(); ++k) {
      const Slice& slice = slices[k];
      if (slice.n_hits == 0) continue;
      const auto n = static_cast<float>(slice.n_hits);
      if (path.n_hits == 0) first_filled = k;
      last_filled = k;
      path.n_hits += slice.n_hits;
      n_contested += slice.shadowed * n;
      if (slice.contested > 0) continue;
      n_clean += n;
      spread = {spread.level + slice.spread.level, spread.steep + slice.spread.steep};
      if (k < 2 || slices[k - 1].n_hits == 0 || slices[k - 2].n_hits == 0) continue;
      const auto residual = [&](int64_t j) {
        const Road::Offset off = Road(slices[j].station, Across(slices[j].station.direction), {1, 1})
                                     .offset_of(slices[j].centroid);
        return Pair{off.level, off.steep};
      };
      const Pair a = residual(k - 2);
      const Pair b = residual(k - 1);
      const Pair c = residual(k);
      const Pair usual = own.variances(slice.station);
      // The mean size of such a difference is sqrt(3 / pi) of one residual's rms, which is near enough to 1.
      const float faint = (1 / slices[k - 1].charge + (1 / slices[k - 2].charge + 1 / slice.charge) / 4) /
                          1.5F * typical_charge;
      scatter.level += math::fabs(b.level - (a.level + c.level) / 2) / math::sqrt(usual.level * faint);
      scatter.steep += math::fabs(b.steep - (a.steep + c.steep) / 2) / math::sqrt(usual.steep * faint);
      ++n_differences;
    }
    path.widening = {own.limited(spread.level / n_clean), own.limited(spread.steep / n_clean)};
    path.mean_charge = charge / static_cast<float>(path.n_hits);
    for (int64_t k = 0; k < slices.size(); ++k) {
      Slice& slice = slices[k];
      if (slice.n_hits == 0) continue;
      const Pair usual = own.variances(slice.station);
      const float sparse = math::clamp(typical_charge / slice.charge, least_faintness, most_faintness) *
                           (k == first_filled || k == last_filled ? end_variance_factor : 1);
      if (own.is_one_line) {
        // Such a track may be a few blobs, whose scatter cannot be measured. Each hit then counts alike.
        const float few =
            blob_variance * static_cast<float>(path.n_hits) / (n_filled * static_cast<float>(slice.n_hits));
        slice.variance = {few * usual.level, few * usual.steep};
        continue;
      }
      const float biased = contested_variance * slice.contested;
      slice.variance = {usual.level * (sparse * math::square(scatter.level / n_differences) + biased),
                        usual.steep * (sparse * math::square(scatter.steep / n_differences) + biased)};
    }
    return n_contested / static_cast<float>(path.n_hits);
  }

  KOKKOS_FUNCTION static void take_in(Filter& filter, const Slice& slice, const Scales& own) {
    filter.advance(filter.helix.path_to(slice.centroid), own.noise(filter.helix.turn));
    filter.update(slice.centroid, slice.variance, smooth_outlier_chi2);
  }

  /// It starts on the last fit's curve, with errors so wide that they only steady its first steps.
  KOKKOS_FUNCTION static Filter start_at(const Helix& helix, const Scales& own, float length) {
    const float width = math::max(own.width_across, own.width_along);
    return {helix, 3 * width, start_tilt_error,
            own.turn_error(length) + start_turn_part * math::fabs(helix.turn)};
  }

  /// The log-likelihood of a rise, with its sign.
  KOKKOS_FUNCTION static float evidence(float rise, float error) {
    const float sigmas = math::fabs(rise) / error;
    const float size = math::clamp(sigmas * sigmas / 2 - least_evidence, 0.0F, most_evidence);
    return rise > 0 ? size : -size;
  }

  /// Compares the logarithm of the charge in the last third of the filled slices with that in the first.
  KOKKOS_FUNCTION static float charge_evidence(ConstSpan<Slice> slices, uint32_t n_filled) {
    float sums[3] = {};
    float counts[3] = {};
    float squares = 0;
    float before = NAN;
    uint32_t seen = 0;
    for (int64_t k = 0; k < slices.size(); ++k) {
      if (slices[k].n_hits == 0) continue;
      // The outermost slices are only partly filled.
      if (++seen == 1 || seen == n_filled) continue;
      const float value = math::log(slices[k].charge);
      const uint32_t third = 3 * (seen - 2) / (n_filled - 2);
      sums[third] += value;
      ++counts[third];
      if (seen > 2) squares += math::square(value - before) / 2;
      before = value;
    }
    if (counts[2] == 0) return 0;
    const float variance = squares / static_cast<float>(n_filled - 3) * (1 / counts[0] + 1 / counts[2]);
    return evidence(sums[2] / counts[2] - sums[0] / counts[0],
                    math::sqrt(variance + math::square(charge_drift)));
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    Path first = paths[i];
    Path second = first;
    second.n_knots = 0;
    if (const uint32_t kink = smooth(first); kink > 0) {
      first.n_slices = kink;
      second.first_slice += kink;
      second.n_slices -= kink;
      smooth(first);
      smooth(second);
    }
    slots[2 * i] = first;
    slots[2 * i + 1] = second;
  }

  /// How unlike the two passes are between a knot and the next, in direction and in charge.
  KOKKOS_FUNCTION static float kink_chi2(ConstSpan<FirstPass> memory, uint32_t knot, const Helix& forward,
                                         const Filter& backward) {
    const uint32_t side =
        math::min(math::min(knot, static_cast<uint32_t>(memory.size()) - 2 - knot), kink_side_slices);
    if (side < least_kink_slices) return 0;
    const Across across(backward.helix.direction);
    const Vec tilt = forward.direction + backward.helix.direction;
    const Pair variance = backward.variances(across, Filter::tilt_u);
    const float floor = math::square(kink_angle_floor);
    const auto n = static_cast<float>(side);
    const float step =
        (memory[knot + side].log_sum - 2 * memory[knot].log_sum + memory[knot - side].log_sum) / n;
    return math::square(dot(tilt, across.level)) / (variance.level + memory[knot].tilt.level + floor) +
           math::square(dot(tilt, across.steep)) / (variance.steep + memory[knot].tilt.steep + floor) +
           math::min(math::square(step / kink_charge_error), most_charge_chi2);
  }

  /// Returns the slices before its kink, or 0.
  KOKKOS_FUNCTION uint32_t smooth(Path& path) const {
    const Scales& own = scales[path.event];
    const Span<Slice> slices = all.of(path);
    const float contested = measure_errors(own, slices, path);
    path.first_knot = path.first_slice;
    path.n_knots = 0;
    if (path.n_hits < min_hits || contested > most_shadowed_share) return 0;
    const float span = static_cast<float>(slices.size()) * own.step;
    const Span<Helix> curve = knots.part(path.first_knot, slices.size());
    const Span<FirstPass> memory = memories.part(path.first_knot, slices.size());
    const auto variance_of = [](const Filter& filter) {
      const Pair both = filter.variances(Across(filter.helix.direction));
      return both.level + both.steep;
    };
    Filter filter{};
    uint32_t n = 0;
    for (int64_t k = 0; k < slices.size(); ++k) {
      if (slices[k].n_hits == 0) continue;
      if (n == 0) filter = start_at(slices[k].station, own, span);
      take_in(filter, slices[k], own);
      memory[n] = {variance_of(filter), filter.variances(Across(filter.helix.direction), Filter::tilt_u),
                   (n > 0 ? memory[n - 1].log_sum : 0) + math::log(slices[k].charge / path.mean_charge)};
      curve[n++] = filter.helix;
    }
    if (n < (own.is_one_line ? 2 : 3)) return 0;
    path.n_knots = n;
    path.ends[1] = End(filter);
    filter = start_at(filter.helix.reversed(), own, span);
    path.length = 0;
    uint32_t kink = 0;
    float largest = least_kink_chi2;
    for (int64_t k = slices.size() - 1; k >= 0; --k) {
      if (slices[k].n_hits == 0) continue;
      filter.advance(filter.helix.path_to(slices[k].centroid), own.noise(filter.helix.turn));
      const Helix a = curve[--n];
      if (const float chi2 = n + 1 < path.n_knots ? kink_chi2(memory.part(0, path.n_knots), n, a, filter) : 0;
          chi2 > largest) {
        largest = chi2;
        kink = static_cast<uint32_t>(k + 1);
      }
      filter.update(slices[k].centroid, slices[k].variance, smooth_outlier_chi2);
      const Helix b = filter.helix.reversed();
      const float part = memory[n].shift / (memory[n].shift + variance_of(filter));
      // A pass knows its direction and its turn only after it knows its place.
      const float sharp = part * part * part / (part * part * part + (1 - part) * (1 - part) * (1 - part));
      curve[n] = {a.place + part * (b.place - a.place),
                  unit(a.direction + sharp * (b.direction - a.direction)),
                  a.turn + sharp * (b.turn - a.turn)};
      if (n + 1 < path.n_knots) path.length += curve[n].path_to(curve[n + 1].place);
    }
    path.ends[0] = End(filter);
    curve[0] = path.ends[0].helix.reversed();
    curve[path.n_knots - 1] = path.ends[1].helix;
    path.slows = charge_evidence(slices, path.n_knots);
    if (own.has_field) {
      const End& first = path.ends[0];
      const End& last = path.ends[1];
      path.slows += evidence(math::fabs(last.helix.turn) - math::fabs(first.helix.turn),
                             math::sqrt(first.turn * first.turn + last.turn * last.turn));
    }
    return own.is_one_line ? 0 : kink;
  }
};

}  // namespace

Paths smooth_paths(const Context& context, const Batch& batch, const Slices& slices, const Paths& paths,
                   Arena& arena) {
  const Exec& exec = context.exec;
  const Span<Helix> knots = arena.take<Helix>(slices.slices.size());
  Arena work(context.pool);
  const Span<Path> slots = work.take<Path>(2 * paths.paths.size());
  launch<Kernel::free_fit>(
      exec, "free::smooth_paths", paths.paths.size(),
      SmoothPaths{batch.scales, slices, static_cast<uint32_t>(context.settings.free.min_hits), paths.paths,
                  slots, knots, work.take<FirstPass>(slices.slices.size())});
  const Span<Range> used = work.take<Range>(batch.scales.size());
  launch(exec, "free::drop_scraps", used.size(), DropScraps{batch.scales, paths.event_offsets, slots, used});
  return pack_paths(exec, used, slots, knots, arena);
}

}  // namespace driftline::tracker::free
