#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "app/agent/activity.h"
#include "app/agent/settings.h"
#include "stream/group.h"

namespace notestream::app {

// Moves one log's events into one target. What it is given must outlive it.
class Applier {
 public:
  Applier(const Settings& settings, stream::Log& log, Activity& activity,
          stream::Sharing sharing = stream::Sharing::kAlone);

  // Connects to the target and finds its place in the log, unless that is done. Throws stream::LogMismatch.
  void connect();
  // Applies what the log holds now.
  void drain();
  // Applies events as they come, until `finish` is requested. With --follow it waits outages out.
  void follow(const std::stop_token& finish);

 private:
  void apply(std::chrono::milliseconds longest_wait);
  void apply_once(std::chrono::milliseconds longest_wait);
  void disconnect();

  const Settings& settings_;
  stream::Log& log_;
  Activity& activity_;
  stream::Sharing sharing_;
  std::unique_ptr<sinks::Sink> sink_;
  std::string target_id_;
  std::unique_ptr<stream::Group> group_;
  std::unique_ptr<stream::Reader> reader_;
  std::optional<stream::EventReader> events_;
};

}  // namespace notestream::app
