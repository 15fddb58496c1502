#include "app/cli/command.h"
#include "app/cli/jobs.h"

namespace notestream::app {

Command sync_command() {
  static constexpr unsigned kParts =
      kState | kLog | kFollow | kSource | kFilter | kDetector | kSink | kDesigns | kService;
  return {.name = "sync",
          .help = "Bring a SQL database up to date with a Notes database (default: sqlite:NAME.db)",
          .parts = kParts,
          .run = [](Call& call) { run_jobs(call, kParts); },
          .takes_all_sources = true};
}

}  // namespace notestream::app
