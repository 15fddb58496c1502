#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "app/agent/job.h"
#include "app/agent/status/status.h"

namespace notestream::app {

struct Survey {
  std::vector<SourceStatus> sources;  // By name.
  std::vector<std::string> problems;  // Of no one source or target.
  // A server has not answered, and a thread still waits for it: the process must end without destructors.
  bool abandoned = false;
};

// The status as another process sees it. A job without targets stands for those that its state folder
// remembers. A job's own targets are asked, within a few seconds for all, unless a running process reports on
// them. `state` is searched for running processes, as are the jobs' own. Nothing is created or locked.
// Throws Error for a status that this user may not read or that has a newer format.
Survey survey(const std::vector<Job>& jobs, const std::filesystem::path& state, const std::stop_token& stop);

}  // namespace notestream::app
