#pragma once

#include <string_view>
#include <vector>

#include "app/agent/settings.h"
#include "base/finding.h"

namespace notestream::app {

// The findings on the source, the state, the log, the registry or the target.
struct Checked {
  std::string_view part;
  std::vector<Finding> findings;
};

// Tests all that the settings name, and creates and changes nothing. A failure is a finding: only Stopped is
// thrown.
std::vector<Checked> check(const Settings& settings, const std::stop_token& stop);

std::size_t count_findings(const std::vector<Checked>& parts, Finding::Level level);

}  // namespace notestream::app
