#include "validation/qa/straw_qa.hpp"

#include <algorithm>
#include <bitset>
#include <tuple>

#include "core/base/error.hpp"

namespace driftline::validation {
namespace {

constexpr int straw_purity_percent = 80;
constexpr double findable_straw_pt = 0.15;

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

}  // namespace

// 10 hits and 18 layers, of PANDA's 26.
StrawQa::StrawQa(const Tubes& tubes)
    : ScoreSheet("primaries",
                 {{{"phi", "phi", "mrad", 1000},
                   {"tan_lambda", "tan l", "1e-3", 1000},
                   {"time0", "time0", "ns", 1},
                   {"q_over_pt", "q/pT", "%", 100}}},
                 {findable_straw_pt, 0.2, 0.3, 0.5, 1, INFINITY}),
      layer_of_number_(tubes.back().number + 1) {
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

}  // namespace driftline::validation
