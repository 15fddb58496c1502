#pragma once

#include <chrono>
#include <mutex>

#include "app/agent/status/board.h"
#include "app/agent/status/files.h"

namespace notestream::app {

// The Board's tracker. Reports only change memory; the Board calls the rest, from one thread at a time.
class JobTracker final : public Tracker {
 public:
  using Clock = std::chrono::steady_clock;
  enum class Saving : std::uint8_t {
    kRoutine,
    kAll,        // The files may be gone.
    kAtExit,     // What has failed stays failing, and the rest is stopped.
    kForgotten,  // All is stopped.
  };

  // `earlier` is the tracker that it replaces, if any.
  JobTracker(const Job& job, unsigned parts, std::string agent, const JobTracker* earlier);

  void run_began(const Task& task) override;
  void run_advanced(const cdc::Changes& changes, const stream::Bookmark& log_end) override;
  void run_ended(const RunReport& report) override;
  void run_stopped() override;
  void source_failed(const std::string& error) override;
  void seen_unchanged() override;
  void waiting() override;
  void target_connected(std::size_t target, const stream::Bookmark& stored,
                        std::uint64_t dead_letters) override;
  void target_applied(std::size_t target, const stream::Bookmark& stored, std::uint64_t events,
                      std::uint64_t dead_letters, std::uint64_t pending) override;
  void target_failed(std::size_t target, const std::string& error) override;

  const std::filesystem::path& state() const { return files_.state(); }
  // Thread-safe.
  SourceStatus status() const;
  void add_successes(AgentRecord& record) const;
  // False while the run may yet turn out to be bad input, which leaves nothing behind.
  bool may_leave_files() const;
  // Writes the records that have changed. Throws Error, and tries those again the next time.
  void save(Saving saving);
  // Where another process is the detector: learns from its record where the log ends.
  void read_log_end();

 private:
  // One file.
  struct Slot {
    std::string name;
    std::string key;
    bool changed = true;
    bool foreign = false;  // The file could not be read, and is left as it is.
    bool written = false;
    std::optional<Instant> saved_success;
  };
  struct Target {
    TargetRecord record;
    Slot slot;
    std::uint64_t backlog_done = 0;
  };

  template <typename Record>
  Record remembered(Slot& slot, const std::string& target);
  bool is_other_living_agent(const std::string& agent) const;
  void drop_mistaken_targets() const;
  void become_busy(Phase phase);
  void end_run();
  void fail(const std::string& error, const std::vector<Unid>& unids);
  DetectorRecord current_detector() const;
  template <typename Record>
  void save_record(std::unique_lock<std::mutex>& lock, Slot& slot, Record record, Saving saving);
  void write(const std::string& name, const std::string& text, bool settled, Saving saving) const;

  const StatusFiles files_;
  const std::string agent_;
  const bool detects_;
  const bool configured_;

  mutable std::mutex mutex_;
  bool settled_ = false;  // The input has proved good, or the source's folder was there before.
  DetectorRecord detector_;
  Slot slot_;
  Phase saved_phase_ = Phase::kStopped;
  std::uint64_t saved_done_ = 0;
  Clock::time_point busy_since_;
  const Task* task_ = nullptr;  // During a run.
  Instant run_started_;
  Clock::time_point run_clock_;
  cdc::Changes run_changes_;
  std::vector<Target> targets_;
  std::filesystem::file_time_type log_end_written_;
};

}  // namespace notestream::app
