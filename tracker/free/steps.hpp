// The steps of the free finder, and the tables between them.
#pragma once

#include "core/parallel/list_each.hpp"
#include "tracker/free.hpp"
#include "tracker/free/cloud.hpp"
#include "tracker/free/filter.hpp"
#include "tracker/free/ranges.hpp"

namespace driftline::tracker::free {

/// A faint track lights fewer pads, and so is narrower than the usual one.
inline constexpr float narrowest_widening = 0.5F;
/// The rms change of a track's turn in a step, as a fraction: that of a proton 10 steps from rest.
inline constexpr float turn_change = 0.03F;
/// A spiral near its end changes faster. Its variance gains this factor for each radian of a step.
inline constexpr float turn_change_per_radian = 10;
/// A piece that passes for a line may still turn by this many radians.
inline constexpr float seen_angle = 0.5F;
/// A vertex within this chi2 of the target is taken to lie in it.
inline constexpr float target_window = 100;
/// Radians. A fit starts with this error, which only steadies its first steps.
inline constexpr float start_tilt_error = 0.3F;

/// The lengths by which an event is judged, in cm. Every cut of the finder is a multiple of one of them.
struct Scales {
  float width_across, width_along;  ///< The rms spread of a track's hits across the drift, and along it.
  /// Those hold after a typical drift. Their squares gain these for each cm more, towards the nearer of two
  /// planes.
  float diffusion_across, diffusion_along, typical_drift, pad_planes[2];
  float step;  ///< The length of a slice of track.
  float max_gap;
  float seed_radius;    ///< The smallest.
  float most_widening;  ///< A track's own variance lies within this factor of the usual one.
  float wander;         ///< The variance of the tilts that any track gains in a cm.
  float
      bend_wander;  ///< The rms tilt that a track gains in a step, as a fraction of the angle that it turns.
  bool has_field;
  bool is_described;
  bool is_one_line;  ///< The event as a whole is thinner than its parts.
  /// Where each hit is a pad that is wider than the cloud of charge: the pads' size, and the variance of that
  /// cloud after a typical drift. Otherwise 0.
  float coarse_pad = 0, cloud_variance = 0;

  KOKKOS_FORCEINLINE_FUNCTION float beyond_typical_drift(float z) const {
    return math::min(math::fabs(z - pad_planes[0]), math::fabs(z - pad_planes[1])) - typical_drift;
  }

  /// Of hits round a track.
  KOKKOS_FORCEINLINE_FUNCTION Pair variances(const Helix& track) const {
    const Vec& direction = track.direction;
    const float more = beyond_typical_drift(track.place.z);
    const float across = width_across * width_across + diffusion_across * more;
    const float along = width_along * width_along + diffusion_along * more;
    return {across, along + (across - along) * direction.z * direction.z};
  }
  KOKKOS_FORCEINLINE_FUNCTION Pair variances(const Helix& track, Pair widening) const {
    const Pair usual = variances(track);
    return {usual.level * widening.level, usual.steep * widening.steep};
  }
  KOKKOS_FORCEINLINE_FUNCTION float limited(float widening) const {
    return math::clamp(widening, narrowest_widening, most_widening);
  }

  /// For a particle of which nothing is known. One that turns quickly is slow, so it scatters and slows down
  /// more.
  KOKKOS_FORCEINLINE_FUNCTION Noise noise(float turn) const {
    return {wander + math::square(bend_wander * turn) * step,
            math::square(turn_change * turn) * (1 / step + turn_change_per_radian * math::fabs(turn))};
  }

  /// The rms of the turn of a track that has just been seen over that length.
  KOKKOS_FORCEINLINE_FUNCTION float turn_error(float length) const {
    return has_field ? seen_angle / length : 0;
  }
};

/// The road of a track over one step: a slab across it, and an ellipse within that.
struct Road {
  Helix centre;
  Across across;
  Pair weight;  ///< The inverse variances of the hits.

