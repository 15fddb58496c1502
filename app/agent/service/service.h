#pragma once

#include <algorithm>
#include <filesystem>
#include <stop_token>

#include "app/agent/config/config.h"
#include "app/agent/service/result.h"

namespace notestream::app {

struct ServiceCall {
  std::filesystem::path file;
  unsigned parts = 0;
  Overrides overrides;
  std::string only;  // The name of the one source to run. Empty for all.
  std::stop_token stop;
};

struct ServiceResult {
  Settings settings;  // Those of the whole process.
  std::vector<JobResult> jobs;
  std::vector<std::string> refused;
  bool cut_short = false;  // By --max-runtime.
  double seconds = 0;

  std::size_t failed_jobs() const { return std::ranges::count_if(jobs, &JobResult::has_failed); }
};

// Runs every job of a configuration file, once or until it is stopped. While it follows, SIGHUP reads the
// file again, so call it before the process has other threads that take that signal. Throws only when it
// cannot start.
ServiceResult run_service(const ServiceCall& call);

}  // namespace notestream::app
