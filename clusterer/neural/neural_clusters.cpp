// Puts the peaks through the network, batch by batch, and makes clusters of its answers (docs/neural.md).
//
// A batch is a run of whole slabs. For each peak a classifier says whether it is no cluster, one or two, and
// regressors give their centres, widths and charges. One team reads the answers of a few tiles, a peak to a
// thread, and each writes only its own peak's slots. A scan of the numbers of clusters then closes the gaps
// and makes room for the second ones, in the order of the peaks.
#include "clusterer/neural/neural.hpp"

namespace driftline::clusterer {
namespace {

/// The number of peaks in each tile, in the order of the tiles rather than that of the output.
struct CountTilePeaks {
  DigitTiles tiles;
  int n_rows;
  ConstSpan<uint64_t> first;
  Span<uint64_t> counts;

  KOKKOS_FUNCTION void operator()(int64_t tile) const {
    const int64_t rank =
        output_rank(tiles, n_rows, static_cast<int>(tile / n_rows), static_cast<int>(tile % n_rows));
    counts[tile] = first[rank + 1] - first[rank];
  }
};

/// Counts each peak's clusters. The first replaces that of the moments, and a second goes to `seconds`.
struct ReadAnswers {
  static constexpr int team_rows = 8;  ///< It changes only the speed.
  KOKKOS_FUNCTION static int teams_in_slab(int n_rows) { return (n_rows + team_rows - 1) / team_rows; }

  PeakBatch batch;
  Samples classes, one, two;
  int n_classes;  ///< A single value is that of there being a cluster.
  bool logits, has_two, as_o2;
  float none_above, two_above;
  Span<uint32_t> counts;
  Span<Cluster> seconds;

  /// How many clusters a peak is: 0, 1 or 2. Any further classes count as 2.
  KOKKOS_FUNCTION int classify(uint32_t sample) const {
    float chance[3] = {0, 0, 0};
    if (n_classes == 1) {
      chance[1] = logits ? 1 / (1 + math::exp(-classes(sample, 0))) : classes(sample, 0);
      chance[0] = 1 - chance[1];
    } else {
      float highest = classes(sample, 0);
      for (int k = 1; k < n_classes; ++k) highest = math::max(highest, classes(sample, k));
      for (int k = 0; k < n_classes; ++k)
        chance[math::min(k, 2)] += logits ? math::exp(classes(sample, k) - highest) : classes(sample, k);
    }
    const float some = chance[1] + chance[2];
    if (none_above < 1 && chance[0] >= none_above * (chance[0] + some)) return 0;
    return has_two && chance[2] > two_above * some ? 2 : 1;
  }

