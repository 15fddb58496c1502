#pragma once

#include <memory>
#include <optional>
#include <thread>

#include "app/agent/activity.h"
#include "app/agent/job.h"
#include "app/agent/service/permit.h"
#include "app/agent/service/result.h"
#include "app/agent/service/stamp.h"
#include "app/agent/status/board.h"
#include "app/agent/turn.h"

namespace notestream::app {

// One job among many. While it is open, a thread runs its turn. While it is closed it holds no thread, file
// or connection, and knows when it needs the next turn. For the scheduler's thread.
class Follower {
 public:
  // What the followers of a process have in common. It must outlive them.
  struct Commons {
    unsigned parts = 0;
    std::size_t jobs = 0;  // Those that are not paused.
    std::size_t unwatched_jobs = 0;
    bool crowded = false;
    Permit permit{};
    std::function<void()> wake{};  // From any thread: a turn has ended, or has come to rest.
  };

  // `phase`, from 0 to 1, spreads the heartbeats of many.
  Follower(Job job, std::shared_ptr<Tracker> tracker, Commons& commons, double phase);
  ~Follower();

  const Job& job() const { return job_; }
  const std::string& name() const { return job_.source.name; }
  // Whether its changes can be seen without opening it.
  bool is_watched() const { return !watched_.empty(); }
  // The same for the jobs that log in to one server with one secret. Empty for any other job.
  const std::string& login() const { return login_; }

  // While it is closed:
  struct Need {
    bool urgent = false;  // A source that was in sync has changed, or the permit is waiting for it.
    SteadyTime since;
  };
  // Looks at the source if that is due.
  std::optional<Need> need(SteadyTime now, const std::string& next_for_permit);
  // When need() has to be called again at the latest.
  SteadyTime next_look() const { return look_at_; }
  void note_waiting();
  // For a login that was refused: no turn until forgive().
  void lock_out(const std::string& error);
  // Tries again now whatever has failed.
  void forgive();
  // For a one-time run.
  bool is_done() const;
  void open(bool urgent);
  JobResult result() const;

  // While it is open:
  bool is_open() const { return open_ != nullptr; }
  bool is_urgent() const;
  bool is_resting() const;
  bool is_worn() const;
  bool is_closing() const;
  bool has_opened_source() const;
  SteadyTime worked_at() const;
  void finish();
  void interrupt();
  bool has_ended() const;
  // Waits for the turn's end. Gives the server's words if it refused the login.
  std::optional<std::string> close();

 private:
  struct Open;
  void run(Open& open);
  bool may_grow(bool to_the_end);
  Stamp stamp() const;
  bool has_detector() const { return (commons_.parts & kDetector) != 0; }
  bool awaits_permit() const;
  void look(SteadyTime now);
  void plan(const Open& open, SteadyTime now);

  Job job_;
  std::shared_ptr<Tracker> tracker_;
  Commons& commons_;
  double phase_;
  std::chrono::milliseconds heartbeat_;  // As it was set, or the default for few sources.
  std::filesystem::path watched_;
  std::filesystem::path ledger_mark_;  // Changes when another command opens the ledger to write.
  std::string login_;

  std::deque<Lane> lanes_;
  JobResult result_;
  Backoff backoff_ = service_backoff();
  bool in_sync_ = false;   // A turn has left nothing to detect.
  bool polled_ = false;    // The last turn's detector came to an end, well or not.
  bool deferred_ = false;  // The detector waits for the permit.
  bool locked_out_ = false;
  bool shown_waiting_ = false;
  std::atomic<int> slices_ = 0;  // That the present large work has used up.
  std::atomic<bool> slice_over_ = false;

  Stamp seen_;  // From before the last poll.
  std::uint64_t ledger_seen_ = 0;
  std::optional<SteadyTime> changed_at_;
  SteadyTime look_at_;
  SteadyTime due_at_ = steady_now();  // Of a turn without any change.
  SteadyTime heartbeat_at_;
  std::unique_ptr<Open> open_;
};

}  // namespace notestream::app
