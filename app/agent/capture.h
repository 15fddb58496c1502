#pragma once

#include <functional>
#include <memory>

#include "app/agent/activity.h"
#include "app/agent/settings.h"

namespace notestream::app {

// The detector of one source, with its state. What it is given must outlive it.
class Capture {
 public:
  // Throws Error, and creates nothing, when the source cannot be opened or another detector has the state.
  Capture(const Settings& settings, stream::Log& log, Activity& activity,
          std::function<void()> on_log_ready = {});

  // One run.
  void run();
  // Runs until `stop` is requested. A failed run is logged and tried again.
  void follow(const std::stop_token& stop, const std::function<void()>& after_success = {});
  // Sends everything again. With a sink, also removes its surplus rows and points it at the new events.
  void resync(sinks::Sink* sink);
  void repair(const cdc::TargetContents& target) { detector_.repair(target, activity_.captured); }

 private:
  const Settings& settings_;
  Activity& activity_;
  cdc::Filter filter_;
  std::unique_ptr<cdc::Source> source_;
  state::Claim claim_;
  state::Ledger ledger_;
  cdc::Detector detector_;
};

}  // namespace notestream::app
