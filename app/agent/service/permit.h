#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <string>

#include "app/agent/turn.h"

namespace notestream::app {

// The one permit for large work, which is what bounds the memory of a process with many jobs. Thread-safe.
class Permit {
 public:
  struct Request {
    std::string job;
    // A change to a source that was in sync. It goes before first loads and those who have had a slice.
    bool urgent = false;
    // How long the job may keep the permit while others wait.
    std::chrono::steady_clock::duration slice = std::chrono::steady_clock::duration::max();
  };
  enum class Answer : std::uint8_t {
    kGranted,
    kQueued,
    kSliceOver,  // The job is queued again, and holds the permit until release().
  };
  Answer ask(const Request& request, SteadyTime now);
  // False when the job did not hold it.
  bool release(const std::string& job);
  // Without taking it. A job that is queued keeps its place.
  void enqueue(const Request& request);
  void leave_queue(const std::string& job);

  // The job that would get it now. Empty when it is held, or nobody waits.
  std::string next() const;

 private:
  const std::deque<std::string>& first_queue() const;
  void add(const std::string& job, bool urgent);

  mutable std::mutex mutex_;
  std::string holder_;
  SteadyTime held_since_;
  bool slice_over_ = false;
  std::deque<std::string> urgent_;
  std::deque<std::string> patient_;
  int urgent_in_a_row_ = 0;
};

}  // namespace notestream::app
