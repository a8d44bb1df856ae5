#include "io/config/toml_table.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>
#include "io/config/toml_document.hpp"
#include "io/files/text.hpp"

namespace driftline::io {

struct TomlTable::Node {
  std::shared_ptr<const toml::table> document;
  const toml::table* table;  ///< Null if the document lacks it.
  std::string place, prefix;

  const toml::node* find(const std::string& key) const {
    if (table == nullptr) return nullptr;
    for (const auto& [name, value] : *table) {
      if (lower_case(std::string(name.str())) == key) return &value;
    }
    return nullptr;
  }

  std::shared_ptr<const Node> child(const toml::table* inner, const std::string& key) const {
    return std::make_shared<Node>(Node{document, inner, place, prefix + key + "."});
  }
};

TomlTable::TomlTable(const std::string& text, const std::string& place) {
  try {
    const auto document = std::make_shared<const toml::table>(parse_toml(text));
    node_ = std::make_shared<Node>(Node{document, document.get(), place, ""});
  } catch (const toml::parse_error& error) {
    throw Error("{}, line {}: {}", place, error.source().begin.line, error.description());
  }
}

Error TomlTable::fault(const std::string& key, const std::string& what) const {
  const toml::node* at = has(key) ? node_->find(key) : node_->prefix.empty() ? nullptr : node_->table;
  return Error("{}{}: {}{} {}", node_->place,
               at == nullptr ? "" : fmt::format(", line {}", at->source().begin.line), node_->prefix, key,
               what);
}

void TomlTable::allow(const std::vector<std::string>& keys) const {
  if (node_->table == nullptr) return;
  for (const auto& [name, value] : *node_->table) {
    const std::string key = lower_case(std::string(name.str()));
    if (std::find(keys.begin(), keys.end(), key) == keys.end())
      throw fault(key, fmt::format("is not known; the keys here are {}", fmt::join(keys, ", ")));
    if (node_->find(key) != &value) throw fault(key, "is given twice");
  }
}

bool TomlTable::has(const std::string& key) const { return node_->find(key) != nullptr; }

std::vector<double> TomlTable::numbers(const std::string& key, Limits limits) const {
  std::vector<double> values;
  const auto add = [&](const toml::node& node) {
    if (!node.is_number()) throw fault(key, "must be a number");
    const double value = node.value<double>().value_or(INFINITY);
    if (!(value >= limits.least && value <= limits.most) || (limits.whole && value != std::floor(value))) {
      throw fault(key, fmt::format("must be {}from {:g} to {:g}, not {:g}",
                                   limits.whole ? "a whole number " : "", limits.least, limits.most, value));
    }
    values.push_back(value);
  };
  const toml::node* node = node_->find(key);
  if (node == nullptr) return values;
  if (!node->is_array()) {
    add(*node);
    return values;
  }
  for (const toml::node& each : *node->as_array()) add(each);
  if (values.empty()) throw fault(key, "is an empty list");
  return values;
}

std::vector<double> TomlTable::numbers(const std::string& key, Limits limits, size_t count) const {
  std::vector<double> values = numbers(key, limits);
  if (values.size() != count)
    throw fault(key, values.empty() ? "is missing" : fmt::format("must be a list of {} numbers", count));
  return values;
}

double TomlTable::number(const std::string& key, Limits limits, std::optional<double> fallback) const {
  const std::vector<double> values = numbers(key, limits);
  if (values.size() > 1) throw fault(key, "must be one number");
  if (values.size() == 1) return values.front();
  if (!fallback) throw fault(key, "is missing");
  return *fallback;
}

std::string TomlTable::text(const std::string& key) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) throw fault(key, "is missing");
  if (!node->is_string()) throw fault(key, "must be text, in quotes");
  return node->as_string()->get();
}

bool TomlTable::has_text(const std::string& key) const { return has(key) && node_->find(key)->is_string(); }

std::vector<std::string> TomlTable::texts(const std::string& key) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) return {};
  if (!node->is_array()) return {text(key)};
  if (!node->as_array()->is_homogeneous(toml::node_type::string))
    throw fault(key, "must be a list of texts, in quotes");
  std::vector<std::string> all;
  for (const toml::node& each : *node->as_array()) all.push_back(each.as_string()->get());
  return all;
}

bool TomlTable::is(const std::string& key, const std::string& yes, const std::string& no,
                   bool fallback) const {
  if (!has(key)) return fallback;
  const std::string value = lower_case(text(key));
  if (value != yes && value != no) throw fault(key, fmt::format(R"(must be "{}" or "{}")", no, yes));
  return value == yes;
}

TomlTable TomlTable::table(const std::string& key) const {
  const toml::node* node = node_->find(key);
  if (node != nullptr && !node->is_table()) throw fault(key, fmt::format("must be a table, [{}]", key));
  return TomlTable(node_->child(node == nullptr ? nullptr : node->as_table(), key));
}

std::vector<TomlTable> TomlTable::tables(const std::string& key) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) throw fault(key, "is missing");
  if (node->is_table()) return {table(key)};
  if (!node->is_array_of_tables()) throw fault(key, fmt::format("must be tables, each under [[{}]]", key));
  std::vector<TomlTable> all;
  for (const toml::node& each : *node->as_array())
    all.push_back(TomlTable(node_->child(each.as_table(), key)));
  return all;
}

}  // namespace driftline::io
