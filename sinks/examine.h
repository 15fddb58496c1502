#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/finding.h"
#include "sinks/sink.h"

namespace notestream::sinks {

struct Contents {
  std::string replica_id;
  stream::Bookmark bookmark;
};

// What `check` asks of a target. Nothing is created, changed or locked. Gives nothing for a target without
// usable tables of this source. Throws Error when it cannot connect.
std::optional<Contents> examine_target(const SinkOptions& options, std::vector<Finding>& findings);

struct Standing {
  stream::Bookmark bookmark;
  std::uint64_t dead_letters = 0;
};

// What `status` asks of a target, as harmlessly. One without tables stands at the beginning. Throws Error.
Standing inspect_target(const SinkOptions& options);

}  // namespace notestream::sinks
