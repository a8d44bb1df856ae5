// Clusters to records. Each cluster is coded once: on the first track that has it, or else as loose.
//
// Tracks claim their clusters with an atomic minimum of the place in the tracks' lists, so the first track
// wins whichever thread comes first. A scan of the claims that won gives each its record. One lane of a
// thread then walks one track, and stores each position as its difference from the prediction
// (predictor.hpp), which is small and so codes in few bits. A loose cluster counts from the one before it in
// its row, and needs no other, so each has a lane of its own.
#include "compression/steps.hpp"
#include "compression/symbols.hpp"
#include "core/base/error.hpp"

namespace driftline::compression {
namespace {

/// What becomes of a cluster: `loose`, `rejected`, or the place in the tracks' list where it is coded.
constexpr uint32_t loose = 0xFFFFFFFF, rejected = 0xFFFFFFFE;

/// The predictor has little to go on for this many clusters after a track's first.
constexpr int early_clusters = 3;

/// To the nearest value with so many significant bits, not above `most`.
KOKKOS_FORCEINLINE_FUNCTION Ints round_to_bits(Ints value, int significant, int most) {
  const Ints drop = raw_bits_of(class_of(value, significant), significant);
  return math::min(value + ((Ints(1) << drop) >> 1), most) >> drop << drop;
}

/// Gathers the columns, so that a track costs one load a cluster, and notes any that are out of order.
/// Threads that find one all store the same value.
struct PackRows {
  Clusters table;
  bool rounds;  ///< The charges and widths.
  Span<Cluster> clusters;
  Span<uint32_t> fates, unsorted;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const auto begin = static_cast<int64_t>(table.row_offsets[team.item()]);
    const auto end = static_cast<int64_t>(table.row_offsets[team.item() + 1]);
    each_run(team, begin, end, [&](const LaneRun& run) {
      ClusterLanes c = load(table, run);
      c.sector_row = team.item();
      if (rounds) {
        c.q_max = round_to_bits(c.q_max, charge_bits, UINT16_MAX);
        c.q_tot = round_to_bits(c.q_tot, charge_bits, UINT16_MAX);
        c.sigma_pad = round_to_bits(c.sigma_pad, width_bits, UINT8_MAX);
        c.sigma_time = round_to_bits(c.sigma_time, width_bits, UINT8_MAX);
      }
      run.store(clusters, c.words());
      run.store(fates, Words(loose));
    });
    each_run(team, begin + 1, end, [&](const LaneRun& run) {
      if (any_lane(run.load<uint32_t>(table.time) <
                   LaneRun{run.first - 1, run.size}.load<uint32_t>(table.time)))
        unsorted[0] = 1;
    });
  }
};

/// Unwanted tracks reject their clusters; wanted ones then take that back, to protect or to claim them.
enum class Pass { reject, protect, claim };

/// One pass over the fates of the tracks' clusters, with a team for each track.
struct MarkTracks {
  TrackClusterLists tracks;
  Pass pass;
  float max_q_over_pt;  ///< Negative if nothing is rejected.
  Span<uint32_t> fates;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int track = team.item();
    const bool later_leg = !tracks.later_leg.empty() && tracks.later_leg[track] != 0;
    const bool junk =
        max_q_over_pt >= 0 && (later_leg || math::fabs(tracks.q_over_pt[track]) > max_q_over_pt);
    if (junk != (pass == Pass::reject)) return;
    prefetch_at(tracks.of(track), fates);
    for (auto k = static_cast<uint32_t>(tracks.offsets[track]) + team.rank(); k < tracks.offsets[track + 1];
         k += team.size()) {
      uint32_t& fate = fates[tracks.clusters[k]];
      if (pass == Pass::claim) {
        atomic::lower(fate, k);
      } else {
        // Whoever else writes here writes the same.
        fate = pass == Pass::reject ? uint32_t{rejected} : uint32_t{loose};
      }
    }
  }
};

