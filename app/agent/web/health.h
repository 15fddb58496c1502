#pragma once

#include <chrono>
#include <vector>

#include "app/agent/status/status.h"

namespace notestream::app {

// The process ticks once a second. The margin is for a slow disk, as a restart would not mend that.
constexpr std::chrono::seconds kLongestSilence{60};

// Whether there is work and all of it fails: each source that is not paused fails, or all its targets do.
bool everything_fails(const std::vector<SourceStatus>& sources);

}  // namespace notestream::app
