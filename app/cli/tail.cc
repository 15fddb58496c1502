#include <google/protobuf/util/json_util.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "app/cli/command.h"
#include "base/backoff.h"
#include "base/log.h"
#include "stream/event_reader.h"

namespace notestream::app {
namespace {

// False when whoever reads the output has had enough, as `head` does.
bool output_is_open() {
  if (std::ferror(stdout) == 0) return true;
  if (errno == EPIPE) return false;
  throw Error("cannot write the events: {}", std::generic_category().message(errno));
}

bool print_events(stream::EventReader& reader, bool heartbeats, const Task& task) {
  Event event;
  std::string line;
  while (const auto entry = reader.next(event)) {
    using Kind = stream::EventReader::Entry::Kind;
    task.throw_if_stopped();
    if (entry->kind == Kind::kHeartbeat && !heartbeats) continue;
    line.clear();
    // The reader leaves an empty one, for the next event to reuse.
    if (entry->kind == Kind::kHeartbeat) event.clear_document();
    if (entry->kind == Kind::kUndecodable ||
        !google::protobuf::util::MessageToJsonString(event, &line).ok()) {
      log::warn("the record at {}:{} is left out: {}", static_cast<int>(entry->record.partition),
                static_cast<std::int64_t>(entry->record.offset),
                entry->problem.empty() ? "it has no JSON form" : entry->problem);
      continue;
    }
    line += '\n';
    if (std::fwrite(line.data(), 1, line.size(), stdout) != line.size()) return output_is_open();
  }
  return std::fflush(stdout) == 0 || output_is_open();
}

void run(Call& call) {
  const Task task(call.stop);
  const auto log = stream::open_log(call.settings.log);
  stream::Position from = call.settings.from.value_or(stream::Position{});
  const Instant started = now();
  std::optional<stream::Bookmark> printed;
  if (std::holds_alternative<stream::Position::Beginning>(from.place)) printed.emplace();
  Backoff backoff;
  while (!task.stop_requested()) {
    std::unique_ptr<stream::Reader> reader;
    std::optional<stream::EventReader> events;
    try {
      if (!printed) printed = log->locate(from, task);
      reader = log->reader(*printed, task);
      events.emplace(*reader);
      while (print_events(*events, call.settings.heartbeats, task) && call.settings.follow &&
             !task.stop_requested()) {
        backoff.reset();
        reader->wait(std::chrono::seconds(1));
      }
      return;
    } catch (const TransientError& error) {
      if (!call.settings.follow) throw;
      if (events) printed = events->bookmark();
      // What is appended while the log cannot be reached comes after the end that was meant.
      if (std::holds_alternative<stream::Position::End>(from.place)) from = {stream::Position::Time(started)};
      task.sleep(backoff.next_after(error));
    }
  }
}

}  // namespace

Command tail_command() {
  return {.name = "tail",
          .help = "Print the log's events as JSON lines",
          .parts = kState | kLog | kFollow | kPosition | kTail,
          .run = run};
}

}  // namespace notestream::app
