// A TPC's stages, from pages or digits to tracks and compressed clusters. Most are the kernel folders' own
// functions. Those here only pick the arguments for one.
#include "analysis/analysis.hpp"
#include "compression/compression.hpp"
#include "core/base/error.hpp"
#include "merger/merger.hpp"
#include "reco/graph/stages.hpp"
#include "tracker/free.hpp"
#include "tracker/tracker.hpp"

namespace driftline {
namespace {

// Input

/// The tracks that came with the input's clusters. Null if none did.
struct GivenTracks {
  const HostTracks* tracks;
};

/// At hand if no tracks are to be found.
struct NoTracking {};

/// At hand if the free finder is to run: by itself, or after the row tracker.
struct OnlyFree {};
struct AlsoFree {};

/// At hand if compression is to leave out the clusters of unwanted tracks.
struct Rejecting {};

/// At hand if dE/dx is calibrated.
struct HasDedxModel {};

/// At hand for a refit. The collisions may be null, and the TRD's tables are null unless they are to be used.
struct StoredTracks {
  const HostTracks* tracks;
  const HostCollisions* collisions;
  const HostTrdTracklets* tracklets;
  const HostTrdMatches* matches;
};

clusterer::Pages upload_pages(const Context& context, const RawPages& pages, Arena& arena) {
  return clusterer::upload_pages(context.exec, pages, arena);
}

Digits stack_digits(const Context& context, const EventBatch& batch, Arena& arena) {
  return clusterer::stack_digits(context, batch.digits, arena);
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

/// With few hits, a kernel lasts as long as its longest candidate, and the two sides only hinder each other.
Tracklets find_tracklets(const Context& context, const Hits& hits, const tracker::Workers& workers,
                         Arena& arena) {
  constexpr int64_t many_hits = 15'000'000;  // About where it makes no difference to an H200.
  return tracker::find_tracklets(context, hits, hits.size() < many_hits ? tracker::Workers{} : workers,
                                 arena);
}

FoundTracks add_free_tracks(const Context& context, const ChamberView& chamber, const Clusters& clusters,
                            const TrackColumns& found, ConstSpan<uint32_t> claimed, Arena& arena) {
  Arena work(context.pool);
  const merger::LooseClusters loose = merger::loose_clusters(context, clusters, claimed, work);
  const FreeTracks free_tracks = tracker::find_free_tracks(context, chamber, loose.points, work).tracks;
  return {merger::append_free_tracks(context, found, free_tracks, loose, arena), {}, {}};
}

FoundTracks only_free_tracks(const Context& context, const ChamberView& chamber, const Clusters& clusters,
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
FoundTracks also_free_tracks(const Context& context, const ChamberView& chamber, const Clusters& clusters,
                             const Hits& hits, const FittedTracks& fitted, const AlsoFree& /*only if*/,
                             Arena& arena) {
  Arena work(context.pool);
  return add_free_tracks(context, chamber, clusters,
                         merger::write_tracks(context, clusters, hits, fitted, work).tracks,
                         merger::list_clusters(context, hits, fitted, work).clusters, arena);
}

// From tracks to physics. The table goes through several stages, and has a type for each.

struct WithCollisions : FoundTracks {};
struct Identified : FoundTracks {};
struct LastFitted : FoundTracks {};

WithCollisions find_collisions(const Context& context, const Clusters& clusters, const FoundTracks& found,
                               Arena& arena) {
  return {analysis::find_collisions(context, clusters, found, arena)};
}

/// The free finder has chosen its tracks' masses itself, and the fit by rows cannot follow them.
Identified identify(const Context& context, const Hits& hits, const WithCollisions& timed,
                    const HasDedxModel& /*only if*/, Arena& arena) {
  FoundTracks found = timed;
  found.tracks = analysis::identify(context, timed.tracks, arena);
  if (context.settings.tracker.finder != Finder::rows) return {found};
  const analysis::HeavyTracks heavy = analysis::find_heavy_tracks(context, found.tracks, arena);
  found = merger::fit_with_masses(context, hits, found, heavy.rows, heavy.masses, arena);
  found.collision_offsets = timed.collision_offsets;
  return {found};
}

template <class To, class From>
To pass_on(const From& from) {
  return {static_cast<const FoundTracks&>(from)};
}

LastFitted match_trd(const Context& context, const Hits& hits, const Identified& found,
                     const HostTrdTracklets& tracklets, Arena& arena, Delivery& delivery) {
  const merger::TrdOutput matched =
      merger::match_trd(context, hits, found, upload(context.exec, tracklets, arena), arena);
  context.exec.fence();
  delivery.deliver(matched.matches);
  return {matched.found};
}

LastFitted refit(const Context& context, const Hits& hits, const StoredTracks& stored, const Wanted& wanted,
                 Arena& arena, Delivery& delivery) {
  const Exec& exec = context.exec;
  const bool with_trd = stored.matches != nullptr;
  const FoundTracks given{
      upload(exec, *stored.tracks, arena),
      stored.collisions != nullptr ? upload(exec, *stored.collisions, arena) : Collisions{},
      {}};
  merger::RefittedTable refitted = merger::refit_tracks(
      context, hits, given, with_trd ? upload(exec, *stored.tracklets, arena) : TrdTracklets{},
      with_trd ? upload(exec, *stored.matches, arena) : TrdMatches{}, wanted.refit->outward, arena);
  delivery.output.failed_refits = refitted.n_failed;
  if (context.dedx != nullptr)
    refitted.found.tracks = analysis::identify(context, refitted.found.tracks, arena);
  return {refitted.found};
}

analysis::Physics finish(const Context& context, const Clusters& clusters, const LastFitted& found,
                         Arena& arena) {
  return analysis::finish(context, clusters, found, arena);
}

/// The lists of clusters are most of the table's bytes, and no later stage changes them.
Delivered<FoundTracks> deliver_lists(const FoundTracks& found, Delivery& delivery) {
  copy_to_host(delivery.copies, found.tracks.cluster_index, reuse(delivery.output.tracks).cluster_index);
  delivery.sent_early = found.tracks.cluster_index.data();
  return {};
}

/// A refit leaves the collisions as they were.
Delivered<TrackColumns> deliver_physics(const analysis::Physics& physics, const Wanted& wanted,
                                        Delivery& delivery) {
  if (std::optional<EventBatch>& batch = delivery.output.batch) {
    copy_to_host(delivery.copies, physics.track_offsets, batch->track_offsets);
    copy_to_host(delivery.copies, physics.collision_offsets, batch->collision_offsets);
  }
  if (!wanted.refit) delivery.deliver(physics.collisions);
  delivery.deliver(physics.decays.v0s);
  delivery.deliver(physics.decays.kinks);
  return delivery.deliver(physics.tracks);
}

ClusterPositions place_clusters(const Context& context, const Clusters& clusters,
                                const analysis::Physics& physics, Arena& arena) {
  return merger::place_clusters(context, clusters, physics.tracks, arena);
}

// Residuals, and what an observer sees

TracedTracks trace_tracks(const Context& context, const Hits& hits, const analysis::Physics& physics,
                          Arena& arena) {
  return merger::trace_tracks(context, hits, physics.tracks, arena);
}

/// What a stage writes when it has shown that table to the observer.
template <class Table>
struct Shown {};

Shown<Digits> show_digits(const Context& context, const Digits& digits) {
  context.observer->see(context, digits);
  return {};
}

Shown<TracedTracks> show_found(const Context& context, const Clusters& clusters, const Hits& hits,
                               const analysis::Physics& found, const TracedTracks& traced) {
  tally(context, "tracks", found.tracks.x.size());
  context.observer->see(context, {clusters, hits, found.tracks, found.collisions, traced});
  return {};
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

ListsToCompress list_found(const Context& context, const Hits& hits, const merger::FittedLegs& legs,
                           const GivenTracks& given, Arena& arena) {
  return {merger::list_clusters(context, hits, legs.tracks, arena), upload_lists(context.exec, given, arena)};
}

/// Only rejection needs to wait for the later legs of loopers.
ListsToCompress list_with_legs(const Context& context, const Hits& hits, const merger::FittedLegs& legs,
                               const FittedTracks& marked, const GivenTracks& given,
                               const Rejecting& /*only if*/, Arena& arena) {
  ListsToCompress lists = list_found(context, hits, legs, given, arena);
  lists.coded_along.later_leg = merger::list_later_legs(context, marked, arena);
  return lists;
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
      stage("upload", upload_pages),
      stage("pages", check_pages),
      stage("tiles", tile_pages),
      stage("upload", stack_digits),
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
      stage("tracker", find_tracklets),
      stage("merger", merger::merge_tracks),
      stage("fit", merger::fit_tracks),
      stage("fit", merger::mark_later_legs).borrowing<merger::FittedLegs>(),
      stage("free", only_free_tracks),
      stage("free", also_free_tracks),
      stage("tracks", merger::write_tracks),
      stage("download", deliver_lists),
      stage("collisions", find_collisions).borrowing<FoundTracks>(),
      stage("identify", identify).borrowing<WithCollisions>(),
      stage("collisions", &pass_on<Identified, WithCollisions>).borrowing<WithCollisions>(),
      stage("trd", match_trd).borrowing<Identified>(),
      stage("collisions", &pass_on<LastFitted, Identified>).borrowing<Identified>(),
      stage("analysis", finish).borrowing<LastFitted>(),
      stage("download", deliver_physics),
      stage("positions", place_clusters),
      stage("download", &deliver_table<ClusterPositions>),
      stage("residuals", trace_tracks),
      stage("residuals", merger::list_residuals),
      stage("download", &deliver_table<Residuals>),
      stage("survey", show_digits),
      stage("survey", show_found),
      stage("compress", list_with_legs).beside_the_rest(),
      stage("compress", list_found).beside_the_rest(),
      stage("compress", compress).beside_the_rest(),
  };
  return stages;
}

/// Offers the table to start from. One that the caller has on the host counts as delivered there.
void offer_earliest(const Frame& input, Store& store) {
  const bool refitting = store.get<Wanted>().refit.has_value();
  const bool to_host = !store.get<Wanted>().on_device;
  if (input.batch && !input.batch->digits.empty()) {
    store.refer_to(*input.batch);
  } else if (input.on_device && input.on_device->digits) {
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

std::vector<const Stage*> plan_tpc(const Frame& input, const Context& context, Store& store) {
  const Settings& settings = context.settings;
  const auto& wanted = store.get<Wanted>();
  offer_earliest(input, store);
  const bool raw = input.pages || input.digits || (input.on_device && input.on_device->digits);
  store.put(GivenTracks{input.tracks && !raw ? &*input.tracks : nullptr});
  // Rejection needs the loopers' later legs, which no file has.
  if (!raw && !wanted.tracks && !wanted.reject) store.put(NoTracking{});
  if (settings.tracker.finder == Finder::free || settings.tracker.finder == Finder::cosmics)
    store.put(OnlyFree{});
  if (settings.tracker.finder == Finder::both) store.put(AlsoFree{});
  if (wanted.reject) store.put(Rejecting{});
  if (context.dedx != nullptr) store.put(HasDedxModel{});
  if (wanted.refit) {
    const bool with_trd = wanted.refit->with_trd && input.trd_matches && input.trd_tracklets;
    store.put(StoredTracks{&*input.tracks, input.collisions ? &*input.collisions : nullptr,
                           with_trd ? &*input.trd_tracklets : nullptr,
                           with_trd ? &*input.trd_matches : nullptr});
  } else if (input.trd_tracklets && settings.trd.match != 0) {
    store.refer_to(*input.trd_tracklets);
  }

  Tables goals;
  goals[table_id<Blocks>()] = input.pages.has_value();
  goals[table_id<Delivered<Digits>>()] = wanted.digits;
  goals[table_id<Delivered<Clusters>>()] = wanted.clusters;
  goals[table_id<Delivered<TrackColumns>>()] = wanted.tracks;
  goals[table_id<Delivered<FoundTracks>>()] =
      wanted.tracks && !wanted.refit && !wanted.on_device && !policies::device_is_host;
  goals[table_id<Delivered<ClusterPositions>>()] = wanted.positions;
  goals[table_id<Delivered<Residuals>>()] = wanted.residuals;
  goals[wanted.tracks ? table_id<Shown<TracedTracks>>() : table_id<Shown<Digits>>()] =
      wanted.observer != nullptr;
  goals[table_id<Delivered<Compressed>>()] = wanted.compressed;
  return plan(tpc_stages(), store.at_hand(), goals);
}

}  // namespace driftline
