#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "cdc/detector/filter.h"
#include "cdc/detector/outcome.h"
#include "cdc/detector/recovery.h"
#include "cdc/sources/source.h"
#include "state/ledger.h"
#include "stream/log.h"

namespace notestream::cdc {

struct DetectorOptions {
  std::string name;
  std::optional<Hundredths> grace;  // By default the source's own.
  Hundredths compare_every = std::chrono::hours(1);
  // The least time between two heartbeats; zero for none.
  std::chrono::milliseconds heartbeat = std::chrono::seconds(30);
  std::size_t batch_size = 8192;
  // When deferred, a full batch leaves only once the next is full: the latest schedule, and a repeatable one.
  std::launch sending = std::launch::async;
  bool accept_missing = false;
  std::string execute;  // A Notes agent to run after changes were delivered.
  // Called in each run once the log is known to exist, before the first event. It may throw.
  std::function<void()> on_log_ready;
  // Called with about the size of each event. False ends the run at its next note, with Stopped, once all
  // that it has read is delivered.
  std::function<bool(std::size_t)> on_event;
  // Called before each batch, with the end of those that the log has acknowledged.
  std::function<void(const stream::Bookmark&)> on_batch;
  std::chrono::steady_clock::time_point first_heartbeat;
};

// The run itself has succeeded.
class AgentFailed : public Error {
 public:
  using Error::Error;
};

// Finds what changed in one source and publishes it. For one thread. What it is given must outlive it.
class Detector {
 public:
  Detector(DetectorOptions options, Source& source, Filter& filter, state::Ledger& ledger, stream::Log& log,
           Task& task);
  ~Detector();

  // One poll, or a full comparison where a poll cannot be trusted. The checkpoint moves only if it returns;
  // after an exception it can be called again.
  void run(Outcome& outcome);

  // A run that sends every document again, deletes the target's rows that are gone, and accepts another
  // database than before. Returns the place in the log from which the target must go on.
  stream::Bookmark resync(const TargetContents& target, Outcome& outcome);

  // A run that also sends again the documents of these rows, or their deletions.
  void repair(const TargetContents& target, Outcome& outcome);

  std::chrono::steady_clock::time_point next_heartbeat() const { return heartbeat_at_; }

 private:
  class Run;
  void run_agent(Outcome& outcome);

  DetectorOptions options_;
  Source& source_;
  Filter& filter_;
  state::Ledger& ledger_;
  stream::Log& log_;
  Task& task_;

  std::unique_ptr<stream::Writer> writer_;
  std::optional<std::chrono::steady_clock::time_point> log_checked_at_;
  std::chrono::steady_clock::time_point select_again_at_;
  std::chrono::steady_clock::time_point heartbeat_at_;
  std::chrono::steady_clock::time_point agent_retry_at_;
  // After a successful run on a source that may be incomplete. The ledger stays distrusted, but there is
  // nothing to compare again until the source changes.
  std::optional<std::string> provisional_cursor_;
};

// Nothing stands for the beginning.
std::optional<Instant> since_timestamp(const state::Ledger& ledger);
// The next run sends again what changed after `since`, and enters without events what it passes over.
void set_since_timestamp(state::Ledger& ledger, std::optional<Instant> since);

}  // namespace notestream::cdc
