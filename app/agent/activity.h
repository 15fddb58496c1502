#pragma once

#include <stop_token>

#include "base/task.h"
#include "cdc/detector/outcome.h"
#include "proto/time.h"
#include "sinks/sink.h"

namespace notestream::app {

// What one command has done and is doing. Each half belongs to the thread that runs it, except that the tasks
// can be read from any.
struct Activity {
  explicit Activity(const std::stop_token& stop) : reading(stop), applying(stop) {}

  Task reading;
  cdc::Outcome captured;
  std::optional<Instant> since;
  std::optional<Instant> compared_at;  // Of the last full comparison.

  Task applying;
  sinks::Applied applied;
};

}  // namespace notestream::app
