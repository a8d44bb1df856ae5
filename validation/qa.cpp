#include "validation/qa.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "core/error.hpp"

namespace driftline::validation {
namespace {

constexpr double min_purity = 0.9, findable_pt = 0.1, findable_eta = 0.9;

/// A track's momentum is compared only if it starts this near the particle's first row, in cm.
constexpr double max_distance = 5;

struct Label {
  int32_t first = no_particle, second = no_particle;
};

/// Finds the row and the particles of a result's clusters.
class Labeller {
 public:
  Labeller(const Frame& truth, const HostClusters& clusters, int n_rows)
      : clusters_(clusters), n_rows_(n_rows) {
    if (truth.digits && !truth.digits->particle.empty() && !clusters.time.empty() && !clusters.pad.empty()) {
      digits_ = &*truth.digits;
    } else if (clusters.particle.empty() && clusters.row_offsets.back() > 0) {
      throw Error("neither the truth's digits nor the result's clusters have labels");
    }
  }

  int sector_row(uint32_t cluster) const {
    const auto& offsets = clusters_.row_offsets;
    return static_cast<int>(std::upper_bound(offsets.begin(), offsets.end(), cluster) - offsets.begin()) - 1;
  }

  /// Those of the digit at its centre or, if there is none, of the largest next to it.
  Label label(uint32_t cluster, int sector_row) const {
    if (digits_ == nullptr) return label_of(clusters_, cluster);
    const int64_t time = (int64_t{clusters_.time[cluster]} + position_scale / 2) / position_scale;
    const int pad = (clusters_.pad[cluster] + position_scale / 2) / position_scale;
    int64_t digit = find(sector_row, time, pad);
    if (digit < 0) {
      for (int i = 0; i < 9; ++i) {
        const int64_t next = find(sector_row, time + i / 3 - 1, pad + i % 3 - 1);
        if (next >= 0 && (digit < 0 || digits_->adc[next] > digits_->adc[digit])) digit = next;
      }
    }
    return digit < 0 ? Label{} : label_of(*digits_, digit);
  }

 private:
  template <class Table>
  static Label label_of(const Table& table, size_t i) {
    return {table.particle[i], table.particle2.empty() ? no_particle : table.particle2[i]};
  }

  int64_t find(int sector_row, int64_t time, int pad) const {
    using Key = std::tuple<int64_t, int, int>;
    const uint32_t* times = digits_->time.data();
    const auto key_of = [&](const uint32_t& t) {
      return Key(t, digits_->row[&t - times], digits_->pad[&t - times]);
    };
    const Key key(time, sector_row % n_rows_, pad);
    const uint32_t* end = times + digits_->sector_offsets[sector_row / n_rows_ + 1];
    const uint32_t* at = std::partition_point(times + digits_->sector_offsets[sector_row / n_rows_], end,
                                              [&](const uint32_t& t) { return key_of(t) < key; });
    return at != end && key_of(*at) == key ? at - times : -1;
  }

