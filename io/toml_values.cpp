#include "io/toml_values.hpp"

#include <toml++/toml.h>

#include <algorithm>

namespace driftline::io {
namespace {

/// `place(line)` says where a line came from.
template <class Parse, class Place>
void each_value(const Parse& parse, const Place& place, const TomlVisitor& visit) {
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
    within(place(node.source().begin.line), [&] { visit(lower_case(key), value); });
  };
  try {
    for (const auto& [group, node] : parse()) {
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
  each_value([&] { return toml::table(toml::parse_file(path)); },
             [&](unsigned line) { return line > 0 ? fmt::format("{}, line {}", path, line) : path; }, visit);
}

void each_toml_value_in_text(const std::string& text, const std::string& place, const TomlVisitor& visit) {
  each_value([&] { return toml::table(toml::parse(text)); }, [&](unsigned /*line*/) { return place; }, visit);
}

}  // namespace driftline::io
