#include "app/agent/designs.h"
#include "app/agent/sync.h"
#include "app/cli/command.h"
#include "app/cli/summary.h"

namespace notestream::app {
namespace {

void run(Call& call) {
  Settings& settings = call.settings;
  // After a plain `sync`, a plain `resync` means the same target. After `capture` there is none.
  if (settings.sink.url.empty() && std::filesystem::exists(settings.name + ".db")) {
    settings.sink.url = settings.default_target();
  }
  const unsigned parts = settings.sink.url.empty() ? kDetector : kDetector | kSink;
  run_with_summary(call, parts, [&](Activity& activity) {
    if (settings.design_columns) open_with_designs(settings, activity.reading);
    resync(settings, activity);
  });
}

}  // namespace

Command resync_command() {
  return {.name = "resync",
          .help = "Send every document again, and remove from the target what is gone",
          .parts = kState | kLog | kSource | kFilter | kDetector | kSink | kDesigns,
          .run = run};
}

}  // namespace notestream::app
