#include "validation/simulation/true_clusters.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <tuple>

#include "core/base/error.hpp"

namespace driftline::validation {
namespace {

/// No track can be made of a softer particle's clusters, or of a fainter or wider one's.
constexpr double least_pt = 0.04, least_charge = 6, most_width = 3;

/// A particle's part of a digit.
struct DigitPart {
  int32_t particle;
  int row, pad;
  int64_t time;
  double adc;
};

struct TrueCluster {
  int row;
  double pad, time, width_pad, width_time, charge;
};

using DigitParts = std::vector<DigitPart>::const_iterator;

/// The centre is that of all the charge. The widths and the sum are of the 5 x 5 block there, as a cluster's
/// are.
TrueCluster describe_shares(DigitParts first, DigitParts last) {
  const auto sum = [&](const auto& weight) {
    return std::accumulate(first, last, 0.0,
                           [&](double total, const DigitPart& s) { return total + s.adc * weight(s); });
  };
  const double all = sum([](const DigitPart& /*s*/) { return 1; });
  const double pad = sum([](const DigitPart& s) { return s.pad; }) / all;
  const double time = sum([](const DigitPart& s) { return static_cast<double>(s.time); }) / all;
  const auto dp = [&](const DigitPart& s) { return s.pad - pad; };
  const auto dt = [&](const DigitPart& s) { return static_cast<double>(s.time) - time; };
  const auto near = [&](const DigitPart& s) {
    return std::fabs(dp(s)) <= 2.5 && std::fabs(dt(s)) <= 2.5 ? 1.0 : 0.0;
  };
  const bool compact =
      sum([&](const DigitPart& s) { return dp(s) * dp(s) + dt(s) * dt(s); }) < most_width * most_width * all;
  const double charge = sum(near);
  return {first->row,
          pad,
          time,
          std::sqrt(sum([&](const DigitPart& s) { return near(s) * dp(s) * dp(s); }) / charge),
          std::sqrt(sum([&](const DigitPart& s) { return near(s) * dt(s) * dt(s); }) / charge),
          compact ? charge : 0};
}

/// One for each time that a particle crosses a row.
std::vector<TrueCluster> true_clusters(const HostDigits& digits, const HostParticles& particles, int sector) {
  std::vector<DigitPart> shares;
  for (uint64_t i = digits.sector_offsets[sector]; i < digits.sector_offsets[sector + 1]; ++i) {
    const auto add = [&](int32_t particle, int part) {
      if (particle >= static_cast<int64_t>(particles.pdg.size()))
        throw Error("the label {} is past the last particle", particle);
      if (particle >= 0 && part > 0 &&
          std::hypot(particles.ref_px[particle], particles.ref_py[particle]) >= least_pt)
        shares.push_back({particle, digits.row[i], digits.pad[i], digits.time[i],
                          digits.adc[i] * part / 255.0 / adc_scale});
    };
    add(digits.particle[i], digits.share[i]);
    add(digits.particle2[i], 255 - digits.share[i]);
  }
  std::stable_sort(shares.begin(), shares.end(), [](const DigitPart& a, const DigitPart& b) {
    return std::tie(a.particle, a.row) < std::tie(b.particle, b.row);
  });
  std::vector<TrueCluster> clusters;
  for (auto first = shares.cbegin(); first != shares.cend();) {
    auto last = first + 1;
    while (last != shares.cend() && last->particle == first->particle && last->row == first->row &&
           last->time - last[-1].time <= 2)
      ++last;
    if (const TrueCluster cluster = describe_shares(first, last); cluster.charge >= least_charge)
      clusters.push_back(cluster);
    first = last;
  }
  return clusters;
}

/// The true clusters of each peak: those to which it is the nearest, the nearest first.
std::vector<std::vector<TrueCluster>> assign_clusters(const Frame& truth,
                                                      const std::vector<Windows::Peak>& peaks) {
  const auto key = [&](uint32_t i) {
    return std::tuple<int, int, double>(peaks[i].sector, peaks[i].row, peaks[i].time);
  };
  const auto distance = [&](const TrueCluster& c, uint32_t i) {
    return std::hypot(c.pad - peaks[i].pad, c.time - peaks[i].time);
  };
  std::vector<uint32_t> order(peaks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) { return key(a) < key(b); });

  std::vector<std::vector<TrueCluster>> assigned(peaks.size());
  for (int sector = 0; sector + 1 < static_cast<int>(truth.digits->sector_offsets.size()); ++sector) {
    for (const TrueCluster& cluster : true_clusters(*truth.digits, *truth.particles, sector)) {
      const auto from = [&](double later) {
        return std::partition_point(order.begin(), order.end(), [&](uint32_t i) {
          return key(i) < std::tuple(sector, cluster.row, cluster.time + later);
        });
      };
      const auto end = from(farthest_centre);
      const auto peak = std::min_element(from(-farthest_centre), end, [&](uint32_t a, uint32_t b) {
        return distance(cluster, a) < distance(cluster, b);
      });
      if (peak == end || std::fabs(cluster.pad - peaks[*peak].pad) > farthest_centre) continue;
      std::vector<TrueCluster>& own = assigned[*peak];
      own.insert(std::find_if(own.begin(), own.end(),
                              [&](const TrueCluster& other) {
                                return distance(other, *peak) > distance(cluster, *peak);
                              }),
                 cluster);
    }
  }
  return assigned;
}

}  // namespace

Answers true_answers(const Frame& truth, const Windows& windows, WindowLayout layout) {
  const HostDigits& digits = *truth.digits;
  if (!truth.particles ||
      (!digits.time.empty() && (digits.particle.empty() || digits.particle2.empty() || digits.share.empty())))
    throw Error(
        "training needs particles, and digits with particle, particle2 and share, as 'reco simulate' writes "
        "them");
  const std::vector<std::vector<TrueCluster>> assigned = assign_clusters(truth, windows.peaks);
  const size_t n = assigned.size();
  Answers answers{std::vector<uint8_t>(n), std::vector<float>(n * n_regressed),
                  std::vector<float>(2 * n * n_regressed)};
  for (size_t i = 0; i < n; ++i) {
    const Windows::Peak& peak = windows.peaks[i];
    const bool as_o2 = layout == WindowLayout::o2;
    answers.count[i] = static_cast<uint8_t>(std::min<size_t>(assigned[i].size(), 2));
    for (size_t which = 0; which < answers.count[i]; ++which) {
      const TrueCluster& cluster = assigned[i][which];
      const double ratio = cluster.charge * adc_scale / std::max<int>(peak.adc, 1);
      const std::array<double, n_regressed> values{cluster.pad - peak.pad, cluster.time - peak.time,
                                                   cluster.width_pad, cluster.width_time,
                                                   as_o2 ? ratio : std::log(ratio)};
      for (size_t k = 0; k < n_regressed; ++k) {
        const float value = static_cast<float>(values[k]) -
                            (as_o2 ? 0 : windows.inputs[(i + 1) * windows.n_inputs - n_extras + k]);
        answers.two[2 * (i * n_regressed + k) + which] = value;
        if (which == 0) answers.one[i * n_regressed + k] = value;
      }
    }
  }
  return answers;
}

}  // namespace driftline::validation
