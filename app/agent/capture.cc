#include "app/agent/capture.h"

#include "app/agent/file_watcher.h"
#include "app/agent/repair.h"
#include "base/backoff.h"
#include "base/log.h"
#include "cdc/detector/outbox.h"
#include "cdc/detector/trust.h"

namespace notestream::app {
namespace {

std::unique_ptr<cdc::Source> open_source(const Settings& settings) {
  auto source = cdc::make_source(settings.source);
  if (!settings.detector.execute.empty() && !source->is_server())
    throw UsageError("--execute needs a Domino server as the source");
  source->open();
  return source;
}

}  // namespace

Capture::Capture(const Settings& settings, stream::Log& log, Activity& activity, Tracker* tracker)
    : settings_(settings),
      activity_(activity),
      tracker_(tracker),
      filter_(settings.filter),
      source_(open_source(settings)),
      claim_(settings.folder()),
      ledger_(state::Ledger::open(settings.folder().ledger())),
      detector_(detector_options(), *source_, filter_, ledger_, log, activity.reading) {
  note_checkpoint();
}

cdc::DetectorOptions Capture::detector_options() {
  cdc::DetectorOptions options = settings_.detector;
  options.on_log_ready = [this] {
    if (settings_.detector.on_log_ready) settings_.detector.on_log_ready();
    claim_.keep();
  };
  if (tracker_ != nullptr)
    options.on_batch = [this](const stream::Bookmark& end) { tracker_->run_advanced(changes_of_run(), end); };
  return options;
}

void Capture::note_checkpoint() {
  activity_.since = cdc::since_timestamp(ledger_);
  if (const auto& checkpoint = ledger_.checkpoint())
    activity_.compared_at = state::instant_at(checkpoint->compared_at());
}

cdc::Changes Capture::changes_of_run() const {
  const cdc::Changes& all = activity_.captured.changes;
  return {.created = all.created - before_run_.created,
          .updated = all.updated - before_run_.updated,
          .deleted = all.deleted - before_run_.deleted};
}

void Capture::track(const std::function<void()>& run) {
  const auto ended = [this](const char* error) {
    if (tracker_ == nullptr) return;
    const cdc::Outcome& outcome = activity_.captured;
    tracker_->run_ended({.changes = changes_of_run(),
                         .failed = outcome.failed,
                         .unids = outcome.failed_unids,
                         .error = error,
                         .since = activity_.since,
                         .documents = ledger_.head().live_notes(),
                         .purge_interval = outcome.purge_interval,
                         .log_end = cdc::bookmark_of(ledger_.head().log())});
  };
  const auto stopped = [this] {
    if (tracker_ == nullptr) return;
    tracker_->run_advanced(changes_of_run(), cdc::bookmark_of(ledger_.head().log()));
    tracker_->run_stopped();
  };
  before_run_ = activity_.captured.changes;
  if (tracker_ != nullptr) tracker_->run_began(activity_.reading);
  try {
    run();
  } catch (const Stopped&) {
    stopped();
    throw;
  } catch (const TargetOnOtherLog&) {
    stopped();
    throw;
  } catch (const cdc::AgentFailed& error) {
    note_checkpoint();
    ended(error.what());
    throw;
  } catch (const std::exception& error) {
    ended(error.what());
    throw;
  }
  note_checkpoint();
  ended("");
}

void Capture::run() {
  track([this] { detector_.run(activity_.captured); });
}

void Capture::repair(const cdc::TargetContents& target) {
  track([&] { detector_.repair(target, activity_.captured); });
}

void Capture::follow(const std::stop_token& stop, const Following& following) {
  FileWatcher watcher(settings_.source.location);
  Backoff backoff(std::min(settings_.interval, Backoff::Duration(1000)));
  const auto log_changes = [this] {
    if (const cdc::Changes changes = changes_of_run(); changes.total() > 0) {
      log::info("{}: {} created, {} updated, {} deleted", settings_.name, changes.created, changes.updated,
                changes.deleted);
    }
  };
  while (!stop.stop_requested()) {
    auto pause = settings_.interval;
    const auto began = std::chrono::steady_clock::now();
    try {
      following.before_poll();
      serve_repairs(settings_, *this);
      run();
      backoff.reset();
      log_changes();
      following.after_delivery();
      // A change waits for the next poll to begin. The floor gives a slow server some rest.
      const auto took = std::chrono::floor<decltype(pause)>(std::chrono::steady_clock::now() - began);
      pause = std::max(pause - took, pause / 4);
    } catch (const Stopped&) {
      log_changes();
      throw;
    } catch (const UsageError&) {
      throw;
    } catch (const cdc::AgentFailed& error) {
      log::error("{}", error.what());
      following.after_delivery();
    } catch (const cdc::LoginRefused&) {
      throw;
    } catch (const cdc::ResyncNeeded&) {
      throw;
    } catch (const state::Broken&) {
      throw;
    } catch (const Error& error) {
      if (!following.retry) throw;
      pause = backoff.next_after(error);
    }
    watcher.wait(pause, stop);
  }
}

void Capture::heal(sinks::Sink& sink) {
  cdc::require_same_database(settings_.name, sink.replica_id(), source_->open().replica_id);
  resync(&sink);
}

void Capture::resync(sinks::Sink* sink) {
  cdc::TargetContents target;
  if (sink != nullptr) {
    target = {.highest_version = sink->highest_version(),
              .replica_id = sink->replica_id(),
              .for_each_live_row = [sink](const auto& visit) { sink->for_each_live_row(visit); }};
  }
  stream::Bookmark start;
  track([&] { start = detector_.resync(target, activity_.captured); });
  if (sink != nullptr) sink->restart_at(start, ledger_.head().replica_id());
}

}  // namespace notestream::app
