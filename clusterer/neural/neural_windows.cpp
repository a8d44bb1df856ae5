// The network's input: the window of rows, pads and time bins round each peak, scaled by the peak's height,
// and a few further values such as its moments and its place (docs/neural.md).
//
// A window spans several tiles, and a team can hold one. So the work is shared out by the row that is read: a
// team makes a dense map of its tile, and copies from it into the windows of the peaks in nearby rows. Each
// row of a window is written by one thread only.
#include "clusterer/neural/neural.hpp"

namespace driftline::clusterer {
namespace {

/// The value of a cell where there is no pad.
constexpr float no_pad = -1;

/// A team lays out one tile, and fills in that row of the windows of all the peaks that see it. There are
/// teams for the rows beyond either end too.
template <Precision P>
struct GatherWindows {
  PeakBatch batch;
  int n_rows, n_pads, n_bins;  ///< Of a window.
  bool as_o2;
  Samples windows;

  KOKKOS_FUNCTION int teams_in_slab() const { return batch.geometry.n_rows + n_rows - 1; }

  /// Driftline's cells are the root of the charge over the peak's, which keeps a faint neighbour in sight.
  KOKKOS_FUNCTION float level(int adc) const {
    return as_o2 ? static_cast<float>(adc) : math::sqrt(static_cast<float>(adc));
  }

  /// The pad of a row that lies opposite one of another. It is far off if the window does not reach there.
  KOKKOS_FUNCTION int opposite_pad(int pad, int from, int to) const {
    constexpr int nowhere = -100;  // Further from pad 0 than any window reaches.
    // Pads count as of one size if the ratio of their widths lies between these.
    constexpr float least_ratio = 0.8F;
    constexpr float most_ratio = 1.25F;
    const Geometry& geometry = batch.geometry;
    if (to < 0 || to >= geometry.n_rows) return nowhere;
    const float wider = geometry.rows[to].pad_width / geometry.rows[from].pad_width;
    // O2 shifts by whole pads, and stops at the one gap where their size changes.
    if (as_o2)
      return wider > least_ratio && wider < most_ratio
                 ? pad + (geometry.n_pads[to] - geometry.n_pads[from]) / 2
                 : nowhere;
    const float off_middle = static_cast<float>(2 * pad + 1 - geometry.n_pads[from]) / wider;
    return static_cast<int>(math::floor(0.5F * (off_middle * geometry.rows[to].x / geometry.rows[from].x +
                                                static_cast<float>(geometry.n_pads[to]))));
  }

