// Words to records, a chunk to a thread. A field's context depends only on what has been decoded before it
// (record.hpp), so the thread chooses the same tables as the encoder did, and takes the symbols out of the
// rANS state in turn. The words may be damaged: no read leaves them, and a chunk that does not end in the
// encoder's first state sets a flag. All threads that set it store the same value.
#include "compression/steps.hpp"

namespace driftline::compression {
namespace {

struct DecodeChunks {
  ConstSpan<uint16_t> words;
  ConstSpan<uint64_t> offsets;
  ConstSpan<Interval> intervals;
  bool rounded;
  Span<Record> records;
  Span<uint32_t> damaged;

  /// One field's value: its symbol gives the leading bits, and the raw bits follow, 16 at a time.
  KOKKOS_FORCEINLINE_FUNCTION uint32_t read(Decoder& decoder, int field, const Model& m) const {
    const uint32_t symbol = decoder.get(&intervals[m.context * coding::alphabet]);
    const bool escaped = can_escape(field) && symbol == escape;
    const Magnitude lead = escaped
                               ? Magnitude{0, 32}
                               : leading_part(math::max(static_cast<int>(symbol) + m.bias, 0), m.significant);
    uint32_t value = escaped ? 0 : lead.index << lead.raw_bits;
    if (rounded && m.is_charge && !escaped) return value;
    value |= decoder.get_bits(math::min(lead.raw_bits, 16));
    return lead.raw_bits > 16 ? value | decoder.get_bits(lead.raw_bits - 16) << 16 : value;
  }

  KOKKOS_FUNCTION void operator()(int64_t index) const {
    const Span<Record> chunk = chunk_of(records, index);
    Decoder decoder(words.part(static_cast<int64_t>(offsets[index]),
                               static_cast<int64_t>(offsets[index + 1] - offsets[index])));
    Record before{};
    Record second{};
    for (int64_t i = 0; i < chunk.size(); ++i) {
      Record record{};
      DRIFTLINE_UNROLL
      for (int field = 0; field < n_fields; ++field)
        set(record, field, read(decoder, field, model(field, record, before, second)));
      chunk[i] = record;
      second = before;
      before = record;
    }
    if (!decoder.ends_well()) damaged[0] = 1;
  }
};

}  // namespace

ConstSpan<Record> decode(const Context& context, const Compressed& compressed, Span<uint32_t> damaged,
                         Arena& arena) {
  const Exec& exec = context.exec;
  Arena scratch(context.pool);
  const Span<Record> records = arena.take<Record>(compressed.n_clusters);
  launch<Kernel::code_chunks>(
      exec, "compression::decode_chunks", count_chunks(records.size()),
      DecodeChunks{upload(exec, compressed.words, scratch), upload(exec, compressed.chunk_offsets, scratch),
                   make_intervals(context, upload(exec, compressed.frequencies, scratch), scratch),
                   compressed.rounded, records, damaged});
  return records;
}

}  // namespace driftline::compression
