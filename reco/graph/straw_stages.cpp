// A straw tracker's stages, in both modes.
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
                              const DriftMode& /*only if*/, Arena& arena) {
  return {tracker::find_drift_tracks(context, bunches, arena)};
}

StrawTracks write_drift_tracks(const Context& context, const tracker::Bunches& bunches,
                               const DriftTracks& tracks, Arena& arena) {
  return tracker::write_drift_tracks(context, bunches, tracks, arena);
}

const std::vector<Stage>& straw_stages() {
  static const std::vector<Stage> stages{
      stage("upload", upload_hits),
      stage("bunches", tracker::make_bunches).borrowing<StrawHits>(),
      stage("triplets", find_candidates),
      stage("associate", associate_tubes),
      stage("download", deliver_without_dips),
      stage("skewlets", tracker::find_skewlets),
      stage("dips", find_dips),
      stage("download", deliver_dips),
      stage("helices", find_drift_tracks),
      stage("tracks", write_drift_tracks),
      stage("download", &deliver_table<StrawTracks>),
  };
  return stages;
}

}  // namespace

std::vector<const Stage*> plan_straws(const Frame& input, const Settings& settings, Store& store) {
  if (input.on_device && input.on_device->straw_hits) {
    store.refer_to(*input.on_device->straw_hits);
  } else if (input.straw_hits) {
    store.refer_to(*input.straw_hits);
  }
  if (settings.straws.mode == StrawMode::drift) {
    store.put(DriftMode{});
  } else {
    store.put(TripletMode{});
  }
  return plan(straw_stages(), store.at_hand(), Tables().set(table_id<Delivered<StrawTracks>>()));
}

}  // namespace driftline
