// Records to words, with rANS (rans.hpp) and the frame's frequency tables (frequencies.cpp).
//
// rANS is serial, so the records are cut into chunks, and one lane of a thread codes one chunk, backwards,
// since the decoder gets the last symbol first. A scan of the chunks' sizes then says where to join them.
#include "compression/steps.hpp"
#include "compression/symbols.hpp"
#include "core/track/pack.hpp"

namespace driftline::compression {
namespace {

/// A field takes at most a symbol and 32 bits.
constexpr int most_record_words = n_fields * (coding::probability_bits + 33) / 16 + 1;

/// Whether a field has raw bits so often that a test for them would cost more than it saves.
KOKKOS_FORCEINLINE_FUNCTION bool has_raw_bits(int field, bool rounded) {
  return field == f_pad_step || field == f_time_step || (!rounded && (field == f_q_max || field == f_q_tot));
}

/// All that the coder needs of one field of a record.
struct CodingStep {
  Intervals interval;
  Ints raw_bits;
  Words value;
};

/// Where there is no record, it codes nothing.
KOKKOS_FORCEINLINE_FUNCTION CodingStep step_of(const LaneRecords& some, Mask exists, int field, bool rounded,
                                               ConstSpan<Interval> intervals) {
  const Symbol symbol = some.symbol(field, rounded);
  const Apart<int32_t> entry(symbol.entry);
  const auto bounds = lanes_of<uint32_t>([&](int l) { return intervals[entry[l]].as_word(); });
  return {Intervals(pick(exists, bounds, Interval::certain().as_word())), pick(exists, symbol.raw_bits, 0),
          convert<uint32_t>(some.own[field])};
}

/// One record of each of a team's packs, as it waits in scratch memory to be coded. The threads that code
/// them read neighbours.
template <int Packs>
class StagedRecords {
 public:
  KOKKOS_FORCEINLINE_FUNCTION void put(int pack, const Fields<Ints>& record) {
    int k = 0;
    for (const Ints& word : {record.time_step, record.steps, record.charges, record.marks, record.digest})
      records_[k++][pack] = word;
  }

  /// An interval leaves room for the number of raw bits.
  KOKKOS_FORCEINLINE_FUNCTION void put(int pack, int field, const CodingStep& step) {
    steps_[field][pack] = convert<uint32_t>(step.interval.frequency()) << (raw_count_bits + start_bits) |
                          step.interval.start() << raw_count_bits | convert<uint32_t>(step.raw_bits);
  }

  KOKKOS_FORCEINLINE_FUNCTION CodingStep step(int pack, int field) const {
    const Fields<Ints> record{records_[0][pack], records_[1][pack], records_[2][pack], records_[3][pack],
                              records_[4][pack]};
    const Words word = steps_[field][pack];
    const Words start = word >> raw_count_bits & ((1U << start_bits) - 1);
    return {Intervals(word >> (raw_count_bits + start_bits) << 16 | start),
            convert<int32_t>(word & ((1U << raw_count_bits) - 1)), convert<uint32_t>(record[field])};
  }

 private:
  static constexpr int raw_count_bits = 6, start_bits = coding::probability_bits;
  static_assert(raw_count_bits + 2 * start_bits < 32);

  Ints records_[5][Packs];
  Words steps_[n_fields][Packs];
  /// So that the threads which stage successive records of a pack write to different banks.
  [[maybe_unused]] Words gap_[11];
};

/// Codes one record in each lane. `step_for(field)` gives each `CodingStep`.
template <class Step>
KOKKOS_FORCEINLINE_FUNCTION void code_record(Encoder& encoder, bool rounded, const Step& step_for) {
  DRIFTLINE_UNROLL
  for (int place = n_fields - 1; place >= 0; --place) {
    const int field = field_at(place);
    const CodingStep step = step_for(field);
    if (field == f_time_step && any_lane(step.raw_bits > 16))
      encoder.put_bits(step.value >> 16, math::max(step.raw_bits - 16, Ints(0)));
    if (can_escape(field) && (has_raw_bits(field, rounded) || any_lane(step.raw_bits > 0)))
      encoder.put_bits(step.value, math::min(step.raw_bits, Ints(16)));
    encoder.put(step.interval);
  }
}

/// Codes each chunk into the end of its own room. Threads that run out of it all store the same flag.
struct EncodeChunks {
  static constexpr int team_packs = policies::solitary_teams ? 1 : 32, slice = 3;
  using Staged = StagedRecords<team_packs>;
  static constexpr int n_staged = policies::solitary_teams ? 0 : 2 * slice;
  /// Words kept free for the most that a record takes, and for the final state.
  static constexpr int spare_words =
      (most_record_words + 2) / Encoder::held_words * Encoder::held_words + Encoder::held_words;

  ConstSpan<Record> records;
  ConstSpan<Interval> intervals;
  bool rounded;
  int room;  ///< Words for each chunk, and for those that fill up the last pack.
  Span<uint16_t> space;
  Span<uint64_t> sizes;
  Span<uint32_t> overflow;

