#include "app/agent/values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

namespace notestream::app {
namespace {

std::optional<double> milliseconds_in(std::string_view unit) {
  struct Unit {
    std::string_view letter;
    std::string_view abbreviation;
    std::string_view word;
    double milliseconds;
  };
  static constexpr std::array kUnits{Unit{"ms", "msec", "millisecond", 1}, Unit{"s", "sec", "second", 1e3},
                                     Unit{"m", "min", "minute", 60e3}, Unit{"h", "hr", "hour", 3600e3},
                                     Unit{"d", "d", "day", 86400e3}};
  if (unit.size() > 2 && unit.ends_with('s')) unit.remove_suffix(1);
  for (const Unit& known : kUnits) {
    if (unit == known.letter || unit == known.abbreviation || unit == known.word) return known.milliseconds;
  }
  return std::nullopt;
}

}  // namespace

std::chrono::milliseconds parse_duration(const std::string& text) {
  constexpr double kCentury = 100 * 365 * 86400e3;
  std::string spelling = fold_name(text);
  std::erase(spelling, ' ');
  if (spelling.find_first_not_of("0123456789.") == std::string::npos) spelling += 's';

  double total = 0;
  for (std::string_view rest = spelling; !rest.empty();) {
    double amount = -1;
    rest.remove_prefix(static_cast<std::size_t>(
        std::from_chars(rest.begin(), rest.end(), amount, std::chars_format::fixed).ptr - rest.begin()));
    const std::string_view unit = rest.substr(0, rest.find_first_of("0123456789."));
    const auto scale = milliseconds_in(unit);
    total += amount * scale.value_or(0);
    if (!scale || !(amount >= 0 && total <= kCentury)) {
      throw UsageError("'{}' is not a duration such as 500ms, 30s, 5m or 1h", text);
    }
    rest.remove_prefix(unit.size());
  }
  return std::chrono::milliseconds(std::llround(total));
}

std::int64_t parse_count(const std::string& text, std::int64_t least, std::int64_t most) {
  std::int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < least || count > most) {
    throw UsageError("'{}' is not a whole number from {} to {}", text, least, most);
  }
  return count;
}

}  // namespace notestream::app
