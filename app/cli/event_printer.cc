#include "app/cli/event_printer.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <thread>
#include <utility>

#include "base/log.h"

namespace notestream::app {
namespace {

constexpr std::size_t kBatchBytes = 256U << 10U;
// One event of this size in memory is enough.
constexpr std::size_t kLargeBytes = 4U << 20U;

bool output_is_open() {
  if (std::ferror(stdout) == 0) return true;
  if (errno == EPIPE) return false;
  throw Error("cannot write the events: {}", std::generic_category().message(errno));
}

}  // namespace

void warn_left_out(const stream::Record& record, std::string_view reason) {
  log::warn("the record at {}:{} is left out: {}", static_cast<int>(record.partition),
            static_cast<std::int64_t>(record.offset), reason);
}

Event& EventPrinter::next_event() {
  if (filling_.events.size() == filling_.records.size()) filling_.events.emplace_back();
  return filling_.events[filling_.records.size()];
}

bool EventPrinter::add(const stream::Record& record) {
  static const std::size_t kThreads = std::clamp(std::thread::hardware_concurrency(), 1U, 4U);
  Event& event = next_event();
  // The reader leaves an empty one, for the next event to reuse.
  if (event.operation() == v1::HEARTBEAT) event.clear_document();
  filling_.bytes += event.ByteSizeLong();
  filling_.records.push_back(record);
  if (filling_.bytes < kBatchBytes) return true;
  if (filling_.bytes >= kLargeBytes) return flush();
  rendering_.push_back(std::async(std::launch::async, render, std::exchange(filling_, {})));
  return rendering_.size() <= kThreads || write_oldest();
}

bool EventPrinter::flush() {
  const Batch last = render(std::exchange(filling_, {}));
  while (!rendering_.empty()) {
    if (!write_oldest()) return false;
  }
  return write(last) && (std::fflush(stdout) == 0 || output_is_open());
}

EventPrinter::Batch EventPrinter::render(Batch batch) {
  for (std::size_t i = 0; i < batch.records.size(); ++i) {
    std::string line;
    if (!google::protobuf::util::MessageToJsonString(batch.events[i], &line).ok()) {
      warn_left_out(batch.records[i], "it has no JSON form");
    } else {
      batch.lines.push_back(std::move(line));
    }
  }
  return batch;
}

bool EventPrinter::write(const Batch& batch) {
  return std::ranges::all_of(batch.lines, [](const std::string& line) {
    return (std::fwrite(line.data(), 1, line.size(), stdout) == line.size() &&
            std::fputc('\n', stdout) != EOF) ||
           output_is_open();
  });
}

bool EventPrinter::write_oldest() {
  std::future<Batch> oldest = std::move(rendering_.front());
  rendering_.pop_front();
  Batch batch = oldest.get();
  // Parsing into used events allocates next to nothing.
  if (batch.bytes < 2 * kBatchBytes) filling_.events = std::move(batch.events);
  return write(batch);
}

}  // namespace notestream::app
