#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/agent/config/addresses.h"
#include "app/agent/config/layers.h"
#include "app/agent/config/pattern.h"
#include "app/agent/job.h"

namespace notestream::app::config {

// A job with all that no other may have too.
struct Candidate {
  Job job;
  int line = 0;
  std::vector<std::string> names;   // See name_keys().
  std::vector<std::string> tables;  // See tables_key().
};

// One [[source]], with everything read that its jobs need.
struct SourcePlan {
  struct Target {
    Entry origin;
    TargetUrl url;
    Draft draft;
  };

  // Reads no file. An empty `name` is the location's default. Throws UsageError, with the line.
  Candidate job(const Document& document, const std::string& name, const std::string& location) const;

  int line = 0;
  std::string name;      // For a pattern, what its files' names start with.
  std::string location;  // For a pattern, as it was written.
  std::optional<Pattern> pattern;
  bool is_named = false;  // By the user.
  bool paused = false;
  Draft draft;
  std::vector<Target> targets;
};

struct Plan {
  // Throws UsageError, with the line.
  static Plan of(const Document& document, unsigned parts, const Section& options);

  Settings shared;
  std::vector<SourcePlan> patterns;
  std::vector<SourcePlan> singles;
};

}  // namespace notestream::app::config
