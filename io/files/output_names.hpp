// The ending of a file's name is a promise about its format.
#pragma once

#include <string>

namespace driftline::io {

enum class Format { hdf5, csv, dlz, pages, dump, json, toml };

/// Whether an output's name asks for a list of tracks.
bool is_csv_name(const std::string& path);

/// Throws an Error if the name's ending stands for another format. One that stands for none, such as .dat, is
/// taken.
void check_output_name(const std::string& path, Format format);

}  // namespace driftline::io
