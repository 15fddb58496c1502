#include <algorithm>

#include "app/cli/command.h"
#include "base/log.h"
#include "stream/position.h"

namespace notestream::app {
namespace {

// A replay is an `apply` after the target's offsets were moved back, which is what lets it resume. They never
// move forward, since that would skip events.
void rewind(const Settings& settings, const stream::Position& position, const Task& task) {
  const auto log = stream::open_log(settings.log);
  const stream::Bookmark wanted = log->locate(position, task);
  const std::string target = sinks::describe_target(settings.sink.url);
  // A mapping that takes something back in comes into effect only after the offsets have moved.
  sinks::SinkOptions options = settings.sink;
  options.mapping.reset();
  sinks::Sink sink(options);
  const stream::Bookmark applied = sink.bookmark();
  try {
    // Offsets that were moved back would no longer show that the log has lost what the target holds.
    if (!applied.log_id.empty()) log->reader(applied, task);
  } catch (const stream::LogMismatch& mismatch) {
    throw Error("{} cannot be replayed from this log ({}): run `resync` to make it equal to the source",
                target, mismatch.what());
  }
  const stream::Bookmark start = stream::earlier(applied, wanted);
  const stream::Bookmark first = log->locate({}, task);
  const bool ahead = std::ranges::any_of(wanted.partitions, [&](const auto& entry) {
    const stream::Bookmark& from = start.partitions.contains(entry.first) ? start : first;
    return from.partitions.at(entry.first).offset < entry.second.offset;
  });
  if (ahead) {
    log::warn("{} lacks events before {}, so those are applied too", target, stream::describe(wanted));
  }
  if (start == applied) return;
  sink.restart_at(start, sink.replica_id());
  log::info("replaying from {}", stream::describe(start));
}

void run(Call& call) {
  const Settings& settings = call.settings;
  if (settings.sink.url.empty()) {
    throw UsageError("say which target with --to, such as {}", settings.default_target());
  }
  if (!settings.from || std::holds_alternative<stream::Position::End>(settings.from->place)) {
    throw UsageError("say where to start with --from: beginning, an offset, partition:offset,... or a time");
  }
  rewind(settings, *settings.from, Task(call.stop));
  call.settings.sink.replays_all = std::holds_alternative<stream::Position::Beginning>(settings.from->place);
  try {
    apply_command().run(call);
  } catch (const Stopped&) {
    if (settings.follow) throw;
    throw Error("stopped before the end: `apply` or `sync` resumes the replay from here");
  }
}

}  // namespace

Command replay_command() {
  return {.name = "replay",
          .help = "Apply the log's events again from a position, which repairs their rows",
          .parts = apply_command().parts | kPosition,
          .run = run};
}

}  // namespace notestream::app
