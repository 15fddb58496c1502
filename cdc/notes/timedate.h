#pragma once

#include <cstdint>
#include <optional>

#include "proto/time.h"

// A TIMEDATE, read as one little-endian word:
//   bits 0-31   hundredths since midnight UTC, or all ones for no time
//   bits 32-55  Julian day in UTC, or all ones for no date
//   bits 56-63  the writer's zone, which does not shift the value: 4 bits of hours, 2 of quarter hours, 1 for
//               east of Greenwich and 1 for having summer time
namespace notestream::notes {

// Nothing when the time of day is out of range.
inline std::optional<Time> decode_timedate(std::uint64_t stored) {
  constexpr std::uint32_t kNoClock = 0xFFFF'FFFF;
  constexpr std::uint32_t kNoDay = 0xFF'FFFF;
  constexpr std::int64_t kJulianDayOf1970 = 2'440'588;
  const auto clock = static_cast<std::uint32_t>(stored);
  const auto day = static_cast<std::uint32_t>(stored >> 32U) & kNoDay;
  Time time;
  if (clock == 0 && day == 0) return time;
  if (clock != kNoClock) {
    if (Hundredths(clock) >= std::chrono::days(1)) return std::nullopt;
    time.clock = Hundredths(clock);
  }
  if (day != kNoDay) time.date = std::chrono::sys_days(std::chrono::days(day - kJulianDayOf1970));
  if (time.is_instant()) {
    const auto zone = static_cast<std::uint32_t>(stored >> 56U);
    const std::chrono::minutes offset(((zone & 0x0FU) * 60) + (((zone >> 4U) & 3U) * 15));
    time.utc_offset = (zone & 0x40U) != 0 ? offset : -offset;
  }
  return time;
}

// Nothing unless it has a date and a time, in the years 1 to 9999.
inline std::optional<Instant> timedate_instant(std::uint64_t stored) {
  const std::optional<Time> time = decode_timedate(stored);
  if (!time || !time->is_instant() || !fits_timestamp(time->instant())) return std::nullopt;
  return time->instant();
}

}  // namespace notestream::notes
