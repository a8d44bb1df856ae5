#include "reco/graph/stages.hpp"

#include "compression/compression.hpp"
#include "core/base/error.hpp"
#include "tracker/tracker.hpp"

namespace driftline {
namespace {

template <class Table>
Table& reuse(std::optional<Table>& table) {
  return table ? *table : table.emplace();
}

/// Takes over what was sent ahead, if that is this frame.
bool arrived(Work& w, Arena& arena) {
  if (w.ahead.frame != &w.input) return false;
  w.pages = w.ahead.pages;
  w.digits = w.ahead.digits;
  arena.adopt(w.ahead.arena);
  return true;
}

TrackClusterLists input_cluster_lists(const Work& w, Arena& arena) {
  if (!w.input.tracks || w.input.digits || w.input.pages) return {};
  const Exec& exec = w.context.exec;
  const HostTracks& tracks = *w.input.tracks;
  return {upload(exec, tracks.cluster_offsets, arena),
          upload(exec, tracks.cluster_index, arena),
          upload(exec, tracks.q_over_pt, arena),
          {}};
}

void find_clusters(Work& w, Arena& arena) {
  const Settings& settings = w.context.settings;
  const bool neural = settings.clusterer.method == ClusterMethod::neural;
  if (neural && !w.network)
    throw Error("clusterer.method = \"neural\" needs a model, which only 'reco' can load");
  if (neural) check_network(w.network->description(), settings.neural);
  w.clusters = clusterer::find_clusters(w.context, w.tiles, neural ? &*w.network : nullptr,
                                        w.wanted.windows ? &reuse(w.output.windows) : nullptr, arena);
}

void match_trd(Work& w, Arena& arena) {
  const merger::TrdOutput found = merger::match_trd(
      w.context, w.hits, w.tracks.tracks, upload(w.context.exec, *w.input.trd_tracklets, arena), arena);
  w.tracks.tracks = found.tracks;
  w.matches = found.matches;
}

void refit(Work& w, Arena& arena) {
  const Exec& exec = w.context.exec;
  const bool with_trd = w.wanted.refit->with_trd && w.input.trd_matches && w.input.trd_tracklets;
  const merger::RefittedTable refitted = merger::refit_tracks(
      w.context, w.hits, upload(exec, *w.input.tracks, arena),
      with_trd ? upload(exec, *w.input.trd_tracklets, arena) : TrdTracklets{},
      with_trd ? upload(exec, *w.input.trd_matches, arena) : TrdMatches{}, w.wanted.refit->outward, arena);
  w.tracks.tracks = refitted.tracks;
  w.output.failed_refits = refitted.n_failed;
}

void download_tracks(Work& w, Arena& /*arena*/) {
  download(w.copies, w.tracks.tracks, reuse(w.output.tracks));
  download(w.copies, w.tracks.collisions, reuse(w.output.collisions));
  if (!w.context.frame.continuous) w.output.collisions.reset();
}

/// In an order in which every table is written before it is read. Where two stages could write a table, the
/// first that has its input does. A download only starts its copies, which run beside the stages after it.
// clang-format off
const Stage stages[] = {
    {"upload", table::host_pages, table::pages,
     [](Work& w, Arena& a) { if (!arrived(w, a)) w.pages = clusterer::upload_pages(w.context.exec, *w.input.pages, a); }},
    {"pages", table::pages, table::blocks,
     [](Work& w, Arena& a) { w.blocks = clusterer::check_pages(w.context, w.pages, w.output.faults, a); }},
    {"tiles", table::pages | table::blocks, table::tiles,
     [](Work& w, Arena& a) { w.tiles = clusterer::tile_pages(w.context, w.pages, w.blocks, a); }},
    {"upload", table::host_digits, table::digits,
     [](Work& w, Arena& a) { if (!arrived(w, a)) w.digits = upload(w.context.exec, *w.input.digits, a); }},
    {"tiles", table::digits, table::tiles,
     [](Work& w, Arena& a) { w.tiles = clusterer::tile_digits(w.context, w.digits, a); }},
    {"digits", table::tiles, table::digits,
     [](Work& w, Arena& a) { w.digits = clusterer::untile_digits(w.context, w.tiles, a); }},
    {"download", table::digits, table::digits_out,
     [](Work& w, Arena& /*a*/) { download(w.copies, w.digits, reuse(w.output.digits)); }},
    {"clusters", table::tiles, table::clusters,
     find_clusters},
    {"decompress", table::host_compressed, table::clusters,
     [](Work& w, Arena& a) { w.clusters = compression::decompress(w.context, *w.input.compressed, a); }},
    {"upload", table::host_clusters, table::clusters,
     [](Work& w, Arena& a) { w.clusters = upload(w.context.exec, *w.input.clusters, a); }},
    {"download", table::clusters, table::clusters_out,
     [](Work& w, Arena& /*a*/) { download(w.copies, w.clusters, reuse(w.output.clusters)); }},
    {"upload", table::host_tracks, table::cluster_lists,
     [](Work& w, Arena& a) { w.cluster_lists = input_cluster_lists(w, a); }},
    {"hits", table::clusters, table::hits,
     [](Work& w, Arena& a) { w.hits = tracker::make_hits(w.context, w.clusters, a); }},
    {"refit", table::hits | table::host_stored, table::refitted, refit},
    {"download", table::refitted, table::tracks_out, download_tracks},
    {"tracker", table::hits, table::tracklets,
     [](Work& w, Arena& a) { w.tracklets = tracker::find_tracklets(w.context, w.hits, a); }},
    {"merger", table::hits | table::tracklets, table::merged_tracks,
     [](Work& w, Arena& a) { w.merged_tracks = merger::merge_tracks(w.context, w.hits, w.tracklets, a); }},
    {"fit", table::hits | table::merged_tracks, table::fitted_tracks,
     [](Work& w, Arena& a) { w.fitted_tracks = merger::fit_tracks(w.context, w.hits, w.merged_tracks, a); }},
    {"tracks", table::clusters | table::hits | table::fitted_tracks, table::tracks,
     [](Work& w, Arena& a) { w.tracks = merger::write_tracks(w.context, w.clusters, w.hits, w.fitted_tracks, a); }},
    {"trd", table::hits | table::tracks | table::host_tracklets, table::matches, match_trd},
    {"download", table::tracks | table::matches, table::tracks_out,
     [](Work& w, Arena& a) {
       download_tracks(w, a);
       download(w.copies, w.matches, reuse(w.output.trd_matches));
     }},
    {"download", table::tracks, table::tracks_out, download_tracks},
    {"compress", table::hits | table::fitted_tracks, table::cluster_lists,
     [](Work& w, Arena& a) {
       w.cluster_lists = merger::list_clusters(w.context, w.hits, w.fitted_tracks, a);
       w.protecting = input_cluster_lists(w, a);
     }},
    {"compress", table::clusters | table::cluster_lists, table::compressed_out,
     [](Work& w, Arena& /*a*/) {
       compression::compress(w.context, w.clusters, w.cluster_lists, w.protecting,
                             {w.wanted.round, w.wanted.reject, w.wanted.only_records}, reuse(w.output.compressed));
     }},

    {"upload", table::host_straw_hits, table::straw_hits,
     [](Work& w, Arena& a) {
       w.straw_hits = {upload(w.context.exec, w.input.straw_hits->tube, a), upload(w.context.exec, w.input.straw_hits->time, a), {}};
     }},
    {"bunches", table::straw_hits, table::bunches,
     [](Work& w, Arena& a) { w.bunches = tracker::make_bunches(w.context, w.layout, w.straw_hits, a); }},
    {"triplets", table::triplet_mode | table::straw_hits | table::bunches, table::candidates,
     [](Work& w, Arena& a) { w.candidates = tracker::find_candidates(w.context, w.bunches, a); }},
    {"associate", table::straw_hits | table::bunches | table::candidates, table::associated,
     [](Work& w, Arena& a) { w.associated = tracker::associate_tubes(w.context, w.bunches, w.candidates, a); }},
    {"download", table::associated, table::associated_out,
     [](Work& w, Arena& /*a*/) { download(w.copies, w.associated.table, reuse(w.output.straw_tracks)); }},
    {"skewlets", table::triplet_mode | table::straw_hits | table::bunches, table::skewlets,
     [](Work& w, Arena& a) { w.skewlets = tracker::find_skewlets(w.context, w.bunches, a); }},
    {"dips", table::straw_hits | table::bunches | table::associated | table::skewlets, table::dips,
     [](Work& w, Arena& a) { w.dips = tracker::find_dips(w.context, w.bunches, w.associated.tracks, w.skewlets, a); }},
    {"download", table::associated_out | table::dips, table::tracks_out,
     [](Work& w, Arena& /*a*/) { copy_to_host(w.copies, w.dips, w.output.straw_tracks->tan_lambda); }},
    {"helices", table::drift_mode | table::straw_hits | table::bunches, table::drift_tracks,
     [](Work& w, Arena& a) { w.drift_tracks = tracker::find_drift_tracks(w.context, w.bunches, a); }},
    {"tracks", table::straw_hits | table::bunches | table::drift_tracks, table::straw_tracks,
     [](Work& w, Arena& a) { w.straw_tracks = tracker::write_drift_tracks(w.context, w.bunches, w.drift_tracks, a); }},
    {"download", table::straw_tracks, table::tracks_out,
     [](Work& w, Arena& /*a*/) { download(w.copies, w.straw_tracks, reuse(w.output.straw_tracks)); }},
};
// clang-format on

Tables tables_at_hand(const Frame& input, const Wanted& wanted, StrawMode mode) {
  if (input.straw_hits)
    return table::host_straw_hits | (mode == StrawMode::drift ? table::drift_mode : table::triplet_mode);
  if (wanted.refit) return table::host_clusters | table::clusters_out | table::host_stored;
  if (input.pages) return table::host_pages;
  if (input.digits) return table::host_digits | table::digits_out;
  // Rejection needs the loopers' later legs, which no file has.
  const Tables given_tracks = wanted.tracks || wanted.reject ? Tables{0} : table::host_tracks;
  if (input.compressed) return table::host_compressed | given_tracks;
  return input.clusters ? table::host_clusters | table::clusters_out | given_tracks : Tables{0};
}

Tables tables_wanted(const Frame& input, const Wanted& wanted) {
  if (input.straw_hits) return table::tracks_out;
  const auto only_if = [](bool condition, Tables tables) { return condition ? tables : Tables{0}; };
  return only_if(input.pages.has_value(), table::blocks) | only_if(wanted.digits, table::digits_out) |
         only_if(wanted.clusters, table::clusters_out) | only_if(wanted.tracks, table::tracks_out) |
         only_if(wanted.compressed, table::compressed_out);
}

/// The stages that lead from the tables at hand to those wanted.
std::vector<const Stage*> plan(Tables at_hand, Tables wanted) {
  std::vector<const Stage*> possible;
  for (const Stage& stage : stages) {
    if ((stage.reads & ~at_hand) != 0 || (stage.writes & at_hand) != 0) continue;
    possible.push_back(&stage);
    at_hand |= stage.writes;
  }
  if ((wanted & ~at_hand) != 0) throw Error("it has neither digits nor clusters");
  std::vector<const Stage*> needed;
  for (auto stage = possible.rbegin(); stage != possible.rend(); ++stage) {
    if (((*stage)->writes & wanted) == 0) continue;
    needed.insert(needed.begin(), *stage);
    wanted |= (*stage)->reads;
  }
  return needed;
}

}  // namespace

std::vector<const Stage*> plan_stages(const Frame& input, const Wanted& wanted, const Settings& settings) {
  const bool matching = input.trd_tracklets && settings.trd.match != 0 && !wanted.refit;
  return plan(
      tables_at_hand(input, wanted, settings.straws.mode) | (matching ? table::host_tracklets : Tables{0}),
      tables_wanted(input, wanted));
}

}  // namespace driftline