  const HostClusters& clusters_;
  const HostDigits* digits_ = nullptr;
  int n_rows_;
};

struct Owner {
  int32_t particle = no_particle;
  int clusters = 0, leading = 0;  ///< That carry it at all, and as the larger contributor.
  std::set<int> rows;
};

Owner find_owner(const HostTracks& tracks, size_t track, const Labeller& labeller, int n_rows) {
  std::map<int32_t, Owner> votes;
  for (uint64_t k = tracks.cluster_offsets[track]; k < tracks.cluster_offsets[track + 1]; ++k) {
    const int sector_row = labeller.sector_row(tracks.cluster_index[k]);
    const Label label = labeller.label(tracks.cluster_index[k], sector_row);
    for (const int32_t particle : {label.first, label.second}) {
      if (particle < 0) continue;
      Owner& vote = votes[particle];
      vote.particle = particle;
      ++vote.clusters;
      vote.leading += particle == label.first ? 1 : 0;
      vote.rows.insert(sector_row % n_rows);
    }
  }
  Owner best;
  for (auto& [particle, vote] : votes) {
    if (std::tie(vote.clusters, vote.leading) > std::tie(best.clusters, best.leading)) best = std::move(vote);
  }
  return best;
}

double pt_residual(const HostTracks& tracks, size_t track, const HostParticles& particles, size_t particle) {
  const double cos = std::cos(tracks.alpha[track]);
  const double sin = std::sin(tracks.alpha[track]);
  const double distance =
      std::hypot(tracks.x[track] * cos - tracks.y[track] * sin - particles.ref_x[particle],
                 tracks.x[track] * sin + tracks.y[track] * cos - particles.ref_y[particle]);
  const double pt = std::hypot(particles.ref_px[particle], particles.ref_py[particle]);
  return distance < max_distance ? tracks.q_over_pt[track] * pt / particles.charge[particle] - 1 : NAN;
}

std::string percent(double fraction) {
  return std::isfinite(fraction) ? fmt::format("{:.2f}", 100 * fraction) : "-";
}

}  // namespace

double Efficiency::pt_width() const {
  if (pt_residuals.size() < 2) return NAN;
  std::vector<double> sorted = pt_residuals;
  std::sort(sorted.begin(), sorted.end());
  const auto quantile = [&](double q) {
    return sorted[std::lround(q * static_cast<double>(sorted.size() - 1))];
  };
  return (quantile(0.8413) - quantile(0.1587)) / 2;
}

// 30 clusters and 70 rows, of ALICE's 152.
Qa::Qa(const Detector& detector)
    : detector_(detector),
      min_clusters_((detector.n_rows() * 30 + 76) / 152),
      min_rows_((detector.n_rows() * 70 + 76) / 152) {}

void Qa::add(const Frame& truth, const Frame& result) {
  if (!truth.particles) throw Error("the truth has no particles");
  if (!result.tracks || !result.clusters) throw Error("the result has no tracks");
  const HostParticles& particles = *truth.particles;
  const HostTracks& tracks = *result.tracks;
  const Labeller labeller(truth, *result.clusters, detector_.n_rows());

  struct Found {
    int n_tracks = 0;
    size_t best = 0, rows = 0;
  };
  std::vector<Found> found(particles.pdg.size());
  for (size_t track = 0; track < tracks.x.size(); ++track) {
    const auto size = static_cast<int64_t>(tracks.cluster_offsets[track + 1] - tracks.cluster_offsets[track]);
    if (size < min_clusters_) continue;
    ++n_counted_;
    const Owner owner = find_owner(tracks, track, labeller, detector_.n_rows());
    if (owner.clusters < min_purity * static_cast<double>(size)) {
      ++n_fakes_;
      continue;
    }
    if (static_cast<size_t>(owner.particle) >= found.size())
      throw Error("the label {} is past the last particle", owner.particle);
    Found& entry = found[owner.particle];
    ++entry.n_tracks;
    if (owner.rows.size() > entry.rows) entry = {entry.n_tracks, track, owner.rows.size()};
  }

  for (size_t i = 0; i < found.size(); ++i) {
    const bool primary = particles.primary[i] != 0;
    const double pt = primary ? std::hypot(particles.px[i], particles.py[i])
                              : std::hypot(particles.ref_px[i], particles.ref_py[i]);
    const double pz = primary ? particles.pz[i] : particles.ref_pz[i];
    if (particles.charge[i] == 0 || particles.n_rows[i] < min_rows_ ||
        !(pt > findable_pt && std::fabs(pz) < pt * std::sinh(findable_eta)))
      continue;
    const bool measured = found[i].n_tracks > 0 && truth.info.bz != 0;
    findable_.push_back({primary, pt, found[i].n_tracks,
                         std::min(static_cast<double>(found[i].rows) / particles.n_rows[i], 1.0),
                         measured ? pt_residual(tracks, found[i].best, particles, i) : NAN});
  }
  n_tracks_ += tracks.x.size();
  ++n_frames_;
}

Efficiency Qa::sum(bool primary, double min_pt, double max_pt) const {
  Efficiency total;
  for (const Findable& particle : findable_) {
    if (particle.primary != primary || particle.pt <= min_pt || particle.pt > max_pt) continue;
    ++total.findable;
    if (particle.n_tracks == 0) continue;
    ++total.found;
    total.clones += particle.n_tracks - 1;
    total.completeness += particle.completeness;
    if (std::isfinite(particle.pt_residual)) total.pt_residuals.push_back(particle.pt_residual);
  }
  return total;
}

std::string Qa::report() const {
  struct Bin {
    const char* name;
    double min_pt, max_pt;
  };
  constexpr Bin bins[] = {{"0.1-0.2", 0.1, 0.2}, {"0.2-0.5", 0.2, 0.5}, {"0.5-1", 0.5, 1},
                          {"1-3", 1, 3},         {">3", 3, INFINITY},   {"all", 0, INFINITY}};
  constexpr const char* line = "  {:<12}{:>10}{:>14}{:>10}{:>12}{:>12}\n";
  std::string text = fmt::format("frames: {}\ntracks: {}, of which {} have {} clusters or more; fakes {} %\n",
                                 n_frames_, n_tracks_, n_counted_, min_clusters_, percent(fake_rate()));
  for (const bool primary : {true, false}) {
    if (!primary && sum(false, 0, INFINITY).findable == 0) continue;
    text += primary ? "primaries\n" : "secondaries\n";
    text +=
        fmt::format(line, "pT, GeV/c", "findable", "efficiency %", "clones %", "complete %", "pT width %");
    for (const Bin& bin : bins) {
      const Efficiency e = sum(primary, bin.min_pt, bin.max_pt);
      text += fmt::format(line, bin.name, e.findable, percent(e.efficiency()), percent(e.clone_rate()),
                          percent(e.completeness / e.found), percent(e.pt_width()));
    }
  }
  return text;
}

}  // namespace driftline::validation
