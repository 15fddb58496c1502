#pragma once

#include <cstdint>
#include <string_view>

#include "base/log.h"
#include "base/tally.h"

namespace notestream::dxl {

// Something in an export that is no failure, but that its user should know of.
struct Finding {
  std::string_view count_name;
  std::string_view message;
};

inline constexpr Finding kNoZone{"times_without_zone", "a date and time has no offset, and is taken as UTC"};

// Counts a finding, and logs the first few of each kind. Only then is `where` called, to name the place.
template <typename Where>
void report(Tally& tally, const Finding& finding, Where where) {
  constexpr std::uint64_t kMostLogged = 5;
  tally.add(finding.count_name);
  const std::uint64_t count = tally[finding.count_name];
  if (count > kMostLogged) return;
  log::warn("{}: {}{}", where(), finding.message,
            count == kMostLogged ? " (more of these are only counted)" : "");
}

}  // namespace notestream::dxl