  /// Whether each chunk of a pack has a record i.
  KOKKOS_FORCEINLINE_FUNCTION Mask exists(int64_t pack, int i) const {
    constexpr int pack_records = lane_count * coding::chunk_clusters;
    return counting_from(0) * coding::chunk_clusters + i <
           static_cast<int32_t>(math::min(records.size() - pack * pack_records, int64_t{pack_records}));
  }

  /// That record or, if there is none, any.
  KOKKOS_FORCEINLINE_FUNCTION const Record& record(int64_t pack, int l, int i) const {
    return records[math::min((pack * lane_count + l) * coding::chunk_clusters + math::max(i, 0),
                             records.size() - 1)];
  }
  KOKKOS_FORCEINLINE_FUNCTION Fields<Ints> fields(int64_t pack, int i) const {
    return load_fields([&](int l) -> const Record& { return record(pack, l, i); });
  }

  KOKKOS_FORCEINLINE_FUNCTION void prefetch_for(int64_t pack, int i) const {
    constexpr int ahead = 8 + History<Ints>::length;  // Records. It changes only the speed.
    for (int l = 0; l < lane_count; ++l) prefetch(&record(pack, l, i - ahead));
  }

  KOKKOS_FORCEINLINE_FUNCTION bool has_room(const Encoder& encoder) const {
    if (!any_lane(encoder.room() < spare_words)) return true;
    overflow[0] = 1;
    return false;
  }

  /// A lone thread keeps the last few records, and looks up each symbol while it codes the one before.
  KOKKOS_FORCEINLINE_FUNCTION void code_alone(int64_t pack, int longest, Encoder& encoder) const {
    constexpr int n_kept = 8;
    static_assert(n_kept > History<Ints>::length);
    Fields<Ints> kept[n_kept]{};
    for (int i = longest - 1 + History<Ints>::length; i >= 0 && has_room(encoder); --i) {
      const int earliest = i - History<Ints>::length;
      prefetch_for(pack, i);
      kept[earliest & (n_kept - 1)] = fields(pack, earliest);
      if (i >= longest) continue;
      const LaneRecords some([&](int back) { return kept[(i - back) & (n_kept - 1)]; }, i);
      code_record(
          encoder, rounded, [&](int field) __attribute__((always_inline)) {
            return step_of(some, exists(pack, i), field, rounded, intervals);
          });
    }
  }

