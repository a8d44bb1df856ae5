// A straw tracker's stages, in both modes.
#include <algorithm>

#include "reco/graph/stages.hpp"
#include "tracker/straws.hpp"

namespace driftline {
namespace {

/// One of these two is at hand, and so chooses the stages.
struct TripletMode {};
struct DriftMode {};

struct Candidates : ConstSpan<tracker::StrawCandidate> {};
struct Dips : ConstSpan<float> {};
struct DriftTracks : ConstSpan<tracker::DriftTrack> {};

StrawHits upload_hits(const Context& context, const HostStrawHits& hits, Arena& arena) {
  return {upload(context.exec, hits.tube, arena), upload(context.exec, hits.time, arena), {}};
}

/// A GPU starts on the first hits of a long frame while the rest arrive. On an H200, drift mode's first round
/// on this share of them takes as long as the upload of the others.
constexpr double early_share = 0.185;

/// At hand if the frame is to be uploaded so.
struct InTwoParts {};

struct ArrivingHits {
  StrawHits hits;
  int64_t n_early;
  Exec::Mark rest;
};

struct EarlyBunches : tracker::Bunches {};

ArrivingHits start_upload(const Context& context, const HostStrawHits& hits, const InTwoParts& /*only if*/,
                          Delivery& delivery, Arena& arena) {
  const auto n = static_cast<int64_t>(hits.time.size());
  const Span<uint16_t> tubes = arena.take<uint16_t>(n);
  const Span<double> times = arena.take<double>(n);
  const auto copy = [&](int64_t begin, int64_t end) {
    using policies::DeviceSpace;
    copy_bytes<DeviceSpace, Kokkos::HostSpace>(delivery.copies, tubes.data() + begin,
                                               hits.tube.data() + begin, (end - begin) * sizeof(uint16_t));
    copy_bytes<DeviceSpace, Kokkos::HostSpace>(delivery.copies, times.data() + begin,
                                               hits.time.data() + begin, (end - begin) * sizeof(double));
    return delivery.copies.mark();
  };
  const auto n_early = static_cast<int64_t>(early_share * static_cast<double>(n));
  context.exec.queue_behind(copy(0, n_early));
  return {{tubes, times, {}}, n_early, copy(n_early, n)};
}

EarlyBunches make_early_bunches(const Context& context, const tracker::StrawLayout& layout,
                                const ArrivingHits& arriving, Arena& arena) {
  const StrawHits& all = arriving.hits;
  return {tracker::make_bunches(
      context, layout, {all.tube.part(0, arriving.n_early), all.time.part(0, arriving.n_early), {}}, arena)};
}

/// It starts from the hits that have all their surroundings among the early ones.
tracker::HeadStart start_drift_tracks(const Context& context, const HostStrawHits& hits,
                                      const EarlyBunches& early, const tracker::Workers& workers,
                                      Arena& arena) {
  constexpr int spare = 1;  // ns. It covers the rounding to ticks.
  const auto first_late = hits.time.begin() + early.times.size();
  const auto end = std::lower_bound(hits.time.begin(), first_late, *first_late - early.after - spare);
  return tracker::start_drift_tracks(context, early, static_cast<uint32_t>(end - hits.time.begin()), workers,
                                     arena);
}

StrawHits finish_upload(const Context& context, const ArrivingHits& arriving) {
  context.exec.queue_behind(arriving.rest);
  return arriving.hits;
}

Candidates find_candidates(const Context& context, const tracker::Bunches& bunches,
                           const TripletMode& /*only if*/, Arena& arena) {
  return {tracker::find_candidates(context, bunches, arena)};
}

tracker::Associated associate_tubes(const Context& context, const tracker::Bunches& bunches,
                                    const Candidates& candidates, Arena& arena) {
  return tracker::associate_tubes(context, bunches, candidates, arena);
}

/// The tracks set out before their dips are known, so that the copy runs beside the search for those.
Delivered<tracker::Associated> deliver_without_dips(const tracker::Associated& associated,
                                                    Delivery& delivery) {
  delivery.deliver(associated.table);
  return {};
}

Dips find_dips(const Context& context, const tracker::Bunches& bunches, const tracker::Associated& associated,
               const tracker::Skewlets& skewlets, Arena& arena) {
  return {tracker::find_dips(context, bunches, associated.tracks, skewlets, arena)};
}

Delivered<StrawTracks> deliver_dips(const Delivered<tracker::Associated>& /*only if*/, const Dips& dips,
                                    Delivery& delivery) {
  if (delivery.kept != nullptr) {
    delivery.kept->straw_tracks->tan_lambda = dips;
  } else {
    copy_to_host(delivery.copies, ConstSpan<float>(dips), delivery.output.straw_tracks->tan_lambda);
  }
  return {};
}

DriftTracks find_drift_tracks(const Context& context, const tracker::Bunches& bunches,
                              const tracker::HeadStart& head, const tracker::Workers& workers,
                              const DriftMode& /*only if*/, Arena& arena) {
  return {tracker::find_drift_tracks(context, bunches, head, workers, arena)};
}

StrawTracks write_drift_tracks(const Context& context, const tracker::Bunches& bunches,
                               const DriftTracks& tracks, Arena& arena) {
  return tracker::write_drift_tracks(context, bunches, tracks, arena);
}

const std::vector<Stage>& straw_stages() {
  static const std::vector<Stage> stages{
      stage("upload", start_upload),
      stage("bunches", make_early_bunches).borrowing<ArrivingHits>(),
      stage("helices", start_drift_tracks),
      stage("upload", finish_upload).borrowing<ArrivingHits>(),
      stage("upload", upload_hits),
      stage("bunches", tracker::make_bunches).borrowing<StrawHits>(),
      stage("triplets", find_candidates),
      stage("associate", associate_tubes),
      stage("download", deliver_without_dips),
      stage("skewlets", tracker::find_skewlets),
      stage("dips", find_dips),
      stage("download", deliver_dips),
      stage("helices", find_drift_tracks).borrowing<tracker::HeadStart>(),
      stage("tracks", write_drift_tracks),
      stage("download", &deliver_table<StrawTracks>),
  };
  return stages;
}

}  // namespace

std::vector<const Stage*> plan_straws(const Frame& input, const Context& context, Store& store) {
  const bool drift = context.settings.straws.mode == StrawMode::drift;
  const size_t group_bytes = context.exec.tuning.group_bytes;
  bool in_two = false;
  if (input.on_device && input.on_device->straw_hits) {
    store.refer_to(*input.on_device->straw_hits);
  } else if (input.straw_hits) {
    store.refer_to(*input.straw_hits);
    in_two = drift && group_bytes > 0 && input.straw_hits->time.size() * sizeof(double) > group_bytes;
  }
  if (in_two) {
    store.put(InTwoParts{});
  } else {
    store.put(tracker::HeadStart{});
    store.put(tracker::Workers{});  // A short frame is not worth their launches.
  }
  if (drift) {
    store.put(DriftMode{});
  } else {
    store.put(TripletMode{});
  }
  return plan(straw_stages(), store.at_hand(), Tables().set(table_id<Delivered<StrawTracks>>()));
}

}  // namespace driftline
