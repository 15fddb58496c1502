#pragma once

#include <string>
#include <vector>

#include "app/agent/status/status.h"

namespace notestream::app {

struct AgentFacts {
  Instant started;
  bool healthy = true;
  std::size_t problems = 0;
};

// The text of /metrics, in Prometheus's format. What is unknown has no sample.
std::string metrics_text(const std::vector<SourceStatus>& sources, const AgentFacts& agent);

}  // namespace notestream::app
