#pragma once

#include <string>

#include "core/detector/detector.hpp"
#include "io/config/detector_file.hpp"

namespace driftline::testing {

/// A made-up wiring of the channels to the pads, as the lines of a pad map file.
inline std::string pad_map_text() {
  const Detector detector = io::find_detector("alice-run3");
  std::string text = "fec,sampa,channel,row,pad\n";
  int i = 0;
  for (int row = 0; row < detector.n_rows(); ++row) {
    for (int pad = 0; pad < detector.rows[row].n_pads; ++pad, ++i) {
      for (const int field : {i / 160, i / 32 % 5, i % 32, row, pad}) text += std::to_string(field) + ',';
      text.back() = '\n';
    }
  }
  return text;
}

}  // namespace driftline::testing