  /// Only the coder's state is serial, and looking up the tables is most of the work. So a team takes several
  /// packs, and goes through them in slices. One thread for each pack codes a slice, while the other threads
  /// look up the symbols of the next.
  KOKKOS_FORCEINLINE_FUNCTION void code_together(const Team& team, int64_t first_pack, int n_packs,
                                                 int longest, Encoder& encoder) const {
    auto* staged = team.scratch<Staged>(n_staged);
    const int first_helper = team.size() > team_packs ? team_packs : 0;
    const int last_slice = (longest - 1) / slice;
    for (int next = last_slice; next >= -1; --next) {
      for (int k = team.rank() - first_helper; next >= 0 && k >= 0 && k < n_packs * slice;
           k += team.size() - first_helper) {
        const int64_t pack = first_pack + k / slice;
        const int i = next * slice + k % slice;
        const LaneRecords some([&](int back) { return fields(pack, i - back); }, i);
        CodingStep steps[n_fields];
        DRIFTLINE_UNROLL
        for (int field = 0; field < n_fields; ++field)
          steps[field] = step_of(some, i < longest && exists(pack, i), field, rounded, intervals);
        Staged& own = staged[next % 2 * slice + k % slice];
        own.put(k / slice, some.own);
        DRIFTLINE_UNROLL
        for (int field = 0; field < n_fields; ++field) own.put(k / slice, field, steps[field]);
      }
      for (int k = slice - 1; next < last_slice && team.rank() < n_packs && k >= 0 && has_room(encoder);
           --k) {
        CodingStep steps[n_fields];
        DRIFTLINE_UNROLL
        for (int field = 0; field < n_fields; ++field)
          steps[field] = staged[(next + 1) % 2 * slice + k].step(team.rank(), field);
        code_record(encoder, rounded, [&](int field) { return steps[field]; });
      }
      team.barrier();
    }
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int64_t n_chunks = count_chunks(records.size());
    const int64_t first_pack = int64_t{team.item()} * team_packs;
    const auto n_packs = static_cast<int>(math::min(count_packs(n_chunks) - first_pack, int64_t{team_packs}));
    const bool codes = team.rank() < n_packs;
    const int64_t own = first_pack + (codes ? team.rank() : 0);
    Encoder encoder(space.part(own * lane_count * room, int64_t{lane_count} * room), room);
    const auto longest = static_cast<int>(chunk_of(records, first_pack * lane_count).size());
    if constexpr (policies::solitary_teams) {
      code_alone(own, longest, encoder);
    } else {
      code_together(team, first_pack, n_packs, longest, encoder);
    }
    if (!codes) return;
    const Ints n_words = encoder.finish();
    successive(own, n_chunks).each([&](int l, uint32_t chunk) { sizes[chunk] = lane(n_words, l); });
  }
};

/// Copies each chunk's words to their place in the output, with a team for each.
struct JoinChunks {
  ConstSpan<uint16_t> space;
  int64_t room;
  ConstSpan<uint64_t> offsets;
  Span<uint16_t> words;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const auto begin = static_cast<int64_t>(offsets[team.item()]);
    const int64_t size = static_cast<int64_t>(offsets[team.item() + 1]) - begin;
    for (int64_t i = team.rank(); i < size; i += team.size())
      words[begin + i] = space[(team.item() + 1) * room - size + i];
  }
};

/// Adds the chunks of some records to those before. Waits.
void append_chunks(const Context& context, ConstSpan<Record> records, ConstSpan<Interval> intervals,
                   Compressed& compressed) {
  const Exec& exec = context.exec;
  const int64_t n_chunks = count_chunks(records.size());
  // A chunk's size is known only once it is coded. Real data stay far below 96 bits a cluster; anything
  // else is coded a second time, with room for the worst case.
  constexpr int usual_record_words = 6;
  const int64_t n_packs = count_packs(n_chunks);
  for (const int record_words : {usual_record_words, most_record_words}) {
    const int room = coding::chunk_clusters * record_words + EncodeChunks::spare_words;
    Arena attempt(context.pool);
    const Span<uint64_t> offsets = attempt.take<uint64_t>(n_chunks + 1);
    const EncodeChunks chunks{records,
                              intervals,
                              compressed.rounded,
                              room,
                              attempt.take<uint16_t>(n_packs * lane_count * room),
                              offsets,
                              filled(exec, attempt, 1, 0U)};
    const auto n_teams =
        static_cast<int>((n_packs + EncodeChunks::team_packs - 1) / EncodeChunks::team_packs);
    launch_teams<Kernel::encode_chunks>(exec, "compression::encode_chunks", n_teams,
                                        Team::bytes<EncodeChunks::Staged>(EncodeChunks::n_staged), chunks);
    if (fetch_last(exec, chunks.overflow) != 0) continue;
    const Span<uint16_t> words = attempt.take<uint16_t>(count_total(exec, offsets));
    launch_teams<Kernel::whole_row>(exec, "compression::join_chunks", static_cast<int>(n_chunks), 0,
                                    JoinChunks{chunks.space, room, offsets, words});
    const size_t words_before = compressed.words.size();
    append_to_host(exec, words, compressed.words);
    append_to_host(exec, offsets.part(1, n_chunks), compressed.chunk_offsets);
    exec.fence();
    std::for_each(compressed.chunk_offsets.end() - n_chunks, compressed.chunk_offsets.end(),
                  [&](uint64_t& offset) { offset += words_before; });
    return;
  }
}

}  // namespace

void encode(const Context& context, int n_shares, const Shares& shares, Compressed& compressed) {
  const Exec& exec = context.exec;
  Arena scratch(context.pool);
  const Span<uint32_t> totals = filled(exec, scratch, table_size, 0U);
  for (int share = 0; share < n_shares; ++share) {
    Arena arena(context.pool);
    count_symbols(context, shares(share, arena), totals);
  }
  const ConstSpan<uint16_t> frequencies = make_frequencies(context, totals, scratch);
  compressed.version = coding::version;
  const ConstSpan<Interval> intervals = make_intervals(context, frequencies, compressed.version, scratch);
  copy_to_host(exec, frequencies, compressed.frequencies);
  compressed.words.clear();
  compressed.chunk_offsets.assign(1, 0);
  for (int share = 0; share < n_shares; ++share) {
    Arena arena(context.pool);
    append_chunks(context, shares(share, arena), intervals, compressed);
  }
}

void encode_records(const Context& context, Compressed& compressed) {
  // A record and its words take some 60 bytes at the very most, so a share fills under half the pool.
  constexpr int pool_bytes_per_record = 128;
  const auto chunks =
      static_cast<int64_t>(context.pool.limit() / pool_bytes_per_record / coding::chunk_clusters + 1);
  const int64_t length = chunks * coding::chunk_clusters;
  const auto upload_share = [&](int share, Arena& arena) {
    const Span<Record> records = arena.take<Record>(std::min(length, compressed.n_clusters - share * length));
    copy_bytes<policies::DeviceSpace, Kokkos::HostSpace>(
        context.exec, records.data(), compressed.records.data() + share * length * sizeof(Record),
        records.size() * sizeof(Record));
    return ConstSpan<Record>(records);
  };
  encode(context, static_cast<int>((compressed.n_clusters - 1) / length + 1), upload_share, compressed);
  compressed.records = HostColumn<uint8_t>();  // Unlike clearing them, this frees their memory.
}

}  // namespace driftline::compression
