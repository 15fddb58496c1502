#pragma once

#include <cstdint>
#include <vector>

#include "base/finding.h"
#include "stream/log.h"

// What `check` asks of a log. Nothing is created or changed. A failure throws Error, and leaves the findings
// up to there.
namespace notestream::stream {

enum class Use : std::uint8_t { kRead, kReadAndWrite };

// False when the log does not exist yet.
bool examine_log(const LogOptions& options, Use use, std::vector<Finding>& findings, const Task& task);
// For options that name a registry.
Finding examine_registry(const LogOptions& options, const Task& task);

}  // namespace notestream::stream
