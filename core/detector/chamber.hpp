// A TPC of any shape, as a table of modules (docs/any-tpc.md). Lengths are in cm, in the user's frame.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/vector3.hpp"

namespace driftline {

/// A plane of pads, and the gas that drifts onto it.
struct Module {
  Vec origin;  ///< Of the plane's own coordinates, u and v.
  Vec u, v;
  Vec to_cathode;  ///< Against the electrons' drift.
  float drift_length;
  /// The pads cover what this rectangle shares with this ring round the origin.
  float low_u, high_u, low_v, high_v;
  float inner_radius, outer_radius;

  DRIFTLINE_ANYWHERE Vec to_local(Vec place) const {
    const Vec offset = place - origin;
    return {dot(offset, u), dot(offset, v), dot(offset, to_cathode)};
  }
  DRIFTLINE_ANYWHERE Vec to_global(Vec local) const {
    return origin + local.x * u + local.y * v + local.z * to_cathode;
  }

  /// How far a local place lies within the edges of the pad plane. It is negative outside.
  DRIFTLINE_ANYWHERE float depth_in_plane(Vec local) const {
    const float radius = ::sqrtf(local.x * local.x + local.y * local.y);
    const float in_rectangle =
        ::fminf(::fminf(local.x - low_u, high_u - local.x), ::fminf(local.y - low_v, high_v - local.y));
    return ::fminf(in_rectangle,
                   ::fminf(outer_radius - radius, inner_radius > 0 ? radius - inner_radius : INFINITY));
  }

  /// The same for a global place and the whole volume.
  DRIFTLINE_ANYWHERE float depth(Vec place) const {
    const Vec local = to_local(place);
    return ::fminf(depth_in_plane(local), ::fminf(local.z, drift_length - local.z));
  }
};

/// Pads of successive channels, side by side along u or round the module's origin. A grid, rows and rings are
/// a strip for each row, and a table of pads is a strip for each pad.
struct PadStrip {
  uint32_t first_channel, n_pads;
  uint16_t module;
  bool circular;
  float first, level;  ///< The first pad's u and v or, if it is circular, its angle and its radius.
  float width, height;

  /// In the module's plane. `pad` counts from the strip's first.
  DRIFTLINE_ANYWHERE Vec centre(float pad) const {
    if (!circular) return {first + pad * width, level, 0};
    const float angle = first + pad * width / level;
    return {level * ::cosf(angle), level * ::sinf(angle), 0};
  }
};

/// The last strip that starts at or below a channel, of n that are sorted. -1 if there is none.
DRIFTLINE_ANYWHERE int64_t strip_below(const PadStrip* strips, int64_t n, uint32_t channel) {
  int64_t above = 0;
  while (above < n) {
    const int64_t middle = above + (n - above) / 2;
    if (strips[middle].first_channel <= channel) {
      above = middle + 1;
    } else {
      n = middle;
    }
  }
  return above - 1;
}

/// A line of a file of pads, in its module's plane.
struct ListedPad {
  uint32_t channel;
  float u, v, width, height;
};

struct Electronics {
  float time_offset = 0;  ///< The bin in which a pulse peaks whose electrons did not drift.
  int time_bins = 0;      ///< A channel with this many samples is a whole waveform; 0 if none is.
  float noise = 0;        ///< ADC counts, rms.
  float threshold = 0;    ///< ADC counts above the baseline.
  int common_mode = 0;    ///< So many successive channels share a wandering baseline; 0 if none do.
};

/// Where the particles are made: a Gaussian, which a beam draws out along an axis.
struct Target {
  Vec position, size;
};

struct Species {
  float mass;  ///< GeV/c^2
  int charge;  ///< Its size, in units of e.
};

struct Chamber {
  int axis = 2;  ///< Of the drift and the field: 0 for x, 1 for y and 2 for z.
  std::vector<Module> modules;
  std::vector<PadStrip> strips;  ///< Sorted by channel. Empty while a table of pads is still to be named.
  std::vector<std::vector<ListedPad>> pad_tables;  ///< For each module that has one, in order.
  float pad_width = 0, pad_height = 0;             ///< Of a typical pad.
  Electronics electronics;
  std::optional<Target> target;
  std::optional<Vec> down;  ///< The way that cosmic rays fly.
  std::vector<Species> species;

  /// Null if no pad has that channel.
  const PadStrip* strip_of(uint32_t channel) const;

  /// Whether a hit may lie there. It allows for distortions, and for a time that is far off.
  bool may_hold(Vec place) const;
};

/// Each channel's baseline and noise, from empty events. The channels are sorted.
struct Pedestals {
  std::vector<uint32_t> channel;
  std::vector<float> baseline, noise;
};

/// From a name such as "proton", "alpha" or "16C". Throws an Error that lists the kinds of name.
Species species_named(const std::string& name);

/// What a track is tried as, unless the description says.
std::vector<Species> usual_species();

}  // namespace driftline
