// The frequency tables, which are made for each frame and stored with it.
//
// Each field of a record is a symbol in a context (contexts.hpp). Teams count the symbols into several
// tables, which are then summed; integer sums do not depend on their order. Contexts with few symbols pool
// theirs, and a thread for each context scales its counts to frequencies.
#include "compression/steps.hpp"
#include "compression/symbols.hpp"

namespace driftline::compression {
namespace {

/// A chunk's records, for lanes of successive ones. Each is read five times, as itself and as the history of
/// the next four, so a host first copies them into columns.
class ChunkFields {
 public:
  KOKKOS_FORCEINLINE_FUNCTION explicit ChunkFields(ConstSpan<Record> chunk) : chunk_(chunk) {
    if constexpr (lane_count > 1) {
      for (int first = -lane_count; first < chunk.size(); first += lane_count) {
        const Fields<Ints> some = gathered(first);
        int k = 0;
        for (const Ints& word : {some.time_step, some.steps, some.charges, some.marks, some.digest})
          store_lanes(&columns_[k++][lane_count + first], word);
      }
    }
  }

  /// `first` may lie a history's length before the chunk. Beyond either end, the lanes have any record.
  KOKKOS_FORCEINLINE_FUNCTION Fields<Ints> from(int first) const {
    if constexpr (lane_count == 1) return gathered(first);
    const auto word = [&](int k) { return load_lanes<int32_t>(&columns_[k][lane_count + first]); };
    return {word(0), word(1), word(2), word(3), word(4)};
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION Fields<Ints> gathered(int first) const {
    const auto last = static_cast<int>(chunk_.size()) - 1;
    if (lane_count > 1 && first >= 0 && first + lane_count - 1 <= last)
      return load_fields([&](int l) -> const Record& { return chunk_[first + l]; });
    return load_fields([&](int l) -> const Record& { return chunk_[math::clamp(first + l, 0, last)]; });
  }

  ConstSpan<Record> chunk_;
  int32_t columns_[5][lane_count > 1 ? lane_count + coding::chunk_clusters : 1];
};

/// A GPU's scratch memory has room for only a few of a table's counts, but is far quicker to add to. An entry
/// may have one of two slots there, if it is the first to ask. Common entries tend to be, so most symbols are
/// counted there, and the rest go straight to the table.
class CountCache {
 public:
  static constexpr int n_sets = policies::solitary_teams ? 0 : 5471, n_ways = 2;

  /// It has a barrier.
  KOKKOS_FUNCTION CountCache(const Team& team, Span<uint32_t> table)
      : team_(team), table_(table), slots_(team.scratch<uint32_t>(n_sets * n_ways)) {
    for (int i = team.rank(); i < n_sets * n_ways; i += team.size()) slots_[i] = 0;
    team.barrier();
  }

  KOKKOS_FORCEINLINE_FUNCTION void add(uint32_t entry) const {
    if constexpr (n_sets > 0) {
      const uint32_t tag = entry / n_sets + 1;
      uint32_t* set = slots_ + entry % n_sets * n_ways;
      const auto tags = load_as<Set>(*reinterpret_cast<const Set*>(set));
      uint32_t first = tags.ways[0];
      uint32_t second = tags.ways[1];
      if (second == 0 && first >> count_bits != tag) {
        first = Team::claim_if_zero(set[0], tag << count_bits);
        if (first >> count_bits != tag) second = Team::claim_if_zero(set[1], tag << count_bits);
      }
      const bool in_first = first >> count_bits == tag;
      if (in_first || second >> count_bits == tag) return void(Team::fetch_add(set[in_first ? 0 : 1], 1U));
    }
    Team::fetch_add(table_[entry], 1U);
  }

  /// Adds its counts to the table. It has a barrier.
  KOKKOS_FUNCTION void close() const {
    team_.barrier();
    for (int i = team_.rank(); i < n_sets * n_ways; i += team_.size()) {
      if (slots_[i] != 0)
        Team::fetch_add(table_[((slots_[i] >> count_bits) - 1) * n_sets + i / n_ways],
                        slots_[i] % most_count);
    }
  }

