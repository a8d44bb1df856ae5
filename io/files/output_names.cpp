#include "io/files/output_names.hpp"

#include <filesystem>
#include <string_view>

#include "core/base/error.hpp"
#include "io/files/text.hpp"

namespace driftline::io {
namespace {

struct Naming {
  const char* description;
  std::string_view endings;  ///< The usual one first.
};

/// In the order of `Format`.
constexpr Naming namings[] = {{"an HDF5 file", ".h5 .hdf5 .hdf .he5"},
                              {"a CSV file", ".csv .txt"},
                              {"compressed clusters", ".dlz"},
                              {"raw pages", ".raw"},
                              {"an O2 dump folder", ".dump"},
                              {"JSON", ".json .txt"},
                              {"TOML", ".toml .txt"}};

/// Of formats that are none of those.
constexpr std::string_view foreign_endings =
    ".root .parquet .pq .feather .arrow .npy .npz .pkl .pickle .mat .rds .fits .nc .db .sqlite .tf .onnx "
    ".tsv .tab .xls .xlsx .ods .xml .yaml .yml .jsonl .html .htm .md .png .jpg .jpeg .svg .pdf "
    ".gz .bz2 .xz .zst .lz4 .zip .7z .tar .tgz";

std::string ending_of(const std::string& path) { return lower_case(std::filesystem::path(path).extension()); }

bool lists(std::string_view endings, const std::string& ending) {
  return fmt::format(" {} ", endings).find(" " + ending + " ") != std::string::npos;
}

}  // namespace

bool is_csv_name(const std::string& path) { return ending_of(path) == ".csv"; }

void check_output_name(const std::string& path, Format format) {
  if (path == "-") throw Error("an output is a file, and cannot go to standard output");
  const std::string ending = ending_of(path);
  const Naming& own = namings[static_cast<size_t>(format)];
  if (lists(own.endings, ending)) return;
  bool taken = lists(foreign_endings, ending);
  for (const Naming& other : namings) taken = taken || lists(other.endings, ending);
  if (taken) {
    throw Error("{}: this output is {}, which {} does not stand for; end its name in {}", path,
                own.description, ending, own.endings.substr(0, own.endings.find(' ')));
  }
}

}  // namespace driftline::io
