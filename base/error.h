#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace notestream {

// Every expected failure. The message is one line that says what failed, where, and what to do, and it holds
// no secret. The type, chosen where the failure arises, tells callers how to react.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The call itself is wrong (exit status 2).
class UsageError : public Error {
 public:
  using Error::Error;
};

// An outage, a deadlock or the like: the same call can succeed later with nothing changed by the user.
class TransientError : public Error {
 public:
  using Error::Error;
};

// The user asked the program to stop. Unwinds a run without being a failure.
class Stopped : public std::exception {
 public:
  const char* what() const noexcept override { return "stopped"; }
};

}  // namespace notestream