/// A flag for each place in the tracks' list: whether its cluster is coded there.
struct FlagCoded {
  TrackClusterLists tracks;
  ConstSpan<uint32_t> fates;
  Span<uint32_t> flags;
  KOKKOS_FUNCTION void operator()(int64_t k) const { flags[k] = fates[tracks.clusters[k]] == k ? 1 : 0; }
};

/// Brings each track's clusters together, so that the predictor does not wait for memory at every step. Until
/// then a record holds 0, and the four words of the cluster.
struct GatherTracks {
  TrackClusterLists tracks;
  ConstSpan<Cluster> clusters;
  ConstSpan<uint32_t> slots;
  Span<Record> records;

  KOKKOS_FUNCTION void operator()(int64_t k) const {
    constexpr int ahead = 32;  // Clusters to prefetch ahead. It changes only the speed.
    prefetch(&clusters[tracks.clusters[math::min(k + ahead, tracks.clusters.size() - 1)]]);
    if (slots[k + 1] == slots[k]) return;
    struct Four {
      int32_t word[4];
    };
    const auto cluster = load_as<Four>(clusters[tracks.clusters[k]]);
    store_as(records[slots[k]],
             Fields<int32_t>{0, cluster.word[0], cluster.word[1], cluster.word[2], cluster.word[3]});
  }
};

/// Takes the gathered clusters of a track in each lane, one after the other.
class TrackCoder {
 public:
  KOKKOS_FUNCTION explicit TrackCoder(const Layout& layout) : layout_(layout) {}

  /// Where a cluster `starts` a track, all before is forgotten.
  KOKKOS_FORCEINLINE_FUNCTION Fields<Ints> code(const Fields<Ints>& gathered, Mask starts) {
    const ClusterLanes c =
        ClusterLanes::of({{convert<uint32_t>(gathered.steps), convert<uint32_t>(gathered.charges),
                           convert<uint32_t>(gathered.marks), convert<uint32_t>(gathered.digest)}});
    n_before_ = pick(starts, Ints(0), n_before_ + 1);
    const Ints role = pick(starts, Ints(int{kind::track_start}),
                           pick(n_before_ <= early_clusters, Ints(int{kind::track_early}), int{kind::track}));
    const Ints row_step = c.sector_row - pick(starts, Ints(0), row_before_);
    const Fields<Ints> record =
        with_digest(to_record(c, role, row_step, predictor_.predict(row_of(c.sector_row), starts)));
    predictor_.add(c.pad, convert<uint32_t>(c.time));
    row_before_ = c.sector_row;
    return record;
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION TrackRow<Ints> row_of(Ints sector_row) const {
    const Ints sector = layout_.sector_of(sector_row);
    const Apart<int32_t> row(sector_row - sector * layout_.n_rows());
    return {lanes_of<int32_t>([&](int l) { return layout_.rows[row[l]].x; }),
            lanes_of<int32_t>([&](int l) { return layout_.rows[row[l]].pad_width; }),
            lanes_of<int32_t>([&](int l) { return layout_.rows[row[l]].n_pads; }), sector};
  }

  const Layout& layout_;
  TrackPredictor<Ints> predictor_;
  Ints n_before_ = 0, row_before_ = 0;
};

/// Turns the tracks' gathered clusters into records, in place.
struct CodeTracks {
  /// A host's lane takes this many tracks in succession, so that all lanes have about as many clusters.
  static constexpr int lane_tracks = lane_count > 1 ? 32 : 1;

  Layout layout;
  TrackClusterLists tracks;
  ConstSpan<uint32_t> slots;
  Span<Record> records;

  KOKKOS_FUNCTION uint32_t first_record(int64_t track) const {
    return slots[static_cast<int64_t>(tracks.offsets[math::min(track, int64_t{tracks.size()})])];
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    if constexpr (lane_count == 1) {
      code_in_fours(first_record(i), first_record(i + 1));
    } else {
      code_in_lanes(i * lane_count * lane_tracks);
    }
  }

