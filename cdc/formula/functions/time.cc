// Dates and times. The parts of an instant are those of the wall clock in the formula's zone.

#include <algorithm>
#include <array>

#include "cdc/formula/functions.h"
#include "cdc/formula/time_text.h"

namespace notestream::formula {
namespace {

namespace chrono = std::chrono;

Value present(Evaluator& evaluator, Arguments) { return evaluator.arena().single(Time::of(evaluator.now())); }

template <int kDays>
Value day_from_today(Evaluator& evaluator, Arguments) {
  return evaluator.arena().single(
      Time{.date = evaluator.zone().day_of(evaluator.now()) + chrono::days(kDays)});
}

int year(chrono::sys_days day) { return static_cast<int>(chrono::year_month_day(day).year()); }
unsigned month(chrono::sys_days day) { return static_cast<unsigned>(chrono::year_month_day(day).month()); }
unsigned day_of_month(chrono::sys_days day) {
  return static_cast<unsigned>(chrono::year_month_day(day).day());
}
unsigned weekday(chrono::sys_days day) { return chrono::weekday(day).c_encoding() + 1; }

// The vendor's help has @Year alone use the zone that the value was written in.
enum class InZone : std::uint8_t { kOfFormula, kOfValue };

template <auto kPart, InZone kZone = InZone::kOfFormula>
Value date_part(Evaluator& evaluator, Arguments in) {
  return list_of(evaluator, in[0].size(), [&](std::size_t i) {
    const Time& time = in[0].time(i);
    const bool own_zone = kZone == InZone::kOfValue && time.utc_offset.count() != 0;
    const Time wall = own_zone ? Time::of(time.instant() + time.utc_offset) : evaluator.zone().to_wall(time);
    return wall.date ? static_cast<double>(kPart(*wall.date)) : -1.0;
  });
}

template <typename Unit>
Value clock_part(Evaluator& evaluator, Arguments in) {
  return list_of(evaluator, in[0].size(), [&](std::size_t i) {
    const Time wall = evaluator.zone().to_wall(in[0].time(i));
    return wall.clock ? static_cast<double>(chrono::floor<Unit>(*wall.clock).count() % 60) : -1.0;
  });
}

enum class Half : std::uint8_t { kDate, kClock };

// @Date and @Time: that half of a time-date, that half from three numbers, or both from six.
template <Half kHalf>
Value build(Evaluator& evaluator, Arguments in) {
  ListBuilder times(evaluator.arena(), in[0].size());
  if (in.size() == 1) {
    if (!in[0].is(Type::kTime)) return Value::error();
    for (const Element& each : in[0]) {
      const Time wall = evaluator.zone().to_wall(std::get<Time>(each));
      const Time half = kHalf == Half::kDate ? Time{.date = wall.date} : Time{.clock = wall.clock};
      if (half != Time{}) times.add(half);
    }
    return times.finish();
  }
  if (!in[0].is(Type::kNumber)) return Value::error();
  Time wall;
  if (kHalf == Half::kDate || in.size() == 6) {
    wall.date = make_date(full_year(in[0].whole()), in[1].whole(), in[2].whole());
    if (!wall.date) return Value::blank();
  }
  if (kHalf == Half::kClock || in.size() == 6) {
    const Arguments parts = in.last(3);
    wall.clock = make_clock(parts[0].whole(), parts[1].whole(), parts[2].whole());
    if (!wall.clock) return Value::blank();
  }
  times.add(evaluator.zone().from_wall(wall));
  return times.finish();
}

// A day that the new month lacks becomes its last.
std::optional<chrono::sys_days> add_months(chrono::sys_days day, std::int64_t months) {
  const std::int64_t total = (std::int64_t{year(day)} * 12) + month(day) - 1 + months;
  const std::int64_t wanted = day_of_month(day);
  for (std::int64_t last = wanted; last >= std::min<std::int64_t>(wanted, 28); --last) {
    if (const auto result = make_date(total / 12, (total % 12) + 1, last)) return result;
  }
  return std::nullopt;
}

// From seconds up to years.
std::optional<Element> adjusted(const Zone& zone, const Time& time, Arguments in) {
  const bool keeps_wall_clock = in.size() > 7 && in[7].text() == "[InLocalTime]";
  const Time wall = zone.to_wall(time);
  Instant moved = wall.instant() + chrono::days(in[3].whole());
  moved += chrono::hours(in[4].whole()) + chrono::minutes(in[5].whole()) + chrono::seconds(in[6].whole());
  Time result = Time::of(moved);
  if (!time.date) return Time{.clock = result.clock};
  if (!fits_timestamp(moved)) return std::nullopt;
  result.date = add_months(*result.date, in[2].whole());
  if (result.date) result.date = add_months(*result.date, in[1].whole() * 12);
  if (!result.date) return std::nullopt;
  if (!time.clock) return Time{.date = result.date};
  return keeps_wall_clock ? zone.from_wall(result)
                          : Time::of(time.instant() + (result.instant() - wall.instant()));
}

Value adjust(Evaluator& evaluator, Arguments in) {
  return list_of(evaluator, in[0].size(),
                 [&](std::size_t i) { return adjusted(evaluator.zone(), in[0].time(i), in); });
}

Value text_to_time(Evaluator& evaluator, Arguments in) {
  if (!in[0].is(Type::kText)) return in[0].is(Type::kTime) ? in[0] : Value::error();
  ListBuilder times(evaluator.arena(), in[0].size());
  for (std::size_t i = 0; i < in[0].size(); ++i) {
    if (const auto written = read_time(in[0].text(i), evaluator.zone(), evaluator.now()))
      times.add(written->time);
  }
  return times.finish();
}

constexpr auto kFunctions = std::to_array<Function>({
    {.name = "@Now", .parameters = "", .apply = present, .clock = ClockUse::kTime},
    {.name = "@Today", .parameters = "", .apply = day_from_today<0>, .clock = ClockUse::kDate},
    {.name = "@Yesterday", .parameters = "", .apply = day_from_today<-1>, .clock = ClockUse::kDate},
    {.name = "@Tomorrow", .parameters = "", .apply = day_from_today<1>, .clock = ClockUse::kDate},
    // The text may be "Today".
    {.name = "@TextToTime", .parameters = "T", .apply = text_to_time, .clock = ClockUse::kDate},
    {.name = "@ToTime", .parameters = "A", .apply = text_to_time, .clock = ClockUse::kDate},
    {.name = "@Year", .parameters = "D", .apply = date_part<year, InZone::kOfValue>, .reads_date_only = true},
    {.name = "@Month", .parameters = "D", .apply = date_part<month>, .reads_date_only = true},
    {.name = "@Day", .parameters = "D", .apply = date_part<day_of_month>, .reads_date_only = true},
    {.name = "@Weekday", .parameters = "D", .apply = date_part<weekday>, .reads_date_only = true},
    {"@Hour", "D", clock_part<chrono::hours>},
    {"@Minute", "D", clock_part<chrono::minutes>},
    {"@Second", "D", clock_part<chrono::seconds>},
    {.name = "@Date",
     .parameters = "ANNNNN",
     .apply = build<Half::kDate>,
     .counts = either(1, 3, 6),
     .reads_date_only = true},
    {.name = "@Time", .parameters = "ANNNNN", .apply = build<Half::kClock>, .counts = either(1, 3, 6)},
    {.name = "@Adjust",
     .parameters = "DNNNNNNK",
     .apply = adjust,
     .counts = either(7, 8),
     .keywords = "[InLocalTime] [InGMT]"},
});

}  // namespace

std::span<const Function> time_functions() { return kFunctions; }

}  // namespace notestream::formula
