#include "validation/simulation/modules/pad_finder.hpp"

#include <algorithm>

namespace driftline::validation {

PadFinder::PadFinder(const Chamber& chamber) : planes_(chamber.modules.size()) {
  for (const PadStrip& strip : chamber.strips) {
    planes_[strip.module].strips.push_back(strip);
    planes_[strip.module].tallest = std::max<double>(planes_[strip.module].tallest, strip.height);
  }
  for (Plane& plane : planes_) {
    std::stable_sort(plane.strips.begin(), plane.strips.end(),
                     [](const PadStrip& a, const PadStrip& b) { return a.level < b.level; });
  }
}

std::optional<uint32_t> PadFinder::channel_at(size_t module, double u, double v) const {
  constexpr double reach = 0.75;  // Of a pad's size, from its centre.
  const Plane& plane = planes_[module];
  if (plane.strips.empty()) return std::nullopt;
  const bool circular = plane.strips.front().circular;
  const double level = circular ? std::hypot(u, v) : v;
  std::optional<uint32_t> channel;
  double nearest = INFINITY;
  auto strip = std::partition_point(plane.strips.begin(), plane.strips.end(), [&](const PadStrip& each) {
    return each.level < level - reach * plane.tallest;
  });
  for (; strip != plane.strips.end() && strip->level <= level + reach * plane.tallest; ++strip) {
    const double middle = (strip->n_pads - 1) / 2.0;
    const double along =
        circular
            ? middle + std::remainder(std::atan2(v, u) - strip->first - middle * strip->width / strip->level,
                                      2 * M_PI) *
                           strip->level / strip->width
            : (u - strip->first) / strip->width;
    const double pad = std::clamp(std::round(along), 0.0, 2 * middle);
    const double distance = std::hypot((along - pad) * strip->width, level - strip->level);
    if (std::fabs(along - pad) > reach || std::fabs(level - strip->level) > reach * strip->height ||
        distance >= nearest)
      continue;
    nearest = distance;
    channel = strip->first_channel + static_cast<uint32_t>(pad);
  }
  return channel;
}

}  // namespace driftline::validation
