// The occupancy map, the steps of one round of pattern recognition, and the selection after the last round.
#pragma once

#include "core/track/track.hpp"

namespace driftline::tracker {

/// `Hits::occupancy`, for hits that have all else.
ConstSpan<uint8_t> map_occupancy(const Context& context, const Hits& hits, Arena& arena);

/// The rows in which a round looks for seeds: first_row, first_row + stride, and so on, in some sectors.
struct Band {
  int first_row, stride, n_rows;
  int first_sector, n_sectors;
  /// The last one: where few hits lie around, it takes steeper links and shorter chains.
  bool gleans = false;

  KOKKOS_FUNCTION int row(int index) const { return first_row + index * stride; }
  int n_sector_rows() const { return n_sectors * n_rows; }
};

/// Which row of which sector an item is.
struct BandRow {
  int sector, index, row;
  KOKKOS_FUNCTION BandRow(const Band& band, int item)
      : sector(band.first_sector + item / band.n_rows), index(item % band.n_rows), row(band.row(index)) {}
};

/// Each hit's neighbours, or `no_hit`. A round writes and reads only the entries of its band's hits.
struct Links {
  Span<HitIndex> inward, outward;
  Span<HitIndex> mutual;  ///< The outward one, if that returns the link.

  Links(int64_t n_hits, Arena& arena)
      : inward(arena.take<HitIndex>(n_hits)),
        outward(arena.take<HitIndex>(n_hits)),
        mutual(arena.take<HitIndex>(n_hits)) {}
};

/// Links each unclaimed hit of the band to the pair of neighbours that lines up best with it. `claimed` may
/// be read `Hits::spare` past its end.
void link_hits(const Context& context, const Hits& hits, ConstSpan<uint8_t> claimed, Band band,
               const Links& links);

/// The start of a chain of linked hits. The row is that of the first.
struct Seed {
  HitIndex first, second, third;
  int16_t sector, row;
};

struct Seeds {
  ConstSpan<Seed> seeds;        ///< In the order of their hits.
  ConstSpan<HitIndex> outward;  ///< For a hit of a chain, the next one, `stride` rows on; or `no_hit`.
  int stride;
};

/// Links the hits, keeps the links that are returned, and lists the chains that are long enough. Waits for
/// the device, to count them.
Seeds find_seeds(const Context& context, const Hits& hits, ConstSpan<uint8_t> claimed, Band band,
                 const Links& links, Arena& arena);

/// Follows each seed both ways with a Kalman filter, across sector edges. Returns the tracklets that are
/// good enough, in the order of their seeds, and marks their hits as claimed. Waits for the device, to count
/// them.
ConstSpan<Tracklet> follow_seeds(const Context& context, const Hits& hits, const Seeds& seeds,
                                 Span<uint8_t> claimed, Arena& arena);

/// Carries the tracklets that turn back at their outer end round the turn, and follows those that come upon
/// unclaimed hits. Otherwise as `follow_seeds`.
ConstSpan<Tracklet> follow_turns(const Context& context, const Hits& hits, ConstSpan<Tracklet> tracklets,
                                 Span<uint8_t> claimed, Arena& arena);

/// Gives each hit to the best tracklet that has it, and cuts each tracklet down to the stretch that it
/// mostly owns. The result shares the tracklets' paths. Waits for the device, to count what is left.
ConstSpan<Tracklet> select_tracklets(const Context& context, int64_t n_hits, ConstSpan<Tracklet> tracklets,
                                     Arena& arena);

}  // namespace driftline::tracker
