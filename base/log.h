#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

// Logging to standard error, from any thread.
namespace notestream::log {

enum class Level : std::uint8_t { kDebug, kInfo, kWarning, kError };

// Takes one of spdlog's level names. Throws UsageError for another.
void set_level(const std::string& name);

void write(Level level, fmt::string_view format, fmt::format_args args);

// Shows `line` below the log on a terminal until it is replaced; an empty one removes it.
void set_status_line(std::string line);

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kDebug, format, fmt::make_format_args(args...));
}
template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kInfo, format, fmt::make_format_args(args...));
}
template <typename... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kWarning, format, fmt::make_format_args(args...));
}
template <typename... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kError, format, fmt::make_format_args(args...));
}

}  // namespace notestream::log