  /// Writes the inputs that follow a peak's window.
  KOKKOS_FUNCTION void add_extras(int slab, int row, int64_t index, uint32_t sample) const {
    const Geometry& geometry = batch.geometry;
    const TileDigit peak = batch.all.peaks[index];
    float extras[n_extras + 1]{};
    const auto write = [&](int n) {
      const int first = n_rows * n_pads * n_bins;
      int k = 0;
      // In half precision, a 0 fills up the last place.
      write_values<P>(windows, sample, first, n + (P == Precision::half ? (first + n) % 2 : 0),
                      [&] { return extras[k++]; });
    };
    const float along = static_cast<float>(row) / static_cast<float>(geometry.n_rows);
    const float across = static_cast<float>(peak.pad()) / static_cast<float>(geometry.n_pads[row]);
    if (as_o2) {
      extras[0] =
          static_cast<float>(batch.tiles.slabs[slab].sector) / static_cast<float>(geometry.n_sectors());
      extras[1] = along;
      extras[2] = across;
      return write(3);
    }
    const auto cluster = load_as<Cluster>(batch.all.clusters[index]);
    const Shape shape(cluster, peak, batch.tiles.slabs[slab].first_bin());
    for (int k = 0; k < n_regressed; ++k) extras[k] = shape.values[k];
    extras[split_in_pad] = (cluster.flags & cluster_flag::split_pad) != 0 ? 1 : 0;
    extras[split_in_time] = (cluster.flags & cluster_flag::split_time) != 0 ? 1 : 0;
    // ADC counts. It centres this input near 0; trained networks depend on it.
    constexpr int usual_peak = 20;
    extras[peak_height] = math::log(static_cast<float>(math::max(peak.adc(), 1)) / (usual_peak * adc_scale));
    extras[row_place] = 2 * along - 1;
    extras[pad_place] = 2 * across - 1;
    write(n_extras);
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const Geometry& geometry = batch.geometry;
    const int slab = batch.first_slab + team.item() / teams_in_slab();
    const int row = team.item() % teams_in_slab() - n_rows / 2;
    const int lowest = math::max(row - n_rows / 2, 0);
    const int highest = math::min(row + n_rows / 2, geometry.n_rows - 1);
    const int64_t first_tile = int64_t{slab} * geometry.n_rows;
    const Range samples = batch.samples(slab, lowest, highest);
    if (samples.begin == samples.end) return;

    const int row_pads = row >= 0 && row < geometry.n_rows ? geometry.n_pads[row] : 0;
    const TeamDigits digits(team, row_pads > 0 ? batch.tiles.tile(first_tile + row) : Span<TileDigit>());
    const TileMap<uint16_t> map(team, row_pads);
    map.clear(team);
    team.barrier();
    digits.each([&](int, DigitLanes some, Mask) { map.set(some, some.adc()); });
    team.barrier();

    batch.each_peak(team, slab, lowest, samples, [&](int peak_row, int64_t index, uint32_t sample) {
      const TileDigit peak = batch.all.peaks[index];
      const float scale = 1 / math::max(level(peak.adc()), 1.0F);
      int pad = opposite_pad(peak.pad(), peak_row, row) - n_pads / 2;
      int bin = 0;
      const uint16_t* const earliest = map.at(peak.bin() - n_bins / 2, 0);
      write_values<P>(windows, sample, (row - peak_row + n_rows / 2) * n_pads * n_bins, n_pads * n_bins, [&] {
        const bool real = static_cast<uint32_t>(pad) < static_cast<uint32_t>(row_pads);
        const float value = scale * level(earliest[bin * map.stride() + (real ? pad : 0)]);
        const bool is_last = ++bin == n_bins;
        bin = is_last ? 0 : bin;
        pad += is_last ? 1 : 0;
        return real ? value : no_pad;
      });
      if (peak_row == row) add_extras(slab, row, index, sample);
    });
  }
};

template <Precision P>
void fill_windows(const Context& context, const PeakBatch& batch, const Samples& windows) {
  const NeuralSettings& settings = context.settings.neural;
  const auto size = [&](int axis) { return static_cast<int>(settings.window.values[axis]); };
  const GatherWindows<P> gather{batch,  size(0), size(1), size(2), settings.layout == WindowLayout::o2,
                                windows};
  launch_teams<Kernel::gather_windows>(context.exec, "clusterer::gather_windows",
                                       batch.n_slabs * gather.teams_in_slab(),
                                       TileMap<uint16_t>::bytes(batch.geometry.max_pads), gather);
}

}  // namespace

Samples gather_windows(const Context& context, const PeakBatch& batch, Precision precision, Arena& arena) {
  const int n_inputs = count_inputs(context.settings.neural);
  const Samples windows =
      take_samples(arena, batch.size, precision == Precision::half ? (n_inputs + 1) / 2 : n_inputs);
  const int64_t block = int64_t{Samples::block} * windows.width;
  launch(context.exec, "clusterer::clear_last_block", block,
         detail::Fill<float>{windows.values.part(windows.values.size() - block, block), 0});
  if (precision == Precision::single) {
    fill_windows<Precision::single>(context, batch, windows);
  } else if constexpr (policies::has_matrix_units) {
    fill_windows<Precision::half>(context, batch, windows);
  }
  return windows;
}

}  // namespace driftline::clusterer
