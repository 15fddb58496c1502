#pragma once

#include <string>
#include <vector>

#include "app/agent/status/status.h"

// The status for a terminal. Ages count up to `present`.
namespace notestream::app {

// A row for each source, a count of each state, and then what is wrong.
std::string status_table(const std::vector<SourceStatus>& sources, const std::vector<std::string>& problems,
                         Instant present);

// All that is known of one source.
std::string status_in_full(const SourceStatus& source, const std::vector<std::string>& problems,
                           Instant present);

}  // namespace notestream::app
