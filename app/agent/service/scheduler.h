#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "app/agent/service/follower.h"

namespace notestream::app {

// Decides which jobs are open. For one thread, which calls step() and wait() in turn.
class Scheduler {
 public:
  Scheduler(unsigned parts, std::size_t max_open, Board& board);

  // Takes in new and changed jobs, and leaves the others undisturbed.
  void add(std::vector<Job> jobs);
  // The same, and also drops the jobs that are not among them and tries failed ones again.
  void replace(std::vector<Job> jobs);

  void step();
  // Until a step is due, and `until` at most.
  void wait(SteadyTime until, const std::stop_token& stop);
  // For a one-time run.
  bool is_done() const;
  // Interrupts every turn, and gives the results by name.
  std::vector<JobResult> end();

 private:
  struct Waiter {
    Follower* follower;
    Follower::Need need;
  };
  struct Login {
    bool accepted = false;
    std::optional<std::string> refusal;
  };

  void change(const std::string& name, std::optional<Job> job);
  void close_ended();
  void apply_changes();
  std::vector<Waiter> find_waiters(SteadyTime now);
  // Gives how many could open if there were room.
  std::size_t open_waiters(const std::vector<Waiter>& waiters);
  bool may_log_in(const Follower& follower) const;
  void make_room(std::size_t wanted, SteadyTime now);

  std::size_t max_open_;
  Board& board_;
  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool is_woken_ = false;  // Guarded by `mutex_`.
  SteadyTime next_step_;
  Follower::Commons commons_;
  double phase_ = 0;
  std::map<std::string, Login> logins_;
  // What a job becomes once it is closed. Nothing for one that is removed.
  std::map<std::string, std::optional<Job>> changes_;
  std::vector<Follower*> open_;
  std::map<std::string, std::unique_ptr<Follower>> followers_;
};

}  // namespace notestream::app
