#include "app/agent/repair.h"
#include "app/cli/command.h"
#include "app/cli/progress_bar.h"
#include "app/reports/verification.h"
#include "base/log.h"
#include "sinks/mending.h"

namespace notestream::app {
namespace {

Verification compare(const Call& call) {
  Task task(call.stop);
  const ProgressBar bar({{.label = "verifying", .task = &task}});
  return verify(call.settings, task);
}

// Returns how many documents and rows it was given.
std::size_t mend(const Call& call, Verification& found) {
  std::vector<Repair> repairs;
  std::vector<Unid> strays;
  const std::size_t count = found.suspects.size();
  const Place no_document = Verification::stray_attachments();
  repairs.reserve(count);
  for (; !found.suspects.empty(); found.suspects.pop_front()) {
    const Verification::Suspect& suspect = found.suspects.front();
    const Place& place = found.forms[suspect.form].place;
    if (same_place(place, no_document)) {
      strays.push_back(suspect.unid);
    } else {
      repairs.push_back({.unid = suspect.unid, .place = place});
    }
  }
  Activity activity(call.stop);
  const ProgressBar bar({{.label = "repairing", .task = &activity.reading}});
  if (!repairs.empty()) repair(call.settings, repairs, activity);
  sinks::remove_stray_attachments(call.settings.sink, std::move(strays));
  return count;
}

void run(Call& call) {
  Settings& settings = call.settings;
  auto& options = settings.verify;
  if (settings.sink.url.empty()) settings.sink.url = settings.default_target();
  if (!options.report.empty()) check_report_path(options.report);
  if (options.sample > 0) {
    if (!options.unids.empty()) throw UsageError("give --unid or --sample, not both");
    Task task(call.stop);
    options.unids = draw_sample(settings, task);
  }

  if (options.repair) sinks::restore_dropped(settings.sink);
  if (const std::string dropped = sinks::describe_dropped(settings.sink); !dropped.empty())
    throw Error("{}", dropped);

  Verification result = compare(call);
  if (options.repair && !result.suspects.empty()) {
    const std::size_t repaired = mend(call, result);
    result = compare(call);
    result.repaired = repaired;
  }
  for (const auto& [unid, reason] : result.unreadable)
    log::error("cannot read document {}: {}", unid.text(), reason);
  print_verification(settings, result);
  if (!options.report.empty()) write_report(settings, result);

  const Verification::Counts total = result.total();
  if (total.faults() > 0) {
    throw Error("the target differs from {}{}", settings.name,
                options.repair ? " even after the repair" : ": mend it with --repair");
  }
  if (total.on_its_way > 0)
    throw Error("changes of {} are still on their way: run notestream sync", settings.name);
  if (result.failed > 0) {
    throw Error("{} of the documents in {} could not be read; the others are equal", result.failed,
                settings.name);
  }
}

}  // namespace

Command verify_command() {
  return {.name = "verify",
          .help = "Compare a Notes database with what SQL holds, value by value (default: sqlite:NAME.db)",
          .parts = kState | kLog | kSource | kFilter | kSink | kVerify,
          .run = run};
}

}  // namespace notestream::app
