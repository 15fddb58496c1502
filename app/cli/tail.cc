#include "app/cli/command.h"
#include "app/cli/event_printer.h"
#include "base/backoff.h"
#include "stream/event_reader.h"

namespace notestream::app {
namespace {

bool print_events(stream::EventReader& reader, bool heartbeats, const Task& task) {
  using Kind = stream::EventReader::Entry::Kind;
  EventPrinter printer;
  try {
    while (const auto entry = reader.next(printer.next_event())) {
      if (entry->kind == Kind::kUndecodable) {
        warn_left_out(entry->record, entry->problem);
      } else if ((heartbeats || entry->kind != Kind::kHeartbeat) && !printer.add(entry->record)) {
        return false;
      }
      task.throw_if_stopped();
    }
  } catch (const std::exception&) {
    // The reader's bookmark is past these.
    printer.flush();
    throw;
  }
  return printer.flush();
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
