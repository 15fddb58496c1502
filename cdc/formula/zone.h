#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "proto/time.h"

namespace notestream::formula {

// Converts between instants and what a wall clock shows. A date or a time of day alone is in no zone, and
// passes unchanged.
class Zone {
 public:
  // Throws UsageError unless `name` is an IANA zone, in any case.
  explicit Zone(const std::string& name);
  ~Zone();

  Time to_wall(const Time& time) const;
  Time from_wall(const Time& wall) const;
  std::chrono::sys_days day_of(Instant instant) const { return *to_wall(Time::of(instant)).date; }

  // a - b. A date is its midnight, and beside a time of day an instant is its own time of day. Nothing for a
  // date and a time of day.
  std::optional<Hundredths> difference(const Time& a, const Time& b) const;

 private:
  struct Rules;
  std::unique_ptr<Rules> rules_;  // Null for UTC.
};

}  // namespace notestream::formula