  /// Each store costs a GPU the same, up to 16 bytes. Four records fill five such, where one takes five
  /// words.
  template <class Whole = Ints>
  KOKKOS_FORCEINLINE_FUNCTION void code_in_fours(uint32_t begin, uint32_t end) const {
    struct alignas(16) Four {
      Fields<Whole> records[4];
    };
    TrackCoder coder(layout);
    for (uint32_t first = begin / 4 * 4; first < end; first += 4) {
      Four& stored = *reinterpret_cast<Four*>(&records[first]);
      const auto is_own = [&](uint32_t k) { return first + k >= begin && first + k < end; };
      const bool is_whole = is_own(0) && is_own(3);
      Four four{};
      if (is_whole) four = load_as<Four>(stored);
      DRIFTLINE_UNROLL
      for (uint32_t k = 0; k < 4; ++k) {
        if (!is_own(k)) continue;
        if (!is_whole) four.records[k] = load_as<Fields<Whole>>(records[first + k]);
        four.records[k] = coder.code(four.records[k], first + k == begin);
        if (!is_whole) store_as(records[first + k], four.records[k]);
      }
      if (is_whole) store_as(stored, four);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void code_in_lanes(int64_t first_track) const {
    // A mark tells a lane where its next track starts.
    for (int64_t track = first_track + 1; track < first_track + lane_count * lane_tracks; ++track) {
      if (first_record(track) < first_record(track + 1)) records[first_record(track)].time_step = 1;
    }
    Words at = lanes_of<uint32_t>([&](int l) { return first_record(first_track + l * lane_tracks); });
    const Words end =
        lanes_of<uint32_t>([&](int l) { return first_record(first_track + (l + 1) * lane_tracks); });
    TrackCoder coder(layout);
    for (bool is_first = true; any_lane(at < end); at += 1U, is_first = false) {
      Record idle{};  // For the lanes that have ended.
      const uint32_t busy = lane_bits(at < end);
      const Apart<uint32_t> index(at);
      Record* own[lane_count];
      for (int l = 0; l < lane_count; ++l) own[l] = (busy >> l & 1) != 0 ? &records[index[l]] : &idle;
      const auto record = [&](int l) -> Record& { return *own[l]; };
      const Fields<Ints> words = load_fields(record);
      store_fields(coder.code(words, is_first || words.time_step != 0), record);
    }
  }
};

/// Takes places in the standard order, which `order` gives unless the table has it already.
struct IsLoose {
  ConstSpan<uint32_t> order, fates;
  KOKKOS_FUNCTION uint32_t cluster(uint32_t place) const { return order.empty() ? place : order[place]; }
  KOKKOS_FUNCTION bool operator()(uint32_t place) const { return fates[cluster(place)] == loose; }
};

/// The record of each loose cluster. The first of a row starts a chain.
struct CodeLoose {
  Layout layout;
  IsLoose places;
  ConstSpan<uint32_t> chosen;
  ConstSpan<Cluster> clusters;
  Span<Record> records;

  /// Those of a run, or the ones before them.
  KOKKOS_FORCEINLINE_FUNCTION ClusterLanes clusters_of(const LaneRun& run, int back) const {
    return ClusterLanes::of(quads_of([&](int l) -> const Cluster& {
      return clusters[places.cluster(chosen[math::max(run.row(l) - back, int64_t{0})])];
    }));
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const LaneRun run = LaneRun::of(i, chosen.size());
    const ClusterLanes own = clusters_of(run, 0);
    const ClusterLanes before = clusters_of(run, 1);
    const Mask starts = run.rows() == 0 || own.sector_row != before.sector_row;
    store_fields(with_digest(to_loose_record(own, before, starts, layout)),
                 [&](int l) -> Record& { return records[run.row(l)]; });
  }
};

void require_columns(const Clusters& table) {
  if (!table.x.empty()) throw Error("clusters that are given as x, y and z cannot be compressed");
  const std::pair<const char*, int64_t> sizes[] = {{"pad", table.pad.size()},
                                                   {"sigma_time", table.sigma_time.size()},
                                                   {"sigma_pad", table.sigma_pad.size()},
                                                   {"q_max", table.q_max.size()},
                                                   {"q_tot", table.q_tot.size()},
                                                   {"flags", table.flags.size()}};
  for (const auto& [name, size] : sizes) {
    if (size != table.time.size()) throw Error("compression needs the column clusters/{}", name);
  }
}

/// The chains of the tracks, then those of the rows' loose clusters. Waits.
ConstSpan<Record> make_records(const Context& context, const Layout& layout, const Clusters& table,
                               const TrackClusterLists& tracks, const TrackClusterLists& protecting,
                               const Options& options, Arena& arena) {
  require_columns(table);
  const Exec& exec = context.exec;
  const int64_t n = table.time.size();
  Arena scratch(context.pool);
  const PackRows packed{table, options.round, scratch.take<Cluster>(n), scratch.take<uint32_t>(n),
                        filled(exec, scratch, 1, 0U)};
  launch_teams<Kernel::whole_row>(exec, "compression::pack_rows", layout.n_sector_rows, 0, packed);

  constexpr float least_pt = 1e-20F;  // GeV/c. It keeps a limit of 0 from dividing by zero.
  const float max_q_over_pt =
      options.reject ? 1 / std::max(context.settings.compression.reject_pt, least_pt) : -1;
  const auto mark = [&](const TrackClusterLists& which, Pass pass) {
    launch_teams<Kernel::whole_path>(exec, "compression::mark_tracks", which.size(), 0,
                                     MarkTracks{which, pass, max_q_over_pt, packed.fates});
  };
  if (options.reject) {
    mark(tracks, Pass::reject);
    mark(protecting, Pass::reject);
    mark(protecting, Pass::protect);
  }
  mark(tracks, Pass::claim);
  const Span<uint32_t> slots = scratch.take<uint32_t>(tracks.clusters.size() + 1);
  launch(exec, "compression::flag_coded", tracks.clusters.size(), FlagCoded{tracks, packed.fates, slots});
  const int64_t n_attached = count_total(exec, slots);

  IsLoose places{{}, packed.fates};
  if (fetch_last(exec, packed.unsorted) != 0)
    places.order = sort_clusters(context, packed.clusters, scratch).order;
  const ConstSpan<uint32_t> chosen = select(exec, "compression::select_loose", n, places, scratch);

  const Span<Record> records = arena.take<Record>(n_attached + chosen.size());
  launch(exec, "compression::gather_tracks", tracks.clusters.size(),
         GatherTracks{tracks, packed.clusters, slots, records});
  launch<Kernel::code_tracks>(
      exec, "compression::code_tracks",
      count_packs((tracks.size() + CodeTracks::lane_tracks - 1) / CodeTracks::lane_tracks),
      CodeTracks{layout, tracks, slots, records});
  launch(exec, "compression::code_loose", count_packs(chosen.size()),
         CodeLoose{layout, places, chosen, packed.clusters, records.part(n_attached, chosen.size())});
  return records;
}

}  // namespace

void compress(const Context& context, const Clusters& clusters, const TrackClusterLists& tracks,
              const TrackClusterLists& protecting, const Options& options, Compressed& compressed) {
  Arena scratch(context.pool);
  compressed.rows = row_scales(context.detector);
  const Layout layout{upload(context.exec, compressed.rows, scratch), context.geometry.n_sector_rows()};
  const ConstSpan<Record> records =
      make_records(context, layout, clusters, tracks, protecting, options, scratch);
  compressed.n_clusters = records.size();
  compressed.n_rejected = clusters.time.size() - records.size();
  compressed.rounded = options.round;
  if (options.only_records) {
    copy_to_host(context.exec,
                 ConstSpan<uint8_t>(reinterpret_cast<const uint8_t*>(records.data()),
                                    records.size() * static_cast<int64_t>(sizeof(Record))),
                 compressed.records);
    context.exec.fence();
  } else {
    encode(
        context, 1, [&](int /*share*/, Arena& /*arena*/) { return records; }, compressed);
  }
}

}  // namespace driftline::compression