  /// A slot has a count, and above it a tag that tells which entry of its set that is of; 0 while it is free.
  static constexpr uint32_t count_bits = 26, most_count = 1U << count_bits;
  static_assert(n_sets == 0 || table_size < n_sets * ((1 << (32 - count_bits)) - 1));

 private:
  struct alignas(8) Set {
    uint32_t ways[n_ways];
  };

  const Team& team_;
  Span<uint32_t> table_;
  uint32_t* slots_;
};

/// With one table, all teams would wait for the common symbols. A team takes successive chunks, which are
/// mostly of one kind of cluster and so have fewer contexts.
struct CountSymbols {
  ConstSpan<Record> records;
  int n_teams, n_tables;  ///< On a host, each team has a table of its own.
  Span<uint32_t> counts;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const CountCache cache(team, counts.part(int64_t{team.item() % n_tables} * table_size, table_size));
    const int64_t n_chunks = count_chunks(records.size());
    const int64_t end = n_chunks * (team.item() + 1) / n_teams;
    for (int64_t chunk = n_chunks * team.item() / n_teams; chunk < end; ++chunk) {
      const auto size = static_cast<int>(chunk_of(records, chunk).size());
      const ChunkFields fields(chunk_of(records, chunk));
      for (int first = team.rank() * lane_count; first < size; first += team.size() * lane_count) {
        const LaneRecords some([&](int back) { return fields.from(first - back); }, counting_from(first));
        alignas(Ints) int32_t entries[n_fields][lane_count];
        DRIFTLINE_UNROLL
        for (int field = 0; field < n_fields; ++field)
          store_lanes(entries[field], some.symbol(field, false).entry);
        for (int l = 0; l < lane_count && first + l < size; ++l) {
          DRIFTLINE_UNROLL
          for (const auto& of_field : entries) cache.add(of_field[l]);
        }
      }
    }
    cache.close();
  }
};

struct SumCounts {
  int n_tables;
  ConstSpan<uint32_t> counts;
  Span<uint32_t> totals;

  KOKKOS_FUNCTION void operator()(int64_t entry) const {
    uint32_t sum = 0;
    for (int64_t table = 0; table < n_tables; ++table) sum += counts[table * table_size + entry];
    totals[entry] += sum;
  }
};

template <int Field = 0>
KOKKOS_FORCEINLINE_FUNCTION int pool_of(int64_t own) {
  if constexpr (Field + 1 < n_fields) {
    constexpr int count = context::count_of(Field);
    if (own < context::first<Field> || own >= context::first<Field> + count) return pool_of<Field + 1>(own);
  }
  return context::first_pooled + Field;
}

/// Moves the counts of a context to its field's pool, if they are too few for their table.
struct PoolRare {
  /// For each symbol from its first to its last. A table takes about 10 bits for each, and saves about one
  /// bit each time that it is used.
  static constexpr int least_uses = 10;

  Span<uint32_t> counts;

  KOKKOS_FUNCTION void operator()(int64_t context) const {
    const Span<uint32_t> own = counts.part(context * coding::alphabet, coding::alphabet);
    int64_t total = 0;
    int first = coding::alphabet;
    int last = 0;
    for (int s = 0; s < coding::alphabet; ++s) {
      if (own[s] == 0) continue;
      total += own[s];
      first = math::min(first, s);
      last = s;
    }
    if (total == 0 || total >= least_uses * (last - first + 2)) return;
    for (int s = first; s <= last; ++s) {
      if (own[s] > 0) atomic::fetch_add(counts[pool_of(context) * coding::alphabet + s], own[s]);
      own[s] = 0;
    }
  }
};

/// Every symbol that occurs gets at least 1, and the commonest makes up the difference.
struct ScaleCounts {
  ConstSpan<uint32_t> counts;
  Span<uint16_t> frequencies;

