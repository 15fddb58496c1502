#include "app/agent/applier.h"

#include <future>
#include <typeinfo>
#include <utility>

#include "base/backoff.h"
#include "base/log.h"
#include "sinks/mending.h"
#include "sinks/parallel.h"

namespace notestream::app {
namespace {

// Below this many records, a second connection does not pay for its setting up.
constexpr std::uint64_t kLargeBacklog = 50'000;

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

Applier::Applier(const Settings& settings, stream::Log& log, Activity& activity, Options options)
    : settings_(settings),
      log_(log),
      activity_(activity),
      options_(std::move(options)),
      reported_events_(activity.applied.events),
      reported_letters_(activity.applied.tally[sinks::kDeadLetters]) {}

void Applier::connect() {
  if (reader_) return;
  // A mistyped name must leave no empty target behind.
  if (target_id_.empty()) log_.require(activity_.applying);
  sink_ = std::make_unique<sinks::Sink>(settings_.sink);
  if (target_id_ != sink_->target_id()) group_.reset();
  target_id_ = sink_->target_id();
  if (!group_) group_ = log_.group(target_id_, options_.sharing, activity_.applying);
  const std::uint64_t letters = options_.tracker != nullptr ? sink_->dead_letters() : 0;
  reader_ = group_->reader(sink_->bookmark());
  events_.emplace(*reader_);
  if (options_.tracker != nullptr)
    options_.tracker->target_connected(options_.target, sink_->bookmark(), letters);
}

void Applier::report(const stream::Bookmark& stored) {
  if (options_.tracker == nullptr) return;
  const std::uint64_t events = activity_.applied.events;
  const std::uint64_t letters = activity_.applied.tally[sinks::kDeadLetters];
  options_.tracker->target_applied(options_.target, stored, events - std::exchange(reported_events_, events),
                                   letters - std::exchange(reported_letters_, letters), reader_->pending());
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
  if (options_.may_halve && reader_->pending() >= kLargeBacklog && group_->can_halve() &&
      sinks::writes_in_parallel(settings_.sink.url)) {
    // A target's first batch stores the offset of every partition, so each half would overtake the other.
    if (sink_->bookmark().partitions.empty()) drain_sink([] { return false; });
    drain_in_halves();
  } else {
    drain_sink(options_.may_go_on);
  }
  report(sink_->bookmark());
}

// One connection keeps only one of the server's cores busy. The halves are like two members of a group: they
// share no document, and each commits its own partitions' offsets.
void Applier::drain_in_halves() {
  events_.reset();
  reader_ = group_->half(sink_->bookmark(), false);
  events_.emplace(*reader_);
  std::stop_source stop;
  const std::stop_callback on_stop(activity_.applying.stop_token(), [&stop] { stop.request_stop(); });
  sinks::Applied applied;
  std::future<void> second = std::async(std::launch::async, [&] {
    sinks::Sink sink(settings_.sink);
    const auto reader = group_->half(sink.bookmark(), true);
    stream::EventReader events(*reader);
    Task task(stop.get_token());
    sink.drain(events, task, applied);
  });
  const auto join = [&] {
    second.wait();
    activity_.applied += applied;
  };
  try {
    drain_sink(options_.may_go_on);
  } catch (const std::exception&) {
    stop.request_stop();
    join();
    throw;
  }
  join();
  second.get();
  // Only the target knows both halves' offsets.
  disconnect();
  connect();
}

void Applier::drain_sink(const std::function<bool()>& may_go_on) {
  sink_->drain(
      *events_, activity_.applying, activity_.applied,
      [this](const stream::Bookmark& stored) {
        group_->mirror(stored);
        report(stored);
      },
      may_go_on);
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

}  // namespace notestream::app
