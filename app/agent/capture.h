#pragma once

#include <functional>
#include <memory>

#include "app/agent/activity.h"
#include "app/agent/settings.h"
#include "app/agent/status/board.h"

namespace notestream::app {

// Leaves the detector's run before it sends events that the resync would send again. Not an Error, so that
// nothing on the way tries again.
struct TargetOnOtherLog : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The detector of one source, with its state. What it is given must outlive it.
class Capture {
 public:
  // Throws Error, and creates nothing, when the source cannot be opened or another detector has the state.
  Capture(const Settings& settings, stream::Log& log, Activity& activity, Tracker* tracker = nullptr);

  // One run.
  void run();
  struct Following {
    std::function<void()> before_poll;
    std::function<void()> after_delivery;
    bool retry = true;  // Whether a failed run is logged and tried again, or thrown.
  };
  // Runs until `stop` is requested.
  void follow(const std::stop_token& stop, const Following& following);
  // Sends everything again. With a sink, also removes its surplus rows and points it at the new events.
  void resync(sinks::Sink* sink);
  // A resync that nobody has asked for. Throws Error when the target holds another database.
  void heal(sinks::Sink& sink);
  void repair(const cdc::TargetContents& target);

  std::chrono::steady_clock::time_point next_heartbeat() const { return detector_.next_heartbeat(); }

 private:
  cdc::DetectorOptions detector_options();
  void track(const std::function<void()>& run);
  void note_checkpoint();
  cdc::Changes changes_of_run() const;

  const Settings& settings_;
  Activity& activity_;
  Tracker* tracker_;
  cdc::Changes before_run_;
  cdc::Filter filter_;
  std::unique_ptr<cdc::Source> source_;
  state::Claim claim_;
  state::Ledger ledger_;
  cdc::Detector detector_;
};

}  // namespace notestream::app
