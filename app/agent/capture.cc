#include "app/agent/capture.h"

#include "app/agent/file_watcher.h"
#include "app/agent/repair.h"
#include "base/backoff.h"
#include "base/log.h"

namespace notestream::app {
namespace {

std::unique_ptr<cdc::Source> open_source(const Settings& settings) {
  auto source = cdc::make_source(settings.source);
  if (!settings.detector.execute.empty() && !source->is_server())
    throw UsageError("--execute needs a Domino server as the source");
  source->open();
  return source;
}

cdc::DetectorOptions with_hook(cdc::DetectorOptions options, state::Claim& claim,
                               std::function<void()> on_log_ready) {
  options.on_log_ready = [&claim, on_log_ready = std::move(on_log_ready)] {
    if (on_log_ready) on_log_ready();
    claim.keep();
  };
  return options;
}

}  // namespace

Capture::Capture(const Settings& settings, stream::Log& log, Activity& activity,
                 std::function<void()> on_log_ready)
    : settings_(settings),
      activity_(activity),
      filter_(settings.filter),
      source_(open_source(settings)),
      claim_(settings.folder()),
      ledger_(state::Ledger::open(settings.folder().ledger())),
      detector_(with_hook(settings.detector, claim_, std::move(on_log_ready)), *source_, filter_, ledger_,
                log, activity.reading) {
  activity_.since = cdc::since_timestamp(ledger_);
}

void Capture::run() {
  try {
    detector_.run(activity_.captured);
  } catch (const cdc::AgentFailed&) {
    activity_.since = cdc::since_timestamp(ledger_);
    throw;
  }
  activity_.since = cdc::since_timestamp(ledger_);
}

void Capture::follow(const std::stop_token& stop, const std::function<void()>& after_success) {
  FileWatcher watcher(settings_.source.location);
  Backoff backoff(std::min(settings_.interval, Backoff::Duration(1000)));
  while (!stop.stop_requested()) {
    auto pause = settings_.interval;
    try {
      const cdc::Changes before = activity_.captured.changes;
      serve_repairs(settings_, *this);
      run();
      backoff.reset();
      const cdc::Changes& after = activity_.captured.changes;
      if (after.total() > before.total()) {
        log::info("{}: {} created, {} updated, {} deleted", settings_.name, after.created - before.created,
                  after.updated - before.updated, after.deleted - before.deleted);
      }
      if (after_success) after_success();
    } catch (const UsageError&) {
      throw;
    } catch (const cdc::AgentFailed& error) {
      log::error("{}", error.what());
    } catch (const cdc::LoginRefused&) {
      throw;
    } catch (const cdc::ResyncNeeded&) {
      throw;
    } catch (const state::Broken&) {
      throw;
    } catch (const Error& error) {
      pause = backoff.next_after(error);
    }
    watcher.wait(pause, stop);
  }
}

void Capture::resync(sinks::Sink* sink) {
  cdc::TargetContents target;
  if (sink != nullptr) {
    target = {.highest_version = sink->highest_version(),
              .replica_id = sink->replica_id(),
              .for_each_live_row = [sink](const auto& visit) { sink->for_each_live_row(visit); }};
  }
  const stream::Bookmark start = detector_.resync(target, activity_.captured);
  activity_.since = cdc::since_timestamp(ledger_);
  if (sink != nullptr) sink->restart_at(start, ledger_.head().replica_id());
}

}  // namespace notestream::app
