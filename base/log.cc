#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <mutex>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "base/log_context.h"

namespace notestream::log {
namespace {

constexpr const char* kTextPattern = "%Y-%m-%d %H:%M:%S %^%l%$: %v";
constexpr const char* kJsonPattern = R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})";

struct Console {
  Console() { logger.set_pattern(kTextPattern); }

  spdlog::logger logger{"notestream", std::make_shared<spdlog::sinks::stderr_color_sink_st>()};
  std::mutex mutex;
  std::string status_line;
  bool json = false;
};

std::string& current_source() {
  thread_local std::string name;
  return name;
}

std::string json_text(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// Many messages start with their source's name already.
std::string with_source(std::string_view message, bool json) {
  const std::string& source = current_source();
  if (source.empty()) return json ? R"("message":)" + json_text(message) : std::string(message);
  if (message.starts_with(source + ": ")) message.remove_prefix(source.size() + 2);
  if (!json) return fmt::format("{}: {}", source, message);
  return fmt::format(R"("source":{},"message":{})", json_text(source), json_text(message));
}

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

void use_json(bool json) {
  Console& out = console();
  const std::scoped_lock lock(out.mutex);
  out.json = json;
  out.logger.set_pattern(json ? kJsonPattern : kTextPattern,
                         json ? spdlog::pattern_time_type::utc : spdlog::pattern_time_type::local);
}

SourceScope::SourceScope(std::string name) : outer_(std::exchange(current_source(), std::move(name))) {}

SourceScope::~SourceScope() { current_source() = std::move(outer_); }

void write(Level level, fmt::string_view format, fmt::format_args args) {
  static constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                      spdlog::level::err};
  Console& out = console();
  const auto mapped = kLevels.at(static_cast<std::size_t>(level));
  if (!out.logger.should_log(mapped)) return;
  const std::scoped_lock lock(out.mutex);
  // Messages quote names from documents, which must not forge a log line or steer the terminal.
  std::string message = with_source(fmt::vformat(format, args), out.json);
  std::ranges::replace_if(message, [](unsigned char c) { return c < ' '; }, ' ');

  if (!out.status_line.empty()) draw("");
  out.logger.log(mapped, spdlog::string_view_t(message));
  if (!out.status_line.empty()) draw(out.status_line);
}

void set_status_line(std::string line) {
  Console& out = console();
  const std::scoped_lock lock(out.mutex);
  if (out.json || line == out.status_line) return;
  out.status_line = std::move(line);
  draw(out.status_line);
}

}  // namespace notestream::log
