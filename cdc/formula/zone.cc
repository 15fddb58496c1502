#include "cdc/formula/zone.h"

#include <unicode/strenum.h>
#include <unicode/timezone.h>

#include "base/error.h"
#include "proto/text.h"

namespace notestream::formula {

struct Zone::Rules {
  Hundredths offset(const Time& time, bool is_wall) const {
    std::int32_t standard = 0;
    std::int32_t daylight = 0;
    UErrorCode status = U_ZERO_ERROR;
    const auto milliseconds = static_cast<UDate>(time.instant().time_since_epoch().count()) * 10;
    zone->getOffset(milliseconds, static_cast<UBool>(is_wall), standard, daylight, status);
    return Hundredths((standard + daylight) / 10);
  }

  std::unique_ptr<icu::TimeZone> zone;
};

Zone::Zone(const std::string& name) {
  if (same_name(name, "UTC")) return;
  UErrorCode status = U_ZERO_ERROR;
  const std::unique_ptr<icu::StringEnumeration> names(icu::TimeZone::createEnumeration(status));
  while (const char* known = U_SUCCESS(status) ? names->next(nullptr, status) : nullptr) {
    if (!same_name(name, known)) continue;
    rules_ = std::make_unique<Rules>();
    rules_->zone.reset(icu::TimeZone::createTimeZone(known));
    return;
  }
  throw UsageError("unknown time zone '{}': give an IANA name such as Europe/Berlin or America/New_York",
                   name);
}

Zone::~Zone() = default;

Time Zone::to_wall(const Time& time) const {
  return rules_ && time.is_instant() ? Time::of(time.instant() + rules_->offset(time, false)) : time;
}

Time Zone::from_wall(const Time& wall) const {
  return rules_ && wall.is_instant() ? Time::of(wall.instant() - rules_->offset(wall, true)) : wall;
}

std::optional<Hundredths> Zone::difference(const Time& a, const Time& b) const {
  if (!a.date || !b.date) {
    if (!a.clock || !b.clock) return std::nullopt;
    return *to_wall(a).clock - *to_wall(b).clock;
  }
  // Two dates are whole days apart, also across a change to daylight-saving time.
  if (a.is_instant() == b.is_instant()) return a.instant() - b.instant();
  const auto instant = [this](const Time& time) {
    return (time.clock ? time : from_wall(Time::of(time.instant()))).instant();
  };
  return instant(a) - instant(b);
}

}  // namespace notestream::formula
