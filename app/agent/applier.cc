#include "app/agent/applier.h"

#include <typeinfo>

#include "base/backoff.h"
#include "base/log.h"
#include "sinks/mending.h"

namespace notestream::app {
namespace {

// The database's own error names what is gone, but not the way back.
void throw_if_dropped(const sinks::SinkOptions& options) {
  std::string dropped;
  try {
    dropped = sinks::describe_dropped(options);
  } catch (const Error& error) {
    log::debug("{}", error.what());
  }
  if (!dropped.empty()) throw Error("{}", dropped);
}

}  // namespace

Applier::Applier(const Settings& settings, stream::Log& log, Activity& activity, stream::Sharing sharing)
    : settings_(settings), log_(log), activity_(activity), sharing_(sharing) {}

void Applier::connect() {
  if (reader_) return;
  // A mistyped name must leave no empty target behind.
  if (target_id_.empty()) log_.require(activity_.applying);
  sink_ = std::make_unique<sinks::Sink>(settings_.sink);
  if (target_id_ != sink_->target_id()) group_.reset();
  target_id_ = sink_->target_id();
  if (!group_) group_ = log_.group(target_id_, sharing_, activity_.applying);
  reader_ = group_->reader(sink_->bookmark());
  events_.emplace(*reader_);
}

void Applier::disconnect() {
  events_.reset();
  reader_.reset();
  sink_.reset();
}

void Applier::apply_once(std::chrono::milliseconds longest_wait) {
  if (reader_) reader_->wait(longest_wait);
  if (group_ && group_->rebalance()) disconnect();
  connect();
  sink_->drain(*events_, activity_.applying, activity_.applied,
               [this](const stream::Bookmark& stored) { group_->mirror(stored); });
}

void Applier::apply(std::chrono::milliseconds longest_wait) {
  constexpr int kTries = 4;
  Backoff backoff;
  for (int tries = 1;; ++tries) {
    try {
      apply_once(longest_wait);
      activity_.applying.throw_if_stopped();
      return;
    } catch (const sinks::Contention& error) {
      disconnect();
      if (tries == kTries) throw;
      activity_.applying.sleep(backoff.next_after(error));
      activity_.applying.throw_if_stopped();
    } catch (const std::exception& error) {
      const bool refused = sink_ && typeid(error) == typeid(Error);
      disconnect();
      // Other members may still reach the target.
      group_.reset();
      if (refused) throw_if_dropped(settings_.sink);
      throw;
    }
  }
}

void Applier::drain() { apply({}); }

void Applier::follow(const std::stop_token& finish) {
  // A one-time sync ends this much after its detector at most; nothing else waits for it.
  const std::chrono::milliseconds patience(settings_.follow ? 500 : 10);
  Backoff backoff;
  while (!finish.stop_requested()) {
    try {
      apply(patience);
      backoff.reset();
    } catch (const TransientError& error) {
      if (!settings_.follow) throw;
      Task(finish).sleep(backoff.next_after(error));
    }
  }
}

}  // namespace notestream::app