  /// The moments' cluster, changed to what a regressor says. That may be anything, so all of it is clamped.
  KOKKOS_FUNCTION Cluster regressed(Cluster cluster, TileDigit peak, int64_t first_bin, int n_pads,
                                    const float* answers, int step) const {
    const Shape moments(cluster, peak, first_bin);
    const auto value = [&](int k) {
      return answers[k * step * Samples::block] + (as_o2 ? 0 : moments.values[k]);
    };
    const auto whole = [](float real, int least, int most) {
      return static_cast<int>(
          math::floor(math::clamp(real, static_cast<float>(least), static_cast<float>(most)) + 0.5F));
    };
    constexpr int reach = farthest_centre * position_scale;
    const int pad = peak.pad() * position_scale + whole(value(pad_offset) * position_scale, -reach, reach);
    const int64_t time =
        (first_bin + peak.bin()) * position_scale + whole(value(time_offset) * position_scale, -reach, reach);
    const float ratio = as_o2 ? value(charge_ratio) : math::exp(value(charge_ratio));
    cluster.pad = static_cast<uint16_t>(math::clamp(pad, 0, (n_pads - 1) * position_scale));
    cluster.time = static_cast<uint32_t>(math::max(time, int64_t{0}));
    cluster.sigma_pad = static_cast<uint8_t>(whole(value(pad_width) * width_scale, 0, UINT8_MAX));
    cluster.sigma_time = static_cast<uint8_t>(whole(value(time_width) * width_scale, 0, UINT8_MAX));
    cluster.q_tot =
        static_cast<uint16_t>(whole(ratio * static_cast<float>(peak.adc()) / adc_scale, 1, UINT16_MAX));
    cluster.q_max = math::min(cluster.q_max, cluster.q_tot);
    return cluster;
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int n_rows = batch.geometry.n_rows;
    const int slab = batch.first_slab + team.item() / teams_in_slab(n_rows);
    const int lowest = team.item() % teams_in_slab(n_rows) * team_rows;
    const Range samples = batch.samples(slab, lowest, math::min(lowest + team_rows, n_rows) - 1);
    batch.each_peak(team, slab, lowest, samples, [&](int row, int64_t index, uint32_t sample) {
      auto cluster = load_as<Cluster>(batch.all.clusters[index]);
      const TileDigit peak = batch.all.peaks[index];
      const int count = classify(sample);
      counts[index] = count;
      if (count == 0) return;
      const auto make = [&](const float& answers) {
        return regressed(cluster, peak, batch.tiles.slabs[slab].first_bin(), batch.geometry.n_pads[row],
                         &answers, count);
      };
      if (count == 2) {
        cluster.flags |= cluster_flag::split_pad | cluster_flag::split_time;
        store_as(seconds[index], make(two(sample, 1)));
      }
      store_as(batch.all.clusters[index], make(count == 2 ? two(sample, 0) : one(sample, 0)));
    });
  }
};

/// Copies each peak's clusters to where the scan puts them, and moves the tiles' starts to match.
struct PlaceAnswers {
  PeakClusters from;
  ConstSpan<Cluster> seconds;
  ConstSpan<uint32_t> offsets;
  Span<uint64_t> first;
  Span<Cluster> clusters;
  Span<uint32_t> source;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    if (i < first.size()) first[i] = offsets[static_cast<int64_t>(from.first[i])];
    if (i >= seconds.size()) return;
    for (uint32_t k = offsets[i]; k < offsets[i + 1]; ++k) {
      store_as(clusters[k], load_as<Cluster>(k == offsets[i] ? from.clusters[i] : seconds[i]));
      if (!source.empty()) source[k] = from.source[i];
    }
  }
};

/// Where each peak lies, on the host and in the order of the tiles. Waits for the copies.
std::vector<Windows::Peak> list_peaks(const Context& context, const DigitTiles& tiles,
                                      const PeakClusters& all) {
  std::vector<Slab> slabs;
  std::vector<uint32_t> sector_slabs;
  std::vector<uint64_t> first;
  std::vector<TileDigit> digits;
  copy_to_host(context.exec, tiles.slabs, slabs);
  copy_to_host(context.exec, tiles.sector_slabs, sector_slabs);
  copy_to_host(context.exec, all.first, first);
  copy_to_host(context.exec, all.peaks, digits);
  context.exec.fence();
  DigitTiles on_host;
  on_host.slabs = {slabs.data(), tiles.slabs.size()};
  on_host.sector_slabs = {sector_slabs.data(), tiles.sector_slabs.size()};
  std::vector<Windows::Peak> peaks;
  const int n_rows = context.geometry.n_rows;
  for (int tile = 0; tile < tiles.n_tiles(); ++tile) {
    const Slab slab = slabs[tile / n_rows];
    const int64_t rank = output_rank(on_host, n_rows, tile / n_rows, tile % n_rows);
    for (uint64_t i = first[rank]; i < first[rank + 1]; ++i) {
      peaks.push_back({static_cast<uint32_t>(slab.first_bin() + digits[i].bin()),
                       static_cast<uint16_t>(digits[i].pad()), static_cast<uint16_t>(digits[i].adc()),
                       static_cast<uint8_t>(slab.sector), static_cast<uint8_t>(tile % n_rows)});
    }
  }
  return peaks;
}

/// Runs of whole slabs with up to `most` peaks, unless one slab has more. Waits.
std::vector<PeakBatch> cut_batches(const Context& context, const DigitTiles& tiles, const PeakClusters& peaks,
                                   int64_t most, Arena& arena) {
  const int n_rows = context.geometry.n_rows;
  const Span<uint64_t> before_tile = arena.take<uint64_t>(tiles.n_tiles() + 1);
  launch(context.exec, "clusterer::count_tile_peaks", tiles.n_tiles(),
         CountTilePeaks{tiles, n_rows, peaks.first, before_tile});
  counts_to_offsets(context.exec, before_tile);
  std::vector<uint64_t> before;
  copy_to_host(context.exec, before_tile, before);
  context.exec.fence();

  std::vector<PeakBatch> batches;
  for (int slab = 0; slab < tiles.slabs.size(); ++slab) {
    const auto size =
        static_cast<int64_t>(before[(slab + size_t{1}) * n_rows] - before[size_t{1} * slab * n_rows]);
    if (size == 0) continue;
    if (batches.empty() || batches.back().size + size > most)
      batches.push_back({tiles, context.geometry, peaks, before_tile, slab, 0, 0});
    batches.back().n_slabs = slab + 1 - batches.back().first_slab;
    batches.back().size += size;
  }
  return batches;
}

}  // namespace

