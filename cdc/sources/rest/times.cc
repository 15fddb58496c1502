#include "cdc/sources/rest/times.h"

#include <algorithm>
#include <array>

namespace notestream::rest {
namespace {

constexpr std::string_view kDigits = "0123456789";

// hh:mm[:ss[.f...]]
std::optional<Hundredths> parse_clock(std::string_view text) {
  if (text.size() != 5 && text.size() != 8 && text.size() < 10) return std::nullopt;
  if (text.find_first_not_of(kDigits, 9) != std::string_view::npos) return std::nullopt;
  std::array full = std::to_array("00:00:00.00");
  text.copy(full.data(), full.size() - 1);
  return Time::parse({full.data(), full.size() - 1}).value_or(Time()).clock;
}

}  // namespace

std::optional<Time> parse_time(std::string_view text) {
  const std::size_t separator = text.find('T');
  if (separator == std::string_view::npos) {
    if (const auto clock = parse_clock(text)) return Time{.clock = clock};
    return text.empty() ? std::nullopt : Time::parse(text);
  }
  const std::size_t zone = text.find_first_of("Z+-", separator);
  if (zone == std::string_view::npos) return std::nullopt;
  const auto date = Time::parse(text.substr(0, separator)).value_or(Time()).date;
  const auto clock = parse_clock(text.substr(separator + 1, zone - separator - 1));
  const auto distance = text.substr(zone) == "Z" ? Hundredths(0) : parse_clock(text.substr(zone + 1));
  if (!date || !clock || !distance) return std::nullopt;
  const Hundredths offset = text[zone] == '-' ? -*distance : *distance;
  Time time = Time::of(*date + *clock - offset);
  time.utc_offset = std::chrono::duration_cast<std::chrono::minutes>(offset);
  return time;
}

std::optional<Instant> parse_instant(std::string_view text) {
  const std::optional<Time> time = parse_time(text);
  if (!time || !time->is_instant() || !fits_timestamp(time->instant())) return std::nullopt;
  return time->instant();
}

}  // namespace notestream::rest
