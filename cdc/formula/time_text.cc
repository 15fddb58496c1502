#include "cdc/formula/time_text.h"

#include <array>
#include <utility>

#include "cdc/formula/characters.h"
#include "proto/text.h"

namespace notestream::formula {
namespace {

namespace chrono = std::chrono;

constexpr auto kRelativeDays =
    std::to_array<std::pair<std::string_view, int>>({{"Yesterday", -1}, {"Today", 0}, {"Tomorrow", 1}});
constexpr auto kZoneHours = std::to_array<std::pair<std::string_view, int>>({{"UTC", 0},
                                                                             {"GMT", 0},
                                                                             {"GDT", 1},
                                                                             {"CET", 1},
                                                                             {"CEDT", 2},
                                                                             {"CEST", 2},
                                                                             {"EST", -5},
                                                                             {"EDT", -4},
                                                                             {"CST", -6},
                                                                             {"CDT", -5},
                                                                             {"MST", -7},
                                                                             {"MDT", -6},
                                                                             {"PST", -8},
                                                                             {"PDT", -7},
                                                                             {"Z", 0}});

class TimeReader {
 public:
  TimeReader(std::string_view text, const Zone& zone, Instant now)
      : rest_(without_outer_spaces(text)), zone_(zone), now_(now) {}

  std::optional<WrittenTime> read() {
    const std::size_t after_digits = rest_.find_first_not_of("0123456789");
    if (after_digits == kNotFound) return std::nullopt;
    Time& time = result_.time;
    if (rest_[after_digits] != ':') {
      time.date = date();
      if (!time.date) return std::nullopt;
      if (rest_.empty()) return result_;
      if (!take("T")) take(",");
      skip_spaces();
    }
    time.clock = clock();
    if (!time.clock) return std::nullopt;
    if (rest_.empty()) {
      time = zone_.from_wall(time);
      return result_;
    }
    const std::optional<chrono::minutes> east = offset();
    if (!east || !time.date || !rest_.empty()) return std::nullopt;
    time = Time::of(time.instant() - *east);
    return result_;
  }

 private:
  bool take(std::string_view word) {
    if (!same_name(rest_.substr(0, word.size()), word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void skip_spaces() { rest_ = without_outer_spaces(rest_); }

  // -1 without a digit.
  int number(int most_digits) {
    int value = 0;
    for (digits_ = 0; digits_ < most_digits && !rest_.empty() && is_digit(rest_[0]); ++digits_) {
      value = (value * 10) + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    return digits_ == 0 ? -1 : value;
  }

  chrono::sys_days today() {
    result_.uses_today = true;
    return zone_.day_of(now_);
  }

  std::optional<chrono::sys_days> date() {
    for (const auto& [word, days] : kRelativeDays) {
      if (take(word)) return today() + chrono::days(days);
    }
    const int first = number(4);
    const bool year_first = digits_ == 4;
    const std::string_view separator = rest_.substr(0, 1);
    if (!take("/") && !take(".") && !(year_first && take("-"))) return std::nullopt;
    const int second = number(2);
    const int third = take(separator) ? number(year_first ? 2 : 4) : -1;
    if (year_first) return make_date(first, second, third);
    result_.swappable = first != second && first <= 12 && second <= 12;
    std::int64_t year = digits_ <= 2 ? full_year(third) : third;
    if (third < 0) year = static_cast<int>(chrono::year_month_day(today()).year());
    return separator == "/" ? make_date(year, first, second) : make_date(year, second, first);
  }

  std::optional<Hundredths> clock() {
    int hour = number(2);
    if (hour < 0 || !take(":")) return std::nullopt;
    const int minute = number(2);
    const int second = take(":") ? number(2) : 0;
    Hundredths fraction(0);
    if (take(".")) {
      const int written = number(2);
      if (written < 0) return std::nullopt;
      fraction = Hundredths(digits_ == 1 ? written * 10 : written);
      number(7);
    }
    skip_spaces();
    if (const bool afternoon = take("PM"); afternoon || take("AM")) {
      if (hour > 12) return std::nullopt;
      hour = (hour % 12) + (afternoon ? 12 : 0);
    }
    skip_spaces();
    const std::optional<Hundredths> whole = make_clock(hour, minute, second);
    return whole ? std::optional(*whole + fraction) : std::nullopt;
  }

  std::optional<chrono::minutes> offset() {
    for (const auto& [name, hours] : kZoneHours) {
      if (take(name)) return chrono::hours(hours);
    }
    const bool west = take("-");
    if (!west && !take("+")) return std::nullopt;
    const int hours = number(2);
    const int minutes = take(":") || !rest_.empty() ? number(2) : 0;
    if (!make_clock(hours, minutes, 0)) return std::nullopt;
    return chrono::minutes(((hours * 60) + minutes) * (west ? -1 : 1));
  }

  std::string_view rest_;
  const Zone& zone_;
  Instant now_;
  int digits_ = 0;  // Of the last number.
  WrittenTime result_;
};

}  // namespace

std::optional<chrono::sys_days> make_date(std::int64_t year, std::int64_t month, std::int64_t day) {
  if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > 31) return std::nullopt;
  const auto civil = chrono::year(static_cast<int>(year)) / static_cast<int>(month) / static_cast<int>(day);
  return civil.ok() ? std::optional(chrono::sys_days(civil)) : std::nullopt;
}

std::optional<Hundredths> make_clock(std::int64_t hour, std::int64_t minute, std::int64_t second) {
  if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 59) return std::nullopt;
  return chrono::hours(hour) + chrono::minutes(minute) + chrono::seconds(second);
}

std::int64_t full_year(std::int64_t year) {
  if (year < 0 || year >= 100) return year;
  return year + (year < 50 ? 2000 : 1900);
}

std::optional<WrittenTime> read_time(std::string_view text, const Zone& zone, Instant now) {
  return TimeReader(text, zone, now).read();
}

}  // namespace notestream::formula
