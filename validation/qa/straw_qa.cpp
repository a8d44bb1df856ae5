#include "validation/qa/straw_qa.hpp"

#include <algorithm>
#include <bitset>
#include <nlohmann/json.hpp>
#include <tuple>

#include "core/base/error.hpp"

namespace driftline::validation {
namespace {

constexpr int straw_purity_percent = 80;
constexpr double findable_straw_pt = 0.15;
constexpr std::array<double, 6> pt_edges = {findable_straw_pt, 0.2, 0.3, 0.5, 1, INFINITY};

/// Straws have no occupancy.
Place place_of(double pt, double tan_lambda, double phi) {
  return {pt, std::asinh(tan_lambda), degrees(phi), NAN};
}

/// A particle's hits on a track.
struct Share {
  int32_t particle = no_particle;
  int layers = 0, hits = 0;
};

/// The particle that has over half of the hits, if there is one.
Share largest_share(const std::vector<uint32_t>& own, const HostStrawHits& hits,
                    const std::vector<uint8_t>& layer_of) {
  std::vector<int32_t> labels(own.size());
  std::transform(own.begin(), own.end(), labels.begin(), [&](uint32_t hit) { return hits.particle[hit]; });
  std::sort(labels.begin(), labels.end());
  Share share{labels[labels.size() / 2]};
  std::bitset<max_straw_layers> layers;
  for (const uint32_t hit : own) {
    if (share.particle < 0 || hits.particle[hit] != share.particle) continue;
    ++share.hits;
    layers.set(layer_of[hits.tube[hit]]);
  }
  share.layers = static_cast<int>(layers.count());
  return share;
}

/// NaN becomes null.
nlohmann::ordered_json to_json(const StrawQa::Figures& f) {
  return {{"findable", f.findable},
          {"efficiency", f.efficiency},
          {"clone_rate", f.clone_rate},
          {"completeness", f.completeness},
          {"width",
           {{"phi", f.widths[0]},
            {"tan_lambda", f.widths[1]},
            {"time0", f.widths[2]},
            {"q_over_pt", f.widths[3]}}}};
}

std::string table_line(const std::string& label, const StrawQa::Figures& f) {
  return fmt::format("  {:<11}{:>9}{:>11}{:>8}{:>9}{:>7} |{:>7}{:>8}{:>7}{:>7}\n", label, f.findable,
                     number(f.efficiency), number(f.clone_rate), number(f.completeness), number(f.fake_rate),
                     number(f.widths[0], 1000), number(f.widths[1], 1000), number(f.widths[2], 1),
                     number(f.widths[3]));
}

}  // namespace

// 10 hits and 18 layers, of PANDA's 26.
StrawQa::StrawQa(const Tubes& tubes) : layer_of_number_(tubes.back().number + 1) {
  for (const Tube& tube : tubes) layer_of_number_[tube.number] = static_cast<uint8_t>(tube.layer);
  const int n_layers = *std::max_element(layer_of_number_.begin(), layer_of_number_.end()) + 1;
  min_hits_ = (n_layers * 10 + 13) / 26;
  min_layers_ = (n_layers * 18 + 13) / 26;
}

void StrawQa::add(const Frame& truth, const Frame& result) {
  if (!truth.straw_hits || !truth.particles || !truth.collisions ||
      truth.straw_hits->particle.size() != truth.straw_hits->tube.size())
    throw Error("the truth lacks labelled straw_hits, particles or collisions");
  if (!result.straw_tracks) throw Error("the result has no tracks");
  const HostStrawHits& hits = *truth.straw_hits;
  if (result.straw_hits && (result.straw_hits->tube != hits.tube || result.straw_hits->time != hits.time))
    throw Error("the result was made from other hits");
  const HostStrawTracks& tracks = *result.straw_tracks;
  const HostParticles& particles = *truth.particles;

  struct Found {
    int n_tracks = 0;
    size_t best = 0;
    Share share;
  };
  std::vector<Found> found(particles.pdg.size());
  std::vector<uint32_t> own;
  for (size_t track = 0; track < tracks.phi.size(); ++track) {
    own.assign(tracks.hit_index.data() + tracks.hit_offsets[track],
               tracks.hit_index.data() + tracks.hit_offsets[track + 1]);
    std::sort(own.begin(), own.end());
    own.erase(std::unique(own.begin(), own.end()), own.end());
    const auto size = static_cast<int64_t>(own.size());
    if (size < min_hits_) continue;
    if (own.back() >= hits.tube.size()) throw Error("track {} has a hit past the truth's last", track);
    const Share share = largest_share(own, hits, layer_of_number_);
    const bool fake = 100 * share.hits < straw_purity_percent * size;
    counted_.add(
        place_of(1 / std::fabs(tracks.q_over_pt[track]), tracks.tan_lambda[track], tracks.phi[track]), fake);
    if (fake) continue;
    if (static_cast<size_t>(share.particle) >= found.size())
      throw Error("the label {} is past the last particle", share.particle);
    Found& entry = found[share.particle];
    ++entry.n_tracks;
    if (std::tie(share.layers, share.hits) > std::tie(entry.share.layers, entry.share.hits))
      entry = {entry.n_tracks, track, share};
  }
  n_tracks_ += tracks.phi.size();
  ++n_frames_;

  for (size_t i = 0; i < found.size(); ++i) {
    const float pt = std::hypot(particles.px[i], particles.py[i]);
    if (particles.primary[i] == 0 || particles.charge[i] == 0 || !(pt > findable_straw_pt) ||
        particles.n_layers[i] < min_layers_)
      continue;
    if (static_cast<size_t>(particles.collision[i]) >= truth.collisions->time.size())
      throw Error("particle {} is of no collision", i);
    const float phi = std::atan2(particles.py[i], particles.px[i]);
    const float tan_lambda = particles.pz[i] / pt;
    const auto& [n_tracks, best, share] = found[i];
    findable_.push_back({place_of(pt, tan_lambda, phi),
                         n_tracks,
                         static_cast<float>(share.layers) / static_cast<float>(particles.n_layers[i]),
                         {NAN, NAN, NAN, NAN}});
    if (n_tracks == 0) continue;
    findable_.back().residuals = {
        static_cast<float>(std::remainder(tracks.phi[best] - phi, 2 * M_PI)),
        tracks.tan_lambda[best] - tan_lambda,
        static_cast<float>(tracks.time0[best] - truth.collisions->time[particles.collision[i]]),
        tracks.q_over_pt[best] * pt / static_cast<float>(particles.charge[i]) - 1};
  }
}

StrawQa::Figures StrawQa::figures(double low, double high) const {
  Figures figures{};
  double n_found = 0;
  std::array<std::vector<double>, n_residuals> residuals;
  for (const Findable& particle : findable_) {
    if (particle.place[by_pt] <= low || particle.place[by_pt] > high) continue;
    ++figures.findable;
    if (particle.n_tracks == 0) continue;
    ++n_found;
    figures.clone_rate += particle.n_tracks - 1;
    figures.completeness += particle.completeness;
    for (size_t k = 0; k < n_residuals; ++k) residuals[k].push_back(particle.residuals[k]);
  }
  figures.efficiency = n_found / figures.findable;
  figures.clone_rate /= n_found;
  figures.completeness /= n_found;
  figures.fake_rate = counted_.fake_rate(low, high, by_pt);
  std::transform(residuals.begin(), residuals.end(), figures.widths.begin(), width);
  return figures;
}

std::string StrawQa::report() const {
  std::string text = fmt::format(
      "frames: {}\ntracks: {}, of which {} have {} hits or more\n\n"
      "              findable efficiency  clones complete  fakes |    phi   tan l  time0   q/pT  (widths)\n"
      "                                %       %        %      % |   mrad    1e-3     ns      %\n{}by pt\n",
      n_frames_, n_tracks_, counted_.size(), min_hits_, table_line("primaries", figures()));
  for (size_t i = 0; i + 1 < pt_edges.size(); ++i)
    text += table_line(bin_label(pt_edges[i], pt_edges[i + 1]), figures(pt_edges[i], pt_edges[i + 1]));
  return text;
}

std::string StrawQa::json() const {
  const Figures all = figures();
  nlohmann::ordered_json report{{"frames", n_frames_},
                                {"tracks", n_tracks_},
                                {"counted", counted_.size()},
                                {"fake_rate", all.fake_rate},
                                {"primaries", to_json(all)}};
  for (size_t i = 0; i + 1 < pt_edges.size(); ++i) {
    const Figures bin = figures(pt_edges[i], pt_edges[i + 1]);
    report["bins"]["pt"].push_back({{"low", pt_edges[i]},
                                    {"high", pt_edges[i + 1]},
                                    {"fake_rate", bin.fake_rate},
                                    {"primaries", to_json(bin)}});
  }
  return report.dump(2) + '\n';
}

std::vector<float> StrawQa::particle_samples() const {
  std::vector<float> samples;
  for (const Findable& particle : findable_) {
    start_sample(particle.place, particle.n_tracks, samples);
    samples.insert(samples.end(), particle.residuals.begin(), particle.residuals.end());
  }
  return samples;
}

}  // namespace driftline::validation
