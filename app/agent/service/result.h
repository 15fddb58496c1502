#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "cdc/detector/outcome.h"
#include "proto/time.h"

namespace notestream::app {

// What one job has done in all its turns.
struct JobResult {
  struct Target {
    std::string target;
    std::uint64_t events = 0;
    std::string error;
  };

  std::string name;
  bool paused = false;
  bool unfinished = false;  // A one-time run was stopped before it.
  cdc::Changes changes;
  std::uint64_t failed = 0;  // Documents, in the last run.
  std::optional<Instant> since;
  std::string error;  // Of the detector's last try.
  std::vector<Target> targets;
  Tally tally;

  bool has_failed() const {
    return !error.empty() || std::ranges::any_of(targets, [](const Target& t) { return !t.error.empty(); });
  }
};

}  // namespace notestream::app
