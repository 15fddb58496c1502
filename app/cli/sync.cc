#include "app/agent/sync.h"

#include "app/agent/designs.h"
#include "app/cli/command.h"
#include "app/cli/summary.h"

namespace notestream::app {
namespace {

void run(Call& call) {
  Settings& settings = call.settings;
  if (settings.sink.url.empty()) settings.sink.url = settings.default_target();
  run_with_summary(call, kDetector | kSink, [&](Activity& activity) {
    if (settings.design_columns) open_with_designs(settings, activity.reading);
    sync(settings, activity);
  });
}

}  // namespace

Command sync_command() {
  return {.name = "sync",
          .help = "Bring a SQL database up to date with a Notes database (default: sqlite:NAME.db)",
          .parts = kState | kLog | kFollow | kSource | kFilter | kDetector | kSink | kDesigns,
          .run = run};
}

}  // namespace notestream::app
