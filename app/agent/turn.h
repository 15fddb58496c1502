#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <stop_token>
#include <string>

#include "base/backoff.h"
#include "sinks/sink.h"

namespace notestream::app {

using SteadyTime = std::chrono::steady_clock::time_point;
inline SteadyTime steady_now() { return std::chrono::steady_clock::now(); }

inline Backoff service_backoff() { return Backoff(std::chrono::seconds(1), std::chrono::minutes(1)); }

// Where one target of a job stands. It outlasts the turns, and during one it belongs to the target's thread.
struct Lane {
  sinks::Applied applied;
  std::string error;  // Of the last try.
  Backoff backoff = service_backoff();
  SteadyTime retry_at;
  bool behind = false;    // The last turn may have left events unapplied.
  bool deferred = false;  // It waits for the permit for large work.
  bool needs_resync = false;
  std::atomic<bool> busy = false;  // With its first try of the turn, or with large work.
};

// One spell in which a job that shares its process is open: the link between its threads and the scheduler.
struct Turn {
  std::deque<Lane>& lanes;
  bool crowded = false;  // There are more jobs than may be open.
  // Asked again and again during large work. `to_the_end` is for work that cannot resume.
  std::function<bool(bool to_the_end)> may_grow;
  std::function<void()> before_poll;
  std::function<void()> after_delivery;
  std::function<void()> on_rest;  // `polling` or a lane's `busy` has become false.

  // Ends the turn after the present poll, once the targets have applied what there is.
  std::stop_source finish{};

  std::atomic<bool> polling = false;
  std::atomic<bool> source_opened = false;
  // The detector has sent so much that its memory should be given back.
  std::atomic<bool> worn = false;
  std::atomic<SteadyTime> worked_at{};  // Of the last change that was found or applied.

  // The scheduler reads these only after the turn.
  SteadyTime heartbeat_at{};
  bool deferred = false;  // The detector waits for the permit.
};

}  // namespace notestream::app
