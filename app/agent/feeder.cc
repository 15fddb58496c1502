#include "app/agent/feeder.h"

#include <utility>

#include "app/agent/capture.h"
#include "base/log.h"
#include "base/log_context.h"

namespace notestream::app {
namespace {

using std::chrono::milliseconds;

// A sink's buffers and caches grow with what it has written, so one that shares its process starts afresh.
constexpr std::uint64_t kEventsPerConnection = 1000;

}  // namespace

Feeder::Feeder(const Settings& settings, std::size_t target, Lane& lane, Context context)
    : settings_(settings),
      target_(target),
      lane_(lane),
      context_(std::move(context)),
      own_activity_(context_.activity.applying.stop_token()),
      activity_(context_.turn != nullptr ? own_activity_ : context_.activity) {}

void Feeder::start() {
  if (thread_.joinable()) return;
  if (context_.turn == nullptr && context_.has_detector) {
    try {
      applier().connect();
    } catch (const stream::LogMismatch& mismatch) {
      lane_.needs_resync = true;
      throw TargetOnOtherLog(mismatch.what());
    } catch (const TransientError& error) {
      // The thread tries again, and reports it.
      log::debug("{}", error.what());
    } catch (const Error& error) {
      // Most often a mistyped URL or password. Waiting will not cure it, so the detector does not go on.
      context_.tracker.target_failed(target_, error.what());
      throw std::runtime_error(error.what());
    }
  }
  thread_ = std::jthread([this] {
    std::optional<log::SourceScope> scope;
    if (context_.turn != nullptr) scope.emplace(settings_.name);
    try {
      feed();
    } catch (const std::exception&) {
      error_ = std::current_exception();
      context_.finish.request_stop();
    }
    applier_.reset();
    lane_.applied += std::exchange(own_activity_.applied, {});
  });
}

std::exception_ptr Feeder::join() {
  if (thread_.joinable()) thread_.join();
  applier_.reset();
  return std::exchange(error_, nullptr);
}

Applier& Feeder::applier() {
  if (applier_) return *applier_;
  const Turn* turn = context_.turn;
  // Joining a group takes seconds, which is too long for one who takes turns.
  const bool in_group = settings_.follow && !context_.has_detector && (turn == nullptr || !turn->crowded);
  Applier::Options options{.sharing = in_group ? stream::Sharing::kInGroup : stream::Sharing::kAlone,
                           .tracker = &context_.tracker,
                           .target = target_,
                           .may_halve = turn == nullptr && !context_.has_detector};
  if (turn != nullptr) options.may_go_on = [this] { return may_go_on(); };
  return applier_.emplace(settings_, context_.log, activity_, std::move(options));
}

void Feeder::feed() {
  for (bool last = false; !last;) {
    last = context_.finish.stop_requested();
    lane_.behind = true;
    if (!is_ready()) {
      rest();
      if (!last) Task(context_.finish.get_token()).sleep(milliseconds(100));
    } else if (lane_.needs_resync) {
      ask_for_resync();
      return;
    } else {
      step(last);
    }
  }
}

bool Feeder::is_ready() {
  activity_.applying.throw_if_stopped();
  if (!settings_.follow && !lane_.error.empty()) return false;
  return steady_now() >= lane_.retry_at && (!lane_.deferred || may_go_on());
}

bool Feeder::may_go_on() {
  lane_.deferred = !context_.turn->may_grow(false);
  if (!lane_.deferred) lane_.busy = was_large_ = true;
  return !lane_.deferred;
}

void Feeder::step(bool last) {
  const bool alone = context_.turn == nullptr;
  try {
    apply(last);
    lane_.error.clear();
    lane_.backoff.reset();
    lane_.behind = lane_.deferred;
  } catch (const Stopped&) {
    throw;
  } catch (const stream::LogMismatch& mismatch) {
    if (context_.has_detector) {
      log::debug("{}", mismatch.what());
      lane_.needs_resync = true;
      ask_for_resync();
      return;
    }
    const Error error("{}: run `notestream resync SOURCE --to {}` with the options of `capture`",
                      mismatch.what(), sinks::describe_target(settings_.sink.url));
    fail(error, alone);
    if (alone) throw Error("{}", error.what());
  } catch (const std::exception& error) {
    const bool waits = settings_.follow && dynamic_cast<const TransientError*>(&error) != nullptr;
    fail(error, alone && !waits);
    if (alone && !waits) throw;
  }
  rest();
}

void Feeder::apply(bool last) {
  const Turn* turn = context_.turn;
  // The end of a run or of a turn comes this much after the detector's at most.
  const milliseconds patience(!settings_.follow ? 10 : turn != nullptr && turn->crowded ? 25 : 500);
  const std::uint64_t before = activity_.applied.events;
  applier().apply(last ? milliseconds() : patience);
  if (turn == nullptr) return;
  const std::uint64_t events = activity_.applied.events;
  if (events > before) context_.turn->worked_at = steady_now();
  if (lane_.deferred) {
    applier_.reset();
  } else if (!turn->polling && (was_large_ || events - events_at_connect_ >= kEventsPerConnection)) {
    applier().disconnect();
  } else {
    return;
  }
  was_large_ = false;
  events_at_connect_ = events;
}

void Feeder::fail(const std::exception& error, bool ends_job) {
  context_.tracker.target_failed(target_, error.what());
  lane_.error = error.what();
  lane_.behind = true;
  lane_.deferred = false;
  if (ends_job) return;
  if (settings_.follow) {
    lane_.retry_at = steady_now() + lane_.backoff.next_after(Error("{}", error.what()));
  } else {
    log::error("{}", error.what());
  }
}

void Feeder::ask_for_resync() {
  context_.wants_resync = true;
  context_.finish.request_stop();
}

void Feeder::rest() {
  if (lane_.busy.exchange(false) && context_.turn != nullptr) context_.turn->on_rest();
}

}  // namespace notestream::app
