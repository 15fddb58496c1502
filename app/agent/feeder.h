#pragma once

#include <exception>
#include <optional>
#include <thread>

#include "app/agent/applier.h"
#include "app/agent/turn.h"

namespace notestream::app {

// The thread that feeds one target of a job. What it is given must outlive it.
class Feeder {
 public:
  struct Context {
    stream::Log& log;
    Activity& activity;  // The job's.
    Tracker& tracker;
    Turn* turn;  // Null for a job that runs alone.
    bool has_detector;
    // On request the thread applies what is left and ends. It makes the request itself to ask for a resync
    // and, in a job that runs alone, when it gives up.
    std::stop_source finish;
    std::atomic<bool>& wants_resync;
  };
  Feeder(const Settings& settings, std::size_t target, Lane& lane, Context context);

  // Unless it has started. A job that runs alone connects first, and throws what waiting will not cure.
  void start();
  // Gives what ended the thread before its time, if anything.
  std::exception_ptr join();

  // Notes a failure. Unless that ends the job, also logs it and sets when the next try is due.
  void fail(const std::exception& error, bool ends_job = false);

 private:
  Applier& applier();
  void feed();
  bool is_ready();
  void step(bool last);
  void apply(bool last);
  bool may_go_on();
  void ask_for_resync();
  void rest();

  const Settings& settings_;
  std::size_t target_;
  Lane& lane_;
  Context context_;
  Activity own_activity_;
  Activity& activity_;
  std::optional<Applier> applier_;
  bool was_large_ = false;
  std::uint64_t events_at_connect_ = 0;
  std::exception_ptr error_;
  std::jthread thread_;
};

}  // namespace notestream::app
