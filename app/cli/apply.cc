#include "app/agent/applier.h"
#include "app/cli/command.h"
#include "app/cli/summary.h"

namespace notestream::app {
namespace {

void run(Call& call) {
  if (call.settings.sink.url.empty())
    throw UsageError("say which target with --to, such as {}", call.settings.default_target());
  run_with_summary(call, kSink, [&](Activity& activity) {
    const auto log = stream::open_log(call.settings.log);
    Applier applier(call.settings, *log, activity,
                    call.settings.follow ? stream::Sharing::kInGroup : stream::Sharing::kAlone);
    try {
      if (call.settings.follow) {
        applier.follow(call.stop);
      } else {
        applier.drain();
      }
    } catch (const stream::LogMismatch& mismatch) {
      throw Error("{}: run `notestream resync SOURCE --to {}` with the options of `capture`", mismatch.what(),
                  sinks::describe_target(call.settings.sink.url));
    }
  });
}

}  // namespace

Command apply_command() {
  return {.name = "apply",
          .help = "Apply the log's events to a SQL database",
          .parts = kState | kLog | kFollow | kSink,
          .run = run};
}

}  // namespace notestream::app
