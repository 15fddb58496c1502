#include "app/agent/check.h"

#include "app/cli/command.h"
#include "app/cli/summary.h"

namespace notestream::app {
namespace {

void run(Call& call) {
  const std::vector<Checked> parts = check(call.settings, call.stop);
  print_checked(call.settings, parts);
  if (const std::size_t faults = count_findings(parts, Finding::Level::kFault); faults > 0) {
    throw Error("the check found {} fault{}", faults, faults == 1 ? "" : "s");
  }
}

}  // namespace

Command check_command() {
  return {.name = "check",
          .help = "Test the source, the log and the target, and change nothing",
          .parts = kState | kLog | kSource | kFilter | kDetector | kSink,
          .run = run,
          .needs_source = false};
}

}  // namespace notestream::app
