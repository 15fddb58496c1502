#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "cdc/formula/zone.h"
#include "proto/time.h"

namespace notestream::formula {

// Nothing for a day that does not exist, or that is outside the years 1 to 9999.
std::optional<std::chrono::sys_days> make_date(std::int64_t year, std::int64_t month, std::int64_t day);
std::optional<Hundredths> make_clock(std::int64_t hour, std::int64_t minute, std::int64_t second);
// A year under 50 is 20xx, and one under 100 is 19xx.
std::int64_t full_year(std::int64_t year);

struct WrittenTime {
  Time time;
  bool uses_today = false;  // As "Yesterday" does, or a date without its year.
  bool swappable = false;   // Day and month the other way round would be another date.
};

// Reads 2024-03-05, 3/5/2024 or 5.3.2024, a time such as 14:30 or 2:30:00 PM, or both and perhaps a zone.
std::optional<WrittenTime> read_time(std::string_view text, const Zone& zone, Instant now);

}  // namespace notestream::formula
