#include "io/config/toml_document.hpp"

#include <algorithm>

#include "io/files/text.hpp"

namespace driftline::io {
namespace {

/// Our own keys have two parts.
constexpr int most_dots_in_key = 16;

/// Where the string ends whose first quote is at `start`.
size_t end_of_string(std::string_view text, size_t start) {
  const char quote = text[start];
  const std::string fence(starts_with(text.substr(start), std::string(3, quote)) ? 3 : 1, quote);
  size_t at = start + fence.size();
  while (at < text.size() && !starts_with(text.substr(at), fence))
    at += quote == '"' && text[at] == '\\' ? 2 : 1;
  // A string of several lines may end in quotes of its own.
  return fence.size() == 3 ? text.find_first_not_of(quote, at) : at + 1;
}

}  // namespace

toml::table parse_toml(const std::string& text) {
  int dots = 0;
  for (size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (c == '\n' || c == '=' || c == ',') dots = 0;
    if (c == '.' && ++dots > most_dots_in_key) {
      const auto line = static_cast<toml::source_index>(1 + std::count(text.data(), &text[at], '\n'));
      throw toml::parse_error("a key has too many dotted parts", toml::source_position{line, 1});
    }
    at = c == '#' ? text.find('\n', at) : c == '"' || c == '\'' ? end_of_string(text, at) : at + 1;
  }
  return toml::parse(text);
}

}  // namespace driftline::io
