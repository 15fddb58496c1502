#pragma once

#include <google/protobuf/timestamp.pb.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace notestream {

// Notes counts time in hundredths of a second.
using Hundredths = std::chrono::duration<std::int64_t, std::centi>;
using Instant = std::chrono::sys_time<Hundredths>;

// A Notes time-date. With both parts it is an instant in UTC, and with neither it is the zero date.
struct Time {
  std::optional<std::chrono::sys_days> date;
  std::optional<Hundredths> clock;  // Since midnight, and under a day.
  // Of the zone in which an instant was written. It is no part of the value.
  std::chrono::minutes utc_offset{};

  static Time of(Instant instant);
  // Reads exactly what append_to() writes.
  static std::optional<Time> parse(std::string_view text);

  bool is_instant() const { return date && clock; }
  // A missing date counts as 1970-01-01, and a missing clock as midnight.
  Instant instant() const;

  // As Item.times spells it: 2023-08-21T12:41:23.85Z, 1988-01-15, 12:30:00.00 or nothing.
  void append_to(std::string& out) const;
  std::string text() const;

  bool operator==(const Time& other) const { return date == other.date && clock == other.clock; }
};

// The agent's clock. It never decides what has changed in a source.
Instant now();

// Whether a Timestamp can hold it: the years 1 to 9999.
bool fits_timestamp(Instant instant);
void set_timestamp(google::protobuf::Timestamp& out, Instant instant);
Instant instant_of(const google::protobuf::Timestamp& timestamp);

// A date, or a date and time, in ISO 8601 as people type it. Without an offset it is in UTC.
std::optional<Instant> parse_typed_instant(std::string_view text);

}  // namespace notestream
