#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/agent/status/status.h"
#include "base/error.h"

// What the status files hold.
namespace notestream::app {

struct DetectorRecord {
  SourceStatus status;  // Without its targets.
  std::optional<std::chrono::days> purge_interval;
  stream::Bookmark log_end;
  std::string agent;  // The ID of the process that has it in hand. Empty once that has let go.
};

struct TargetRecord {
  TargetStatus status;  // Its lag is what the sink last saw.
  std::string agent;
};

// What a running process says once for all its jobs.
struct AgentRecord {
  std::map<std::string, Instant> successes;  // By record_key(). They can be newer than the records' own.
  std::vector<std::string> problems;
};

// Tells a source's detector, whose `target` is empty, and its targets from all others.
std::string record_key(std::string_view source, std::string_view target = {});

// A later version of the program wrote the file.
class NewerFormat : public Error {
 public:
  using Error::Error;
};

std::string encode(const DetectorRecord& record);
std::string encode(const TargetRecord& record);
std::string encode(const AgentRecord& record);
// These throw NewerFormat, and Error for a damaged text.
void decode(std::string_view text, DetectorRecord& record);
void decode(std::string_view text, TargetRecord& record);
void decode(std::string_view text, AgentRecord& record);

// How many records lie between `offsets` and `end`. Nothing when they are not of one log.
std::optional<std::uint64_t> records_between(const stream::Bookmark& offsets, const stream::Bookmark& end);

// Joins the halves, and works out the lags and the time of the purge.
SourceStatus combine(DetectorRecord detector, std::vector<TargetRecord> targets);

// A source's location without a login or parameters.
std::string shown_location(const std::string& location);

}  // namespace notestream::app
