#pragma once

#include <functional>

#include "app/agent/activity.h"
#include "app/agent/check.h"
#include "app/agent/service/service.h"
#include "app/cli/command.h"
#include "app/reports/export.h"

namespace notestream::app {

void print_remarks(const Tally& remarks);

// Runs `work` under a progress bar, and prints the closing summary, also when `work` throws. `parts` says
// whether it covers the detector, the sink or both. At --max-runtime it stops `work` through the activity.
void run_with_summary(const Call& call, unsigned parts, const std::function<void(Activity&)>& work);

// Of a run with --config.
void print_service(const Settings& settings, unsigned parts, const ServiceResult& result);

// `error` is null after a success.
void print_exported(const Settings& settings, const Exported& exported, const char* error);

void print_checked(const Settings& settings, const std::vector<Checked>& parts);

struct CheckedJob {
  std::string name;
  std::vector<Checked> parts;
};
// Of many, it prints only what is not fine.
void print_checked(const Settings& shared, const std::vector<CheckedJob>& jobs);

// The since-timestamp alone.
void print_since(const Settings& settings, std::optional<Instant> since);

}  // namespace notestream::app
