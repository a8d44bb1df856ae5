// How calibration and monitoring see into a reconstruction, while its tables are still on the device.
#pragma once

#include "core/track/track.hpp"

namespace driftline {

/// A hit of a track, beside what all the track's other hits say of it.
struct TrackPoint {
  uint32_t track;
  HitIndex hit;  ///< `no_hit` if the fit could not reach it. The rest then means nothing.
  int16_t sector, row;
  float residual_y, residual_z;  ///< The hit less the track, in the sector's frame.
  float hit_var_y, hit_var_z, track_var_y, track_var_z;
  float sin_phi, tan_lambda;
  float drift;  ///< How far its electrons have drifted.
  float path;   ///< The length of track whose charge the row has collected.
};

/// The tracks of a table, traced through their hits once more.
struct TracedTracks {
  ConstSpan<WorkingTrack> tracks;  ///< One for each row. One that could not be fitted has no hits.
  ConstSpan<TrackPoint> points;    ///< One for each entry of `cluster_index`.
};

struct SeenTracks {
  Clusters clusters;
  Hits hits;
  TrackColumns table;
  Collisions collisions;
  TracedTracks traced;
};

class Observer {
 public:
  Observer() = default;
  virtual ~Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;

  /// Digits are shown in a run that finds no tracks, and otherwise tracks. Neither outlives the call.
  virtual void see(const Context& context, const Digits& digits) = 0;
  virtual void see(const Context& context, const SeenTracks& seen) = 0;

  /// How many seeds or tracks have come as far as a step.
  virtual void count(const char* step, int64_t n) = 0;
};

inline void tally(const Context& context, const char* step, int64_t n) {
  if (context.observer != nullptr) context.observer->count(step, n);
}

}  // namespace driftline
