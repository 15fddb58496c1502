#include "app/agent/capture.h"

#include "app/cli/command.h"
#include "app/cli/summary.h"

namespace notestream::app {
namespace {

void run(Call& call) {
  run_with_summary(call, kDetector, [&](Activity& activity) {
    const auto log = stream::open_log(call.settings.log);
    Capture capture(call.settings, *log, activity);
    if (call.settings.follow) {
      capture.follow(call.stop);
    } else {
      capture.run();
    }
  });
}

}  // namespace

Command capture_command() {
  return {.name = "capture",
          .help = "Publish a Notes database's changes to the log",
          .parts = kState | kLog | kFollow | kSource | kFilter | kDetector,
          .run = run};
}

}  // namespace notestream::app