  KOKKOS_FORCEINLINE_FUNCTION Road(const Helix& helix, const Across& axes, Pair variance)
      : centre(helix), across(axes), weight{1 / variance.level, 1 / variance.steep} {}

  struct Offset {
    float along, level, steep;
  };

  /// From the helix, which curves away from its tangent within the level direction.
  KOKKOS_FORCEINLINE_FUNCTION Offset offset_of(Vec point) const {
    const Vec off = point - centre.place;
    const float along = dot(off, centre.direction);
    return {along, dot(off, across.level) - 0.5F * centre.turn * across.steep.z * along * along,
            dot(off, across.steep)};
  }
  KOKKOS_FORCEINLINE_FUNCTION float chi2(const Offset& off) const {
    return off.level * off.level * weight.level + off.steep * off.steep * weight.steep;
  }

  KOKKOS_FORCEINLINE_FUNCTION Box box(float half_length, float max_chi2) const {
    const float level = max_chi2 / weight.level;
    const float steep = max_chi2 / weight.steep;
    const auto half = [&](float t, float l, float s) {
      return math::fabs(t) * half_length + math::sqrt(l * l * level + s * s * steep);
    };
    const Vec& t = centre.direction;
    return Box::round(centre.place,
                      {half(t.x, across.level.x, across.steep.x), half(t.y, across.level.y, across.steep.y),
                       half(t.z, 0, across.steep.z)});
  }
};

/// One end of a track, heading out of it, with rms errors.
struct End {
  Helix helix;
  Pair shift, tilt;
  float turn;
  float hidden;  ///< How far the track may go on among the hits of others.

  End() = default;
  KOKKOS_FUNCTION explicit End(const Filter& filter)
      : helix(filter.helix), turn(math::sqrt(filter.turn_variance())), hidden(0) {
    const Across across(helix.direction);
    const auto root = [](Pair variance) {
      return Pair{math::sqrt(variance.level), math::sqrt(variance.steep)};
    };
    shift = root(filter.variances(across));
    tilt = root(filter.variances(across, Filter::tilt_u));
  }

  /// Beyond an end the three errors push the same way, so they add linearly.
  KOKKOS_FUNCTION Pair variances_at(float path) const {
    const float ahead = math::max(path, 0.0F);
    const float flat = math::sqrt(math::max(1 - helix.direction.z * helix.direction.z, 0.0F));
    return {math::square(shift.level + ahead * (tilt.level + 0.5F * ahead * turn * flat)),
            math::square(shift.steep + ahead * tilt.steep)};
  }
};

inline constexpr int no_vertex = -1;
/// In an event. It keeps the work linear in the tracks.
inline constexpr int most_vertices = 16;

/// A track in the making. Its curve is a list of knots: helices that touch it, about a step apart.
struct Path {
  uint32_t event;
  uint32_t first_knot, n_knots;
  uint32_t first_slice, n_slices;
  uint32_t n_hits;
  float mean_charge;  ///< Of a hit.
  Pair widening;      ///< The variances of its hits, over the usual ones.
  End ends[2];        ///< At the first knot, and at the last.
  float length;
  float slows;     ///< The log-likelihood, by its charge and its curvature, that it flies in the order of its
                   ///< knots.
  bool backwards;  ///< It is taken to fly against that order.
  int vertex;      ///< A number within its event.
  Vec vertex_place;
};

struct Paths {
  ConstSpan<uint64_t> event_offsets;
  Span<Path> paths;
  Span<Helix> knots;
};

/// The paths are the arena's, so they may be changed.
inline Paths as_paths(const Lists<Path>& lists, Span<Helix> knots) {
  return {lists.offsets, {const_cast<Path*>(lists.values.data()), lists.values.size()}, knots};
}

/// Those that have knots, of each event's range of slots. Waits.
Paths pack_paths(const Exec& exec, ConstSpan<Range> used, ConstSpan<Path> slots, Span<Helix> knots,
                 Arena& arena);

/// The hits of a track within one step. One may be empty.
struct Slice {
  Helix station;  ///< Where the track was expected.
  uint32_t path;
  uint32_t n_hits;
  Vec centroid;
  float charge;
  float contested;  ///< The share of its hits that another track would take too.
  float shadowed;   ///< The same for a much larger track.
  Pair spread;      ///< The sums of the hits' squared distances from the centroid, over the usual variances.
  Pair variance;    ///< Of the centroid.
};

struct Slices {
  Span<Slice> slices;
  Groups hits;                 ///< Of each slice, in order along the track.
  ConstSpan<uint8_t> settled;  ///< For each hit, whether it fits some track well.

