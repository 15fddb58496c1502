#include "app/agent/sync.h"

#include <exception>
#include <thread>

#include "app/agent/applier.h"
#include "app/agent/capture.h"
#include "base/log.h"
#include "sinks/mending.h"

namespace notestream::app {
namespace {

// Leaves the detector's run before it sends events that the resync would send again. Not an Error, so that
// nothing on the way tries again.
struct TargetOnOtherLog : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Sync {
 public:
  Sync(const Settings& settings, Activity& activity)
      : settings_(settings),
        activity_(activity),
        log_(stream::open_log(settings.log)),
        capture_(settings, *log_, activity, [this] { start_applying(); }) {}

  void run() {
    // Only a log that is replaced again and again can need a second resync, which --follow allows.
    for (bool healed = false;; healed = true) {
      try {
        run_both();
        return;
      } catch (const TargetOnOtherLog& mismatch) {
        if (healed && !settings_.follow) throw Error("{}", mismatch.what());
        log::debug("{}", mismatch.what());
        log::warn("{} cannot go on from this log: starting a resync",
                  sinks::describe_target(settings_.sink.url));
      }
      sinks::Sink sink(settings_.sink);
      capture_.resync(&sink);
    }
  }

 private:
  void run_both() {
    finish_ = {};
    applier_error_ = nullptr;
    const std::stop_callback on_stop(activity_.reading.stop_token(), [this] { finish_.request_stop(); });
    applier_.emplace(settings_, *log_, activity_);
    std::exception_ptr capture_error;
    try {
      if (settings_.follow) {
        capture_.follow(finish_.get_token(), [this] { start_applying(); });
      } else {
        capture_.run();
        start_applying();
      }
    } catch (const cdc::ResyncNeeded& need) {
      capture_error = std::make_exception_ptr(TargetOnOtherLog(need.what()));
    } catch (const std::exception&) {
      capture_error = std::current_exception();
    }
    finish_.request_stop();
    if (thread_.joinable()) thread_.join();
    applier_.reset();
    if (capture_error) std::rethrow_exception(capture_error);
    if (applier_error_) std::rethrow_exception(applier_error_);
  }

  // Not before the log exists, so that bad input leaves no empty target behind.
  void start_applying() {
    if (!applier_ || thread_.joinable()) return;
    try {
      applier_->connect();
    } catch (const stream::LogMismatch& mismatch) {
      throw TargetOnOtherLog(mismatch.what());
    } catch (const TransientError& error) {
      // The thread tries again, and reports it.
      log::debug("{}", error.what());
    } catch (const Error& error) {
      // Most often a mistyped URL or password. Waiting will not cure it, so the detector does not go on.
      throw std::runtime_error(error.what());
    }
    thread_ = std::jthread([this, &applier = *applier_] { apply(applier); });
  }

  void apply(Applier& applier) {
    try {
      applier.follow(finish_.get_token());
      applier.drain();
    } catch (const stream::LogMismatch& mismatch) {
      applier_error_ = std::make_exception_ptr(TargetOnOtherLog(mismatch.what()));
    } catch (const std::exception&) {
      applier_error_ = std::current_exception();
    }
    finish_.request_stop();
  }

  const Settings& settings_;
  Activity& activity_;
  std::unique_ptr<stream::Log> log_;
  Capture capture_;
  std::optional<Applier> applier_;
  std::stop_source finish_;
  std::exception_ptr applier_error_;
  std::jthread thread_;
};

}  // namespace

void sync(const Settings& settings, Activity& activity) { Sync(settings, activity).run(); }

void resync(const Settings& settings, Activity& activity) {
  const auto log = stream::open_log(settings.log);
  Capture capture(settings, *log, activity);
  if (settings.sink.url.empty()) {
    capture.resync(nullptr);
    return;
  }
  sinks::restore_dropped(settings.sink);
  {
    sinks::Sink sink(settings.sink);
    capture.resync(&sink);
  }
  Applier(settings, *log, activity).drain();
}

}  // namespace notestream::app