PeakClusters apply_network(const Context& context, const DigitTiles& tiles, const PeakClusters& peaks,
                           const DeviceNetwork* network, Windows* windows, Arena& arena) {
  const Exec& exec = context.exec;
  const NeuralSettings& settings = context.settings.neural;
  const int n_inputs = count_inputs(settings);
  if (windows != nullptr) *windows = {list_peaks(context, tiles, peaks), n_inputs, {}, {}};

  Arena scratch(context.pool);
  const int64_t n = peaks.clusters.size();
  const Span<uint32_t> counts = filled(exec, scratch, n + 1, 1U);
  const Span<Cluster> seconds = scratch.take<Cluster>(n);
  const Precision precision = windows != nullptr ? Precision::single : network->quickest_precision();
  // A batch should stay in a host's caches, and fill a GPU. It must leave most of the pool to the frame.
  constexpr int pool_parts = 8;
  const size_t bytes =
      std::min(policies::batch_bytes_per_team * exec.width(), context.pool.limit() / pool_parts);
  const auto most = static_cast<int64_t>(bytes / sizeof(float) /
                                         (network != nullptr ? network->footprint(precision) : n_inputs));
  if (windows != nullptr && network != nullptr)
    windows->outputs.resize(network->description().outputs.size());

  for (const PeakBatch& batch : cut_batches(context, tiles, peaks, most, scratch)) {
    Arena working(context.pool);
    const Samples inputs = gather_windows(context, batch, precision, working);
    if (windows != nullptr) append_samples(exec, inputs, batch.size, n_inputs, windows->inputs);
    if (network == nullptr) continue;
    const Network& described = network->description();
    const std::vector<Samples> answers = network->evaluate(exec, inputs, batch.size, precision, working);
    for (size_t k = 0; windows != nullptr && k < answers.size(); ++k)
      append_samples(exec, answers[k], batch.size, described.layers[described.outputs[k]].n_out,
                     windows->outputs[k]);
    const DenseLayer& classifier = described.layers[described.outputs[0]];
    launch_teams<Kernel::gather_windows>(
        exec, "clusterer::read_answers", batch.n_slabs * ReadAnswers::teams_in_slab(context.geometry.n_rows),
        0,
        ReadAnswers{
            batch, answers[0], answers[1], answers.back(), classifier.n_out,
            classifier.activation != Activation::sigmoid && classifier.activation != Activation::softmax,
            answers.size() > 2, settings.layout == WindowLayout::o2, settings.none_above, settings.two_above,
            counts, seconds});
  }

  const int64_t n_clusters = count_total(exec, counts);
  const PlaceAnswers place{peaks,
                           seconds,
                           counts,
                           arena.take<uint64_t>(peaks.first.size()),
                           arena.take<Cluster>(n_clusters),
                           arena.take<uint32_t>(peaks.source.empty() ? 0 : n_clusters)};
  launch(exec, "clusterer::place_answers", std::max(n, place.first.size()), place);
  return {place.first, place.clusters, place.source, {}};
}

}  // namespace driftline::clusterer
