#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace driftline {

/// Bad input or a failed operation. The message names the cause, and is meant for the user.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// A frame needs more working memory than it may have. A smaller part of it might not.
class OutOfRoom : public Error {
 public:
  using Error::Error;
};

/// Why a system call failed, such as "No space left on device".
inline std::string system_reason(int number = errno) { return std::generic_category().message(number); }

/// Calls `work`, and puts `place` before the message of any Error that it throws.
template <class Work>
decltype(auto) within(const std::string& place, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error("{}: {}", place, error.what());
  }
}

}  // namespace driftline
