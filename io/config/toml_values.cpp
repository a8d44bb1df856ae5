#include "io/config/toml_values.hpp"

#include <algorithm>
#include <set>

#include "io/config/toml_document.hpp"
#include "io/files/bytes.hpp"

namespace driftline::io {
namespace {

std::string read_toml_file(const std::string& path) {
  constexpr size_t max_toml_bytes = 1 << 20;
  const Bytes bytes = within(path, [&] { return read_file(path, 0, max_toml_bytes + 1); });
  if (bytes.size() > max_toml_bytes)
    throw Error("{}: it is over {} MB, too large for a TOML file", path, max_toml_bytes >> 20);
  return {bytes.begin(), bytes.end()};
}

/// `place(line)` says where a line came from.
template <class Place>
void each_value(const std::string& text, const Place& place, const TomlVisitor& visit) {
  std::set<std::string> keys;
  const auto one = [&](const std::string& key, const toml::node& node) {
    TomlValue value;
    if (const std::optional<double> number = node.value<double>(); number && node.is_number())
      value = *number;
    if (node.is_string()) value = node.as_string()->get();
    if (const toml::array* list = node.as_array();
        list != nullptr &&
        std::all_of(list->begin(), list->end(), [](const toml::node& n) { return n.is_number(); })) {
      std::vector<double>& numbers = value.emplace<std::vector<double>>();
      for (const toml::node& each : *list) numbers.push_back(each.value_or(0.0));
    }
    within(place(node.source().begin.line), [&] {
      if (!keys.insert(lower_case(key)).second) throw Error("{} is given twice", lower_case(key));
      visit(lower_case(key), value);
    });
  };
  try {
    for (const auto& [group, node] : parse_toml(text)) {
      if (!node.is_table()) {
        one(std::string(group.str()), node);
        continue;
      }
      for (const auto& [name, value] : *node.as_table())
        one(fmt::format("{}.{}", group.str(), name.str()), value);
    }
  } catch (const toml::parse_error& error) {
    throw Error("{}: {}", place(error.source().begin.line), error.description());
  }
}

}  // namespace

void each_toml_value_in_file(const std::string& path, const TomlVisitor& visit) {
  each_value(
      read_toml_file(path), [&](unsigned line) { return fmt::format("{}, line {}", path, line); }, visit);
}

void each_toml_value_in_text(const std::string& text, const std::string& place, const TomlVisitor& visit) {
  each_value(
      text, [&](unsigned /*line*/) { return place; }, visit);
}

}  // namespace driftline::io
