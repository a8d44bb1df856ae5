#pragma once

#include <algorithm>
#include <cctype>
#include <string>

namespace driftline::io {

inline std::string lower_case(std::string text) {
  std::transform(text.begin(), text.end(), text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

/// Without the blanks at either end.
inline std::string trimmed(std::string text) {
  constexpr const char* ends = " \t\r\n";
  text.erase(text.find_last_not_of(ends) + 1).erase(0, text.find_first_not_of(ends));
  return text;
}

/// Text from a file must not steer the terminal.
inline std::string one_line(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](unsigned char c) { return std::iscntrl(c) != 0; }, '?');
  return text;
}

}  // namespace driftline::io