  KOKKOS_FUNCTION Span<Slice> of(const Path& path) const {
    return slices.part(path.first_slice, path.n_slices);
  }
};

/// What the steps share.
struct Batch {
  Cloud cloud;
  ConstSpan<Scales> scales;  ///< Of each event.
  bool has_charge;
};

/// From the description or, without one, from each event's points.
ConstSpan<Scales> find_scales(const Context& context, const Chamber& chamber, const Cloud& cloud,
                              Arena& arena);

/// Seeds and follows tracks, and joins their pieces. Waits.
Paths follow_tracks(const Context& context, const Batch& batch, Arena& arena);

/// Gives each hit to the track that suits it best. The slices run in the direction of flight. Waits.
Slices share_out_hits(const Context& context, const Batch& batch, const Paths& paths, Arena& arena);

/// Fits each track to its slices, whatever the particle, and makes new knots. Drops those with too few hits,
/// and splits those with a kink. Waits.
Paths smooth_paths(const Context& context, const Batch& batch, const Slices& slices, const Paths& paths,
                   Arena& arena);

/// Splits the tracks that run through a vertex, and adds the short ones that its other tracks have hidden.
/// Waits.
Paths add_prongs(const Context& context, const Batch& batch, const Slices& slices, const Paths& paths,
                 Arena& arena);

/// Finds where tracks meet, and decides which way each flies.
void find_vertices(const Context& context, const Chamber& chamber, const Batch& batch, const Paths& paths);

/// A track's final state, at its first slice.
struct Fitted {
  Filter filter;  ///< It heads out of the track, against the flight.
  float chi2;
  float cost;  ///< Minus twice the log-likelihood.
  int n_slices;
  float range;  ///< What the particle has left there.
  bool stops;
};

/// Each track is fitted as each species. Without a description there is one fit, and no species.
struct Fits {
  ConstSpan<RangeTable> species;
  Span<Fitted> fitted;

  KOKKOS_FUNCTION int64_t per_track() const { return math::max(species.size(), int64_t{1}); }

  /// Of two that are as likely, the first.
  KOKKOS_FUNCTION int64_t likeliest(int64_t path) const {
    int64_t best = 0;
    for (int64_t k = 1; k < per_track(); ++k) {
      if (fitted[path * per_track() + k].cost < fitted[path * per_track() + best].cost) best = k;
    }
    return best;
  }
  KOKKOS_FUNCTION const Fitted& best(int64_t path) const {
    return fitted[path * per_track() + likeliest(path)];
  }
};

/// Fits with scattering and energy loss, and then fits the vertices again. Waits.
Fits fit_tracks(const Context& context, const ChamberView& chamber, const Batch& batch, const Slices& slices,
                const Paths& paths, Arena& arena);

/// Waits.
FreeOutput write_tracks(const Context& context, const ChamberView& chamber, const Batch& batch,
                        const Slices& slices, const Paths& paths, const Fits& fits, Arena& arena);

/// How far a place lies inside the gas. Infinite without a description.
KOKKOS_INLINE_FUNCTION float depth_in_gas(ConstSpan<Module> modules, int axis, Vec place) {
  float depth = modules.empty() ? INFINITY : -INFINITY;
  for (int64_t m = 0; m < modules.size(); ++m)
    depth = math::max(depth, modules[m].depth(z_to_axis(place, axis)));
  return depth;
}

}  // namespace driftline::tracker::free
