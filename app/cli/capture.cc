#include "app/cli/command.h"
#include "app/cli/jobs.h"

namespace notestream::app {

Command capture_command() {
  static constexpr unsigned kParts = kState | kLog | kFollow | kSource | kFilter | kDetector | kService;
  return {.name = "capture",
          .help = "Publish a Notes database's changes to the log",
          .parts = kParts,
          .run = [](Call& call) { run_jobs(call, kParts); },
          .takes_all_sources = true};
}

}  // namespace notestream::app
