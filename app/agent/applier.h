#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "app/agent/activity.h"
#include "app/agent/settings.h"
#include "app/agent/status/board.h"
#include "stream/group.h"

namespace notestream::app {

// Moves one log's events into one target. What it is given must outlive it.
class Applier {
 public:
  struct Options {
    stream::Sharing sharing = stream::Sharing::kAlone;
    Tracker* tracker = nullptr;
    std::size_t target = 0;             // For the tracker.
    std::function<bool()> may_go_on{};  // See Sink::drain().
    bool may_halve = false;  // A large backlog may take a second connection, and as much memory again.
  };
  Applier(const Settings& settings, stream::Log& log, Activity& activity, Options options);
  Applier(const Settings& settings, stream::Log& log, Activity& activity)
      : Applier(settings, log, activity, Options()) {}

  // Connects to the target and finds its place in the log, unless that is done. Throws stream::LogMismatch.
  void connect();
  // Applies what the log holds now.
  void drain();
  // The same, after waiting for an event if there is none.
  void apply(std::chrono::milliseconds longest_wait);
  // Frees the memory of the sink and the reader. The next call connects again.
  void disconnect();

 private:
  void apply_once(std::chrono::milliseconds longest_wait);
  void drain_sink(const std::function<bool()>& may_go_on);
  void drain_in_halves();
  void report(const stream::Bookmark& stored);

  const Settings& settings_;
  stream::Log& log_;
  Activity& activity_;
  Options options_;
  std::uint64_t reported_events_;
  std::uint64_t reported_letters_;
  std::unique_ptr<sinks::Sink> sink_;
  std::string target_id_;
  std::unique_ptr<stream::Group> group_;
  std::unique_ptr<stream::Reader> reader_;
  std::optional<stream::EventReader> events_;
};

}  // namespace notestream::app
