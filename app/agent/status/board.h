#pragma once

#include <memory>
#include <string>
#include <vector>

#include "app/agent/job.h"
#include "app/agent/status/status.h"

namespace notestream::app {

// What a detector knows after a run.
struct RunReport {
  cdc::Changes changes;  // Of this run.
  std::uint64_t failed = 0;
  std::vector<Unid> unids;  // The first of the failed.
  std::string error;        // Empty after a success.
  std::optional<Instant> since;
  std::uint64_t documents = 0;
  std::optional<std::chrono::days> purge_interval;
  stream::Bookmark log_end;
};

// Takes the reports of one job, and keeps them in the state folder for `status`. Thread-safe. A report that
// changes little costs next to nothing, and none throws. A target is an index into Job::targets.
class Tracker {
 public:
  virtual ~Tracker() = default;

  // `task` shows the progress, and must live until run_ended() or run_stopped().
  virtual void run_began(const Task& task) = 0;
  // The counts of the run so far.
  virtual void run_advanced(const cdc::Changes& changes, const stream::Bookmark& log_end) = 0;
  virtual void run_ended(const RunReport& report) = 0;
  // Interrupted on request, which is no failure.
  virtual void run_stopped() = 0;
  // Outside a run, as when the source cannot be opened.
  virtual void source_failed(const std::string& error) = 0;
  // A closed source was seen to be unchanged, which counts as a successful poll.
  virtual void seen_unchanged() = 0;
  virtual void waiting() = 0;

  virtual void target_connected(std::size_t target, const stream::Bookmark& stored,
                                std::uint64_t dead_letters) = 0;
  // After each commit, and each time that there was nothing to apply. The counts are of that commit.
  virtual void target_applied(std::size_t target, const stream::Bookmark& stored, std::uint64_t events,
                              std::uint64_t dead_letters, std::uint64_t pending) = 0;
  virtual void target_failed(std::size_t target, const std::string& error) = 0;
};

// The trackers of one process. Thread-safe.
class Board {
 public:
  Board();
  ~Board();

  // Shows the job, in place of one of the same name. `parts` says whether this process runs its detector,
  // its sinks or both. The tracker starts from what the state folder remembers.
  std::shared_ptr<Tracker> track(const Job& job, unsigned parts);
  void forget(const std::string& name);
  // By name.
  std::vector<SourceStatus> snapshot() const;

  // The process calls this about once a second. It saves what has changed, and proves the process alive.
  void tick();
  std::chrono::steady_clock::time_point last_tick() const;

  // Faults of no one job: a reload that was refused, files that cannot be followed.
  void set_problems(std::vector<std::string> problems);
  std::vector<std::string> problems() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace notestream::app
