#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "proto/text.h"

// The values of settings, as users type them. Each function throws UsageError.
namespace notestream::app {

// 500ms, 30s, 1.5h, "5 min", 1h30m. A bare number is seconds.
std::chrono::milliseconds parse_duration(const std::string& text);

std::int64_t parse_count(const std::string& text, std::int64_t least, std::int64_t most);

template <typename T>
T parse_choice(const std::string& text, std::initializer_list<std::pair<std::string_view, T>> choices) {
  std::string names;
  for (const auto& [name, value] : choices) {
    if (same_name(name, text)) return value;
    names.append(names.empty() ? "" : ", ").append(name);
  }
  throw UsageError("'{}' is not one of {}", text, names);
}

inline bool parse_switch(const std::string& text) {
  return parse_choice<bool>(text, {{"true", true}, {"false", false}});
}

}  // namespace notestream::app
