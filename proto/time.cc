#include "proto/time.h"

#include <date/date.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <sstream>

namespace notestream {
namespace {

namespace chrono = std::chrono;

// The Gregorian calendar repeats every 400 years. Shifting by whole cycles reaches the five-digit years that
// Notes can store and std::chrono::year cannot.
constexpr int kCycleYears = 400;
constexpr int kCycleDays = 146'097;
constexpr std::size_t kClockLength = 11;       // 12:30:00.00
constexpr std::size_t kMostLeadingDigits = 6;  // Of a year, before its last four.

// Like the other put_ functions, it returns the end of what it has written.
char* put_two_digits(char* out, unsigned value) {
  out[0] = static_cast<char>('0' + (value / 10));
  out[1] = static_cast<char>('0' + (value % 10));
  return out + 2;
}

// Negative unless both are digits.
int two_digits(std::string_view text, std::size_t at) {
  const unsigned high = static_cast<unsigned char>(text[at]) - unsigned{'0'};
  const unsigned low = static_cast<unsigned char>(text[at + 1]) - unsigned{'0'};
  return high > 9 || low > 9 ? -1 : static_cast<int>((high * 10) + low);
}

char* put_date(char* out, chrono::sys_days day) {
  const auto cycles = static_cast<int>(day.time_since_epoch().count() / kCycleDays);
  const chrono::year_month_day civil(day - chrono::days(cycles * kCycleDays));
  const int signed_year = static_cast<int>(civil.year()) + (cycles * kCycleYears);
  const auto year = static_cast<unsigned>(std::abs(signed_year));
  if (signed_year < 0 || signed_year > 9999) {
    *out++ = signed_year < 0 ? '-' : '+';
    if (year > 9999) out = std::to_chars(out, out + kMostLeadingDigits, year / 10'000).ptr;
  }
  out = put_two_digits(put_two_digits(out, year / 100 % 100), year % 100);
  *out++ = '-';
  out = put_two_digits(out, static_cast<unsigned>(civil.month()));
  *out++ = '-';
  return put_two_digits(out, static_cast<unsigned>(civil.day()));
}

char* put_clock(char* out, Hundredths clock) {
  const auto count = static_cast<unsigned>(clock.count());
  out = put_two_digits(out, count / 360'000);
  *out++ = ':';
  out = put_two_digits(out, count / 6000 % 60);
  *out++ = ':';
  out = put_two_digits(out, count / 100 % 60);
  *out++ = '.';
  return put_two_digits(out, count % 100);
}

std::optional<chrono::sys_days> parse_date(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  if (text.size() < 10 || text.size() > 12) return std::nullopt;
  const std::size_t dash = text.size() - 6;
  int year = 0;
  if (std::from_chars(text.data(), &text[dash], year).ptr != &text[dash]) return std::nullopt;
  const int month = two_digits(text, dash + 1);
  const int day = two_digits(text, dash + 4);
  if (text[dash] != '-' || text[dash + 3] != '-' || month < 0 || day < 0) return std::nullopt;
  const auto civil = chrono::year(year % kCycleYears) / month / day;
  if (!civil.ok()) return std::nullopt;
  return chrono::sys_days(civil) + chrono::days(year / kCycleYears * kCycleDays);
}

std::optional<Hundredths> parse_clock(std::string_view text) {
  const int hours = two_digits(text, 0);
  const int minutes = two_digits(text, 3);
  const int seconds = two_digits(text, 6);
  const int hundredths = two_digits(text, 9);
  if (text[2] != ':' || text[5] != ':' || text[8] != '.' ||
      std::min({hours, minutes, seconds, hundredths}) < 0 || hours > 23 || minutes > 59 || seconds > 59) {
    return std::nullopt;
  }
  return chrono::hours(hours) + chrono::minutes(minutes) + chrono::seconds(seconds) + Hundredths(hundredths);
}

}  // namespace

Time Time::of(Instant instant) {
  const auto day = chrono::floor<chrono::days>(instant);
  return {.date = day, .clock = instant - day};
}

std::optional<Time> Time::parse(std::string_view text) {
  if (text.empty()) return Time{};
  if (text.ends_with('Z')) {
    if (text.size() < kClockLength + 2) return std::nullopt;
    const std::size_t separator = text.size() - kClockLength - 2;
    const Time time{.date = parse_date(text.substr(0, separator)),
                    .clock = parse_clock(text.substr(separator + 1))};
    return text[separator] == 'T' && time.is_instant() ? std::optional(time) : std::nullopt;
  }
  const bool is_clock = text.size() == kClockLength && text[2] == ':';
  const Time time = is_clock ? Time{.clock = parse_clock(text)} : Time{.date = parse_date(text)};
  return time == Time{} ? std::nullopt : std::optional(time);
}

Instant Time::instant() const { return date.value_or(chrono::sys_days()) + clock.value_or(Hundredths(0)); }

void Time::append_to(std::string& out) const {
  std::array<char, kMostLeadingDigits + sizeof "+0000-00-00T00:00:00.00Z"> text{};
  char* end = text.data();
  if (date) end = put_date(end, *date);
  if (is_instant()) *end++ = 'T';
  if (clock) end = put_clock(end, *clock);
  if (is_instant()) *end++ = 'Z';
  out.append(text.data(), end - text.data());
}

std::string Time::text() const {
  std::string out;
  append_to(out);
  return out;
}

Instant now() { return chrono::floor<Hundredths>(chrono::system_clock::now()); }

bool fits_timestamp(Instant instant) {
  return instant >= chrono::sys_days(chrono::year(1) / 1 / 1) &&
         instant < chrono::sys_days(chrono::year(10'000) / 1 / 1);
}

void set_timestamp(google::protobuf::Timestamp& out, Instant instant) {
  const auto seconds = chrono::floor<chrono::seconds>(instant);
  out.set_seconds(seconds.time_since_epoch().count());
  out.set_nanos(static_cast<std::int32_t>(chrono::nanoseconds(instant - seconds).count()));
}

Instant instant_of(const google::protobuf::Timestamp& timestamp) {
  return Instant(chrono::seconds(timestamp.seconds())) +
         chrono::floor<Hundredths>(chrono::nanoseconds(timestamp.nanos()));
}

std::optional<Instant> parse_typed_instant(std::string_view text) {
  std::string spelling(text);
  std::ranges::transform(spelling, spelling.begin(), [](unsigned char c) { return std::toupper(c); });
  if (spelling.size() > 10 && spelling[10] == ' ') spelling[10] = 'T';
  std::erase(spelling, ' ');
  if (spelling.ends_with('Z')) spelling.pop_back();
  // The parser would take the year of 03-04-24 to be 3.
  if (spelling.find('-') != 4) return std::nullopt;
  for (const char* format : {"%FT%T%Ez", "%FT%T%z", "%FT%T", "%FT%R%Ez", "%FT%R%z", "%FT%R", "%F"}) {
    std::istringstream input(spelling);
    date::sys_time<chrono::microseconds> parsed;
    date::from_stream(input, format, parsed);
    if (!input.fail() && input.peek() == std::istringstream::traits_type::eof()) {
      return chrono::floor<Hundredths>(parsed);
    }
  }
  return std::nullopt;
}

}  // namespace notestream
