#pragma once

#include <memory>
#include <string>
#include <vector>

#include "app/agent/settings.h"

namespace notestream::app {

// One source with its targets. All settings are complete.
struct Job {
  Settings source;
  std::vector<Settings> targets;  // Each is `source` with one target's own settings.
  bool paused = false;
  // Equal for two jobs that do the same. It holds no secret, and changes with one.
  std::string fingerprint;
};

struct Roster {
  std::vector<Job> jobs;  // Their names differ in every log and target.
  // Files that a pattern matched and that cannot be followed, each as a message with its cause.
  std::vector<std::string> refused;
};

// The job of a command line without --config.
inline Job job_of(const Settings& settings) {
  Job job{.source = settings};
  if (!settings.sink.url.empty()) job.targets.push_back(settings);
  return job;
}

}  // namespace notestream::app
