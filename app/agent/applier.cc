#include "app/agent/applier.h"

#include "base/backoff.h"

namespace notestream::app {

Applier::Applier(const Settings& settings, stream::Log& log, Activity& activity)
    : settings_(settings), log_(log), activity_(activity) {}

void Applier::connect() {
  if (reader_) return;
  sink_ = std::make_unique<sinks::Sink>(settings_.sink);
  reader_ = log_.reader(sink_->bookmark(), activity_.applying);
  events_.emplace(*reader_);
}

void Applier::apply(std::chrono::milliseconds longest_wait) {
  try {
    if (reader_) reader_->wait(longest_wait);
    connect();
    sink_->drain(*events_, activity_.applying, activity_.applied);
  } catch (const std::exception&) {
    events_.reset();
    reader_.reset();
    sink_.reset();
    throw;
  }
  activity_.applying.throw_if_stopped();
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
