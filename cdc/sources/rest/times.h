#pragma once

#include <optional>
#include <string_view>

#include "proto/time.h"

namespace notestream::rest {

// An RFC 3339 instant, a date or a time of day. The server cuts the fraction's zeros, and mixes offsets.
std::optional<Time> parse_time(std::string_view text);
// Only an instant, in the years 1 to 9999.
std::optional<Instant> parse_instant(std::string_view text);

}  // namespace notestream::rest
