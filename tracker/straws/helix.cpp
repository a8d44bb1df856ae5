// Turns the settings into what the fit reads. The drift curve is given as a few points; a thread for each
// step interpolates them linearly, so that a later look-up is one load. The material is lumped into the
// helix's three kinks.
#include "tracker/straws/helix.hpp"

#include "core/track/kalman.hpp"
#include "policies/launch.hpp"

namespace driftline::tracker {
namespace {

struct TabulateDrift {
  Numbers times, distances;
  float step;
  Span<DriftCurve::Point> points;

  KOKKOS_FUNCTION float distance_at(float time) const {
    int k = times.values[0] > 0 ? 0 : 1;
    while (k + 1 < times.size && times.values[k] < time) ++k;
    const float time_before = k > 0 ? times.values[k - 1] : 0;
    const float before = k > 0 ? distances.values[k - 1] : 0;
    return before + (distances.values[k] - before) * (time - time_before) / (times.values[k] - time_before);
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const float time = static_cast<float>(i) * step;
    points[i] = {distance_at(time), (distance_at(time + step) - distance_at(time)) / step};
  }
};

}  // namespace

DriftCurve make_drift_curve(const Context& context, Arena& arena) {
  const StrawSettings& settings = context.settings.straws;
  const float longest = settings.drift_times.back();
  const Span<DriftCurve::Point> points = arena.take<DriftCurve::Point>(DriftCurve::steps);
  launch(context.exec, "tracker::tabulate_drift", points.size(),
         TabulateDrift{settings.drift_times, settings.drift_distances, longest / DriftCurve::steps, points});
  return {points, DriftCurve::steps / longest, longest / DriftCurve::steps, settings.drift_distances.back(),
          longest};
}

StrawMedium make_straw_medium(const Context& context, const StrawLayout& layout) {
  const StrawSettings& settings = context.settings.straws;
  const float depth = layout.r_max - layout.r_min;
  // Scattering in the last layers moves no hit, so the two kinks in the tubes lie well inside, and have less
  // than all of the material. These are their places as parts of the depth, and the share of each.
  constexpr float inner_kink_depth = 0.2F;
  constexpr float outer_kink_depth = 0.55F;
  constexpr float kink_share = 0.4F;
  return {math::fabs(bend_of(context.frame.bz)),
          context.settings.merger.pt_without_field,
          context.settings.merger.mass,
          {math::min(settings.inner_radius, layout.r_min), layout.r_min + inner_kink_depth * depth,
           layout.r_min + outer_kink_depth * depth},
          {settings.inner_material, kink_share * settings.material, kink_share * settings.material}};
}

}  // namespace driftline::tracker
