// A TPC's stages, from pages or digits to tracks and compressed clusters. Most are the kernel folders' own
// functions. Those here only pick the arguments for one.
#include "compression/compression.hpp"
#include "core/base/error.hpp"
#include "merger/merger.hpp"
#include "reco/graph/stages.hpp"
#include "tracker/free.hpp"
#include "tracker/tracker.hpp"

namespace driftline {
namespace {

// Input

/// At hand if this frame is the one that was sent ahead.
struct Arrived {
  SentAhead* upload;
};

/// The tracks that came with the input's clusters. Null if none did.
struct GivenTracks {
  const HostTracks* tracks;
};

/// At hand if no tracks are to be found.
struct NoTracking {};

/// At hand if the free finder is to run: by itself, or after the row tracker.
struct OnlyFree {};
struct AlsoFree {};

/// At hand for a refit. The TRD's tables are null unless they are to be used.
struct StoredTracks {
  const HostTracks* tracks;
  const HostTrdTracklets* tracklets;
  const HostTrdMatches* matches;
};

clusterer::Pages upload_pages(const Context& context, const RawPages& pages, Arena& arena) {
  return clusterer::upload_pages(context.exec, pages, arena);
}

clusterer::Pages take_over_pages(const RawPages& /*host*/, const Arrived& arrived, Arena& arena) {
  arena.adopt(arrived.upload->arena);
  return arrived.upload->pages;
}

Digits take_over_digits(const HostDigits& /*host*/, const Arrived& arrived, Arena& arena) {
  arena.adopt(arrived.upload->arena);
  return arrived.upload->digits;
}

// Clusters

struct Blocks : ConstSpan<clusterer::Block> {};

Blocks check_pages(const Context& context, const clusterer::Pages& pages, Delivery& delivery, Arena& arena) {
  return {clusterer::check_pages(context, pages, delivery.output.faults, arena)};
}

DigitTiles tile_pages(const Context& context, const clusterer::Pages& pages, const Blocks& blocks,
                      Arena& arena) {
  return clusterer::tile_pages(context, pages, blocks, arena);
}

Clusters find_clusters(const Context& context, const DigitTiles& tiles, const OptionalNetwork& network,
                       const Wanted& wanted, Delivery& delivery, Arena& arena) {
  const bool neural = context.settings.clusterer.method == ClusterMethod::neural;
  if (neural && !network)
    throw Error("clusterer.method = \"neural\" needs a model, which only an Engine loads");
  if (neural) check_network(network->description(), context.settings.neural);
  return clusterer::find_clusters(context, tiles, neural ? &*network : nullptr,
                                  wanted.windows ? &reuse(delivery.output.windows) : nullptr, arena);
}

// Tracks

merger::Output add_free_tracks(const Context& context, const ChamberView& chamber, const Clusters& clusters,
                               const TrackColumns& found, ConstSpan<uint32_t> claimed, Arena& arena) {
  Arena work(context.pool);
  const merger::LooseClusters loose = merger::loose_clusters(context, clusters, claimed, work);
  const FreeTracks free_tracks = tracker::find_free_tracks(context, chamber, loose.points, work).tracks;
  return {merger::append_free_tracks(context, found, free_tracks, loose, arena), {}};
}

merger::Output only_free_tracks(const Context& context, const ChamberView& chamber, const Clusters& clusters,
                                const OnlyFree& /*only if*/, Arena& arena) {
  if (context.settings.tracker.finder != Finder::cosmics)
    return add_free_tracks(context, chamber, clusters, {}, {}, arena);
  Chamber falling = *chamber.host;
  falling.target.reset();
  falling.down = Vec{0, -1, 0};
  falling.species = {species_named("muon")};
  ChamberView view = chamber;
  view.host = &falling;
  Context bridging = context;
  FreeSettings& settings = bridging.settings.free;
  // The free finder joins pieces over more than twice its gap, and so across the inner cylinder.
  if (settings.max_gap == 0) settings.max_gap = 1.2F * falling.modules.front().inner_radius;
  return add_free_tracks(bridging, view, clusters, {}, {}, arena);
}

/// The later legs of loopers are in no table, and claim their clusters too.
merger::Output also_free_tracks(const Context& context, const ChamberView& chamber, const Clusters& clusters,
                                const Hits& hits, const FittedTracks& fitted, const AlsoFree& /*only if*/,
                                Arena& arena) {
  Arena work(context.pool);
  return add_free_tracks(context, chamber, clusters,
                         merger::write_tracks(context, clusters, hits, fitted, work).tracks,
                         merger::list_clusters(context, hits, fitted, work).clusters, arena);
}

merger::TrdOutput match_trd(const Context& context, const Hits& hits, const merger::Output& found,
                            const HostTrdTracklets& tracklets, Arena& arena) {
  return merger::match_trd(context, hits, found.tracks, upload(context.exec, tracklets, arena), arena);
}

merger::RefittedTable refit(const Context& context, const Hits& hits, const StoredTracks& stored,
                            const Wanted& wanted, Arena& arena) {
  const Exec& exec = context.exec;
  const bool with_trd = stored.matches != nullptr;
  return merger::refit_tracks(context, hits, upload(exec, *stored.tracks, arena),
                              with_trd ? upload(exec, *stored.tracklets, arena) : TrdTracklets{},
                              with_trd ? upload(exec, *stored.matches, arena) : TrdMatches{},
                              wanted.refit->outward, arena);
}

Delivered<TrackColumns> deliver_refitted(const merger::RefittedTable& refitted, Delivery& delivery) {
  delivery.output.failed_refits = refitted.n_failed;
  return delivery.deliver(refitted.tracks);
}

Delivered<TrackColumns> deliver_found(const Context& context, const merger::Output& found,
                                      Delivery& delivery) {
  if (context.frame.continuous) delivery.deliver(found.collisions);
  return delivery.deliver(found.tracks);
}

Delivered<TrackColumns> deliver_matched(const Context& context, const merger::Output& found,
                                        const merger::TrdOutput& matched, Delivery& delivery) {
  delivery.deliver(matched.matches);
  return deliver_found(context, {matched.tracks, found.collisions}, delivery);
}

/// `Source` is any table with `tracks`.
template <class Source>
ClusterPositions place_clusters(const Context& context, const Clusters& clusters, const Source& source,
                                Arena& arena) {
  return merger::place_clusters(context, clusters, source.tracks, arena);
}

// Residuals, and what an observer sees

template <class Source>
TracedTracks trace_tracks(const Context& context, const Hits& hits, const Source& source, Arena& arena) {
  return merger::trace_tracks(context, hits, source.tracks, arena);
}

/// What a stage writes when it has shown that table to the observer.
template <class Table>
struct Shown {};

Shown<Digits> show_digits(const Context& context, const Digits& digits) {
  context.observer->see(context, digits);
  return {};
}

Shown<TracedTracks> show_found(const Context& context, const Clusters& clusters, const Hits& hits,
                               const merger::Output& found, const TracedTracks& traced) {
  tally(context, "tracks", found.tracks.x.size());
  context.observer->see(context, {clusters, hits, found.tracks, found.collisions, traced});
  return {};
}

/// A match gives a track its time, and so its z.
Shown<TracedTracks> show_matched(const Context& context, const Clusters& clusters, const Hits& hits,
                                 const merger::Output& found, const merger::TrdOutput& matched,
                                 const TracedTracks& traced) {
  return show_found(context, clusters, hits, {matched.tracks, found.collisions}, traced);
}

// Compression

struct ListsToCompress {
  TrackClusterLists coded_along, protecting;
};

TrackClusterLists upload_lists(const Exec& exec, const GivenTracks& given, Arena& arena) {
  if (given.tracks == nullptr) return {};
  return {upload(exec, given.tracks->cluster_offsets, arena),
          upload(exec, given.tracks->cluster_index, arena),
          upload(exec, given.tracks->q_over_pt, arena),
          {}};
}

ListsToCompress list_given(const Context& context, const GivenTracks& given, const NoTracking& /*only if*/,
                           Arena& arena) {
  return {upload_lists(context.exec, given, arena), {}};
}

ListsToCompress list_found(const Context& context, const Hits& hits, const FittedTracks& fitted,
                           const GivenTracks& given, Arena& arena) {
  return {merger::list_clusters(context, hits, fitted, arena), upload_lists(context.exec, given, arena)};
}

Delivered<Compressed> compress(const Context& context, const Clusters& clusters, const ListsToCompress& lists,
                               const Wanted& wanted, Delivery& delivery) {
  compression::compress(context, clusters, lists.coded_along, lists.protecting,
                        {wanted.round, wanted.reject, wanted.only_records},
                        reuse(delivery.output.compressed));
  return {};
}

const std::vector<Stage>& tpc_stages() {
  static const std::vector<Stage> stages{
      stage("upload", take_over_pages),
      stage("upload", upload_pages),
      stage("pages", check_pages),
      stage("tiles", tile_pages),
      stage("upload", take_over_digits),
      stage("upload", &upload_table<DigitTable>),
      stage("tiles", clusterer::tile_digits).borrowing<Digits>(),
      stage("digits", clusterer::untile_digits),
      stage("download", &deliver_table<Digits>),
      stage("clusters", find_clusters),
      stage("decompress", compression::decompress),
      stage("upload", &upload_table<ClusterTable>),
      stage("download", &deliver_table<Clusters>),
      stage("upload", list_given),
      stage("hits", tracker::make_hits),
      stage("refit", refit),
      stage("download", deliver_refitted),
      stage("tracker", tracker::find_tracklets),
      stage("merger", merger::merge_tracks),
      stage("fit", merger::fit_tracks),
      stage("free", only_free_tracks),
      stage("free", also_free_tracks),
      stage("tracks", merger::write_tracks),
      stage("trd", match_trd).borrowing<merger::Output>(),
      stage("download", deliver_matched),
      stage("download", deliver_found),
      stage("positions", &place_clusters<merger::RefittedTable>),
      stage("positions", &place_clusters<merger::TrdOutput>),
      stage("positions", &place_clusters<merger::Output>),
      stage("download", &deliver_table<ClusterPositions>),
      stage("residuals", &trace_tracks<merger::RefittedTable>),
      stage("residuals", &trace_tracks<merger::TrdOutput>),
      stage("residuals", &trace_tracks<merger::Output>),
      stage("residuals", merger::list_residuals),
      stage("download", &deliver_table<Residuals>),
      stage("survey", show_digits),
      stage("survey", show_matched),
      stage("survey", show_found),
      stage("compress", list_found),
      stage("compress", compress),
  };
  return stages;
}

/// Offers the table to start from. One that the caller has on the host counts as delivered there.
void offer_earliest(const Frame& input, Store& store) {
  const bool refitting = store.get<Wanted>().refit.has_value();
  const bool to_host = !store.get<Wanted>().on_device;
  if (input.on_device && input.on_device->digits) {
    store.refer_to(*input.on_device->digits);
  } else if (input.on_device && input.on_device->clusters) {
    store.refer_to(*input.on_device->clusters);
  } else if (input.pages && !refitting) {
    store.refer_to(*input.pages);
  } else if (input.digits && !refitting) {
    store.refer_to(*input.digits);
    if (to_host) store.put(Delivered<Digits>{});
  } else if (input.compressed && !refitting) {
    store.refer_to(*input.compressed);
  } else if (input.clusters) {
    store.refer_to(*input.clusters);
    if (to_host) store.put(Delivered<Clusters>{});
  }
}

}  // namespace

std::vector<const Stage*> plan_tpc(const Frame& input, const Settings& settings, SentAhead& ahead,
                                   Store& store) {
  const auto& wanted = store.get<Wanted>();
  offer_earliest(input, store);
  if (ahead.frame == &input) store.put(Arrived{&ahead});
  const bool raw = input.pages || input.digits || (input.on_device && input.on_device->digits);
  store.put(GivenTracks{input.tracks && !raw ? &*input.tracks : nullptr});
  // Rejection needs the loopers' later legs, which no file has.
  if (!raw && !wanted.tracks && !wanted.reject) store.put(NoTracking{});
  if (settings.tracker.finder == Finder::free || settings.tracker.finder == Finder::cosmics)
    store.put(OnlyFree{});
  if (settings.tracker.finder == Finder::both) store.put(AlsoFree{});
  if (wanted.refit) {
    const bool with_trd = wanted.refit->with_trd && input.trd_matches && input.trd_tracklets;
    store.put(StoredTracks{&*input.tracks, with_trd ? &*input.trd_tracklets : nullptr,
                           with_trd ? &*input.trd_matches : nullptr});
  } else if (input.trd_tracklets && settings.trd.match != 0) {
    store.refer_to(*input.trd_tracklets);
  }

  Tables goals;
  goals[table_id<Blocks>()] = input.pages.has_value();
  goals[table_id<Delivered<Digits>>()] = wanted.digits;
  goals[table_id<Delivered<Clusters>>()] = wanted.clusters;
  goals[table_id<Delivered<TrackColumns>>()] = wanted.tracks;
  goals[table_id<Delivered<ClusterPositions>>()] = wanted.positions;
  goals[table_id<Delivered<Residuals>>()] = wanted.residuals;
  goals[wanted.tracks ? table_id<Shown<TracedTracks>>() : table_id<Shown<Digits>>()] =
      wanted.observer != nullptr;
  goals[table_id<Delivered<Compressed>>()] = wanted.compressed;
  return plan(tpc_stages(), store.at_hand(), goals);
}

}  // namespace driftline
