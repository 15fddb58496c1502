#include "app/reports/verification_lag.h"

#include "base/log.h"
#include "sinks/audit.h"

namespace notestream::app {

Standing::Standing(const Settings& settings) {
  if (const auto ledger = state::Ledger::inspect(settings.folder().ledger())) {
    has_state = true;
    since = cdc::since_timestamp(*ledger);
  }
  bookmark = sinks::Audit(settings.sink, [](const sinks::Difference&) {}).bookmark();
}

Hashes waiting_in_log(const Settings& settings, const Standing& standing, const Task& task) {
  Hashes waiting;
  if (!standing.has_state && settings.log.brokers.empty()) return waiting;
  try {
    const auto log = stream::open_log(settings.log);
    const auto records = log->reader(standing.bookmark, task);
    stream::EventReader events(*records);
    Event event;
    while (const auto entry = events.next(event)) {
      task.throw_if_stopped();
      if (entry->kind != stream::EventReader::Entry::Kind::kChange) continue;
      waiting.add(Unid::parse(event.document().unid()).value_or(Unid()));
    }
  } catch (const TransientError& error) {
    log::warn("a change that waits in the log counts as a fault: {}", error.what());
  } catch (const stream::LogMismatch& error) {
    log::warn("a change that waits in the log counts as a fault: {}", error.what());
  }
  waiting.sort();
  return waiting;
}

}  // namespace notestream::app
