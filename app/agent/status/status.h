#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cdc/detector/outcome.h"
#include "proto/time.h"
#include "stream/log.h"

// Where each source and target stands. Nothing here holds a secret or a document's content. Times are by the
// agent's clock, except `since`.
namespace notestream::app {

enum class Phase : std::uint8_t {
  kWaiting,  // It has work, and waits for its turn.
  kWorking,
  kIdle,     // It is followed, and up to date.
  kFailing,  // Its last try failed.
  kPaused,
  kStopped,  // No process follows it.
};

struct Progress {
  std::uint64_t done = 0;
  std::uint64_t total = 0;  // 0 when it is unknown.
};

struct Failure {
  Instant time;
  std::string message;
  std::vector<std::string> unids;  // The first of those that it concerns.
};

struct PastRun {
  Instant started;
  double seconds = 0;
  cdc::Changes changes;
  std::uint64_t failed = 0;
  bool succeeded = false;
};

struct TargetStatus {
  std::string target;
  Phase phase = Phase::kStopped;
  stream::Bookmark offsets;
  std::optional<std::uint64_t> lag;  // Records of the log that it has yet to apply.
  std::uint64_t dead_letters = 0;    // Rows of _notestream_dead_letters.
  std::optional<Progress> progress;
  std::uint64_t applied = 0;  // Events, since the process started.
  std::optional<Instant> last_success;
  std::optional<Failure> last_error;
};

struct SourceStatus {
  std::string name;
  std::string location;  // Empty where this machine only applies.
  Phase phase = Phase::kStopped;
  std::optional<Instant> since;
  std::optional<Instant> last_success;
  std::optional<std::uint64_t> documents;
  std::optional<Progress> progress;
  // Newest first. A poll that found nothing is not among them.
  std::vector<PastRun> runs;
  std::optional<Failure> last_error;
  // From then on, the stub of a deletion that was not yet read may be purged.
  std::optional<Instant> stubs_purged_at;
  // These two count since the process started.
  cdc::Changes changes;
  std::uint64_t failed_runs = 0;
  std::vector<TargetStatus> targets;
};

// The text of `status --json`.
std::string status_json(const std::vector<SourceStatus>& sources);
std::string status_json(const std::vector<SourceStatus>& sources, const std::vector<std::string>& problems);
std::string_view phase_name(Phase phase);

}  // namespace notestream::app
