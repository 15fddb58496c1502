#include "app/cli/command.h"
#include "app/cli/jobs.h"

namespace notestream::app {

Command apply_command() {
  static constexpr unsigned kParts = kState | kLog | kFollow | kSink | kService;
  return {.name = "apply",
          .help = "Apply the log's events to a SQL database",
          .parts = kParts,
          .run = [](Call& call) { run_jobs(call, kParts); },
          .takes_all_sources = true};
}

}  // namespace notestream::app
