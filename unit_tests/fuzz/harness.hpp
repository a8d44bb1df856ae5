// What the fuzz targets share. An Error is a right answer to bad input; anything else is a finding.
#pragma once

#include <cstdlib>

#include "core/input/validate.hpp"
#include "io/alice/pages.hpp"
#include "io/config/detector_file.hpp"
#include "reco/graph/graph.hpp"

namespace driftline::fuzz {

/// Lives to the end of the process, as libFuzzer gives no place to stop Kokkos.
struct Machine {
  policies::Runtime runtime;
  Detector detector = io::find_detector(io::page_detector);
  Graph graph{detector, {}};
  PadMap pad_map;

  Machine() {
    for (const readout::Region& region : readout::regions) {
      for (int row = region.first_row; row < region.first_row + region.n_rows; ++row) {
        for (int pad = 0; pad < detector.rows[row].n_pads; ++pad)
          pad_map.push_back({static_cast<uint8_t>(row), static_cast<uint8_t>(pad)});
      }
      pad_map.insert(pad_map.end(), size_t{readout::link_channels} * (readout::most_links - region.n_links),
                     PadAddress{});
    }
  }
};

inline Machine& machine() {
  static Machine& instance = *new Machine;
  return instance;
}

/// Decodes what `read` gives. Whatever comes out must be valid.
template <class Read>
int check(const Read& read) {
  // Very long frames are slow, and take no other path.
  constexpr int64_t most_time_bins = 20000;
  Machine& m = machine();
  Frame output;
  try {
    Frame input = read();
    validate(input, m.detector);
    if (!input.pages && !input.compressed) return 0;
    if (input.pages && input.info.n_time_bins > most_time_bins) return 0;
    if (input.pages) input.pages->pad_map = m.pad_map;
    m.graph.run(input, {input.compressed.has_value(), false, input.pages.has_value()}, output);
  } catch (const Error&) {
    return 0;
  }
  validate(output, m.detector);
  return 0;
}

}  // namespace driftline::fuzz
