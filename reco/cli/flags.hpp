// The code below the command line names an option as the library does, in backticks.
#pragma once

#include <algorithm>
#include <string>

namespace driftline {

/// The message with flags for those names: "give `pad_map`" becomes "give --pad-map".
inline std::string with_flags(std::string message) {
  for (const std::string name :
       {"bz",         "calibration", "columns", "detector", "drop_strays", "force",     "frames",
        "max_memory", "model",       "noise",   "pad_map",  "pedestals",   "positions", "readout",
        "residuals",  "resume",      "set",     "tree",     "tube_map",    "where"}) {
    std::string flag = "--" + name;
    std::replace(flag.begin(), flag.end(), '_', '-');
    const std::string quoted = '`' + name + '`';
    for (size_t at = 0; (at = message.find(quoted, at)) != std::string::npos;)
      message.replace(at, quoted.size(), flag);
  }
  return message;
}

}  // namespace driftline