  KOKKOS_FUNCTION void operator()(int64_t context) const {
    constexpr int whole = 1 << coding::probability_bits;
    const ConstSpan<uint32_t> count = counts.part(context * coding::alphabet, coding::alphabet);
    const Span<uint16_t> frequency = frequencies.part(context * coding::alphabet, coding::alphabet);
    uint64_t total = 0;
    int commonest = 0;
    for (int s = 0; s < coding::alphabet; ++s) {
      total += count[s];
      if (count[s] > count[commonest]) commonest = s;
    }
    // The others gain under 1 each by rounding, so the commonest keeps at least 1 of its 64 or more.
    int left = total > 0 ? whole : 0;
    for (int s = 0; s < coding::alphabet; ++s) {
      const bool other = s != commonest && count[s] > 0;
      frequency[s] = other ? static_cast<uint16_t>(
                                 math::max<uint64_t>((uint64_t{count[s]} * whole + total / 2) / total, 1))
                           : 0;
      left -= frequency[s];
    }
    frequency[commonest] = static_cast<uint16_t>(left);
  }
};

/// The running sum of one context's frequencies, or else of its pool's.
struct MakeIntervals {
  ConstSpan<uint16_t> frequencies;
  bool has_pools;
  Span<Interval> intervals;

  KOKKOS_FUNCTION void operator()(int64_t context) const {
    const auto sum_up = [&](int64_t from) {
      uint16_t start = 0;
      for (int s = 0; s < coding::alphabet; ++s) {
        const uint16_t frequency = frequencies[from * coding::alphabet + s];
        intervals[context * coding::alphabet + s] = {start, frequency};
        start = static_cast<uint16_t>(start + frequency);
      }
      return start;
    };
    if (sum_up(context) == 0 && has_pools) sum_up(pool_of(context));
  }
};

}  // namespace

void count_symbols(const Context& context, ConstSpan<Record> records, Span<uint32_t> totals) {
  const Exec& exec = context.exec;
  // A table costs as much to clear and sum as a few dozen chunks do to count, and a cache as a few.
  constexpr int least_table_chunks = 32;
  constexpr int least_team_chunks = policies::solitary_teams ? least_table_chunks : 4;
  constexpr int most_team_chunks = CountCache::most_count / coding::chunk_clusters - 1;
  constexpr int most_shared_tables = 8;  // More would not stay in a GPU's cache.
  const int64_t n_chunks = count_chunks(records.size());
  const int at_once = exec.width() * std::max(policies::Shape<Kernel::count_symbols>::launch.min_teams, 1);
  const auto n_teams = static_cast<int>(
      std::max(std::min<int64_t>(n_chunks / least_team_chunks, at_once), n_chunks / most_team_chunks + 1));
  const int n_tables =
      policies::solitary_teams
          ? n_teams
          : static_cast<int>(std::min<int64_t>(n_chunks / least_table_chunks + 1, most_shared_tables));
  Arena scratch(context.pool);
  const Span<uint32_t> counts = filled(exec, scratch, int64_t{n_tables} * table_size, 0U);
  launch_teams<Kernel::count_symbols>(exec, "compression::count_symbols", n_teams,
                                      Team::bytes<uint32_t>(CountCache::n_sets * CountCache::n_ways),
                                      CountSymbols{records, n_teams, n_tables, counts});
  launch(exec, "compression::sum_counts", table_size, SumCounts{n_tables, counts, totals});
}

ConstSpan<uint16_t> make_frequencies(const Context& context, Span<uint32_t> totals, Arena& arena) {
  const Span<uint16_t> frequencies = arena.take<uint16_t>(table_size);
  launch<Kernel::code_chunks>(context.exec, "compression::pool_rare", context::first_pooled,
                              PoolRare{totals});
  launch<Kernel::code_chunks>(context.exec, "compression::scale_counts", coding::n_contexts,
                              ScaleCounts{totals, frequencies});
  return frequencies;
}

ConstSpan<Interval> make_intervals(const Context& context, ConstSpan<uint16_t> frequencies, int version,
                                   Arena& arena) {
  const Span<Interval> intervals = arena.take<Interval>(frequencies.size());
  launch<Kernel::code_chunks>(context.exec, "compression::make_intervals",
                              frequencies.size() / coding::alphabet,
                              MakeIntervals{frequencies, version > 1, intervals});
  return intervals;
}

}  // namespace driftline::compression
