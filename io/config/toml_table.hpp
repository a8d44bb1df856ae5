// A TOML table whose values are taken by key, in any letter case. Every Error names the line and the key.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.hpp"

namespace driftline::io {

struct Limits {
  double least, most;
  bool whole = false;
};

class TomlTable {
 public:
  /// `place` says where the text came from.
  TomlTable(const std::string& text, const std::string& place);

  /// Throws an Error if the table has a key that is not among these. Call it first: a key that is misspelt is
  /// then reported as such, and not as missing.
  void allow(const std::vector<std::string>& keys) const;

  bool has(const std::string& key) const;

  /// Without a fallback the key must be there.
  double number(const std::string& key, Limits limits, std::optional<double> fallback = {}) const;

  /// A list, or a single number as a list of one. Empty if the key is missing.
  std::vector<double> numbers(const std::string& key, Limits limits) const;

  /// The same, of exactly that many.
  std::vector<double> numbers(const std::string& key, Limits limits, size_t count) const;

  bool has_text(const std::string& key) const;
  std::string text(const std::string& key) const;

  /// A list, or a single text as a list of one. Empty if the key is missing.
  std::vector<std::string> texts(const std::string& key) const;

  /// Whether the text is `yes` rather than `no`.
  bool is(const std::string& key, const std::string& yes, const std::string& no, bool fallback) const;

  /// Empty if the key is missing.
  TomlTable table(const std::string& key) const;

  /// There must be at least one.
  std::vector<TomlTable> tables(const std::string& key) const;

  /// Throws an Error if the table has both keys.
  void refuse_both(const std::string& key, const std::string& other) const {
    if (has(key) && has(other)) throw fault(key, fmt::format("and {} say the same; give only one", other));
  }

  /// For the line of the key or, if it is missing, of the table.
  Error fault(const std::string& key, const std::string& what) const;

 private:
  struct Node;
  explicit TomlTable(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  std::shared_ptr<const Node> node_;
};

}  // namespace driftline::io
