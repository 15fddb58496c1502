#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <mutex>

#include "base/error.h"

namespace notestream::log {
namespace {

struct Console {
  Console() { logger.set_pattern("%Y-%m-%d %H:%M:%S %^%l%$: %v"); }

  spdlog::logger logger{"notestream", std::make_shared<spdlog::sinks::stderr_color_sink_st>()};
  std::mutex mutex;
  std::string status_line;
};

Console& console() {
  static Console instance;
  return instance;
}

void draw(std::string_view line) { fmt::print(stderr, "\r{}\033[K", line); }

}  // namespace

void set_level(const std::string& name) {
  const auto level = spdlog::level::from_str(name);
  if (level == spdlog::level::off && name != "off") {
    throw UsageError("'{}' is not a log level: use trace, debug, info, warning, error, critical or off",
                     name);
  }
  console().logger.set_level(level);
}

void write(Level level, fmt::string_view format, fmt::format_args args) {
  static constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                      spdlog::level::err};
  Console& out = console();
  const auto mapped = kLevels.at(static_cast<std::size_t>(level));
  if (!out.logger.should_log(mapped)) return;
  // Messages quote names from documents, which must not forge a log line or steer the terminal.
  std::string message = fmt::vformat(format, args);
  std::ranges::replace_if(message, [](unsigned char c) { return c < ' '; }, ' ');

  const std::scoped_lock lock(out.mutex);
  if (!out.status_line.empty()) draw("");
  out.logger.log(mapped, spdlog::string_view_t(message));
  if (!out.status_line.empty()) draw(out.status_line);
}

void set_status_line(std::string line) {
  Console& out = console();
  const std::scoped_lock lock(out.mutex);
  if (line == out.status_line) return;
  out.status_line = std::move(line);
  draw(out.status_line);
}

}  // namespace notestream::log
