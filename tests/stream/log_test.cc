// What every log promises, run on the embedded one and on a real broker.

#include <algorithm>
#include <catch2/catch.hpp>
#include <future>
#include <random>

#include "tests/stream/fixture.h"
#include "tests/support/environment.h"

namespace notestream::stream {
namespace {

using namespace std::chrono_literals;

struct Embedded {
  static std::optional<std::string> brokers() { return ""; }
};

struct Kafka {
  static std::optional<std::string> brokers() { return testing::service("KAFKA"); }
};

template <typename Kind>
struct AnyLog {
  // Null when the test is skipped.
  std::unique_ptr<Log> open_new() const {
    const auto brokers = Kind::brokers();
    if (!brokers) return nullptr;
    const std::string name = testing::unique_name("log");
    return open_log({.source = name, .folder = temp / name, .brokers = *brokers, .partitions = 3});
  }

  testing::TempFolder temp;
  std::stop_source stop;
  Task task{stop.get_token()};
  std::unique_ptr<Log> log = open_new();
};

#define LOG_TEST(name) TEMPLATE_TEST_CASE_METHOD(AnyLog, name, "", Embedded, Kafka)

LOG_TEST("a log gives back every event unchanged and each document's in order") {
  if (!this->log) return;
  const EventBatch events = make_events(0, 5000, 40, 300);
  const Bookmark end = write(*this->log, events);
  const auto reader = this->log->reader({}, this->task);
  CHECK(reader->pending() == 5000);

  std::map<std::string, Versions> by_document;
  std::size_t unchanged = 0;
  while (const auto record = reader->next()) {
    const Event event = event_of(*record);
    by_document[event.document().unid()].push_back(event.version());
    if (record->value == events[event.version()].bytes) ++unchanged;
  }
  CHECK(unchanged == 5000);
  CHECK(by_document.size() == 40);
  for (const auto& [unid, versions] : by_document) {
    CHECK(std::ranges::adjacent_find(versions, std::greater_equal()) == versions.end());
  }
  CHECK(reader->pending() == 0);
  CHECK(reader->bookmark() == end);
}

LOG_TEST("readers that resume from each other's bookmarks see each event once") {
  if (!this->log) return;
  std::mt19937 random(GENERATE(1U, 2U));
  std::uint64_t written = 0;
  Bookmark bookmark;
  Versions seen;
  for (int round = 0; round < 6; ++round) {
    const std::uint64_t count = random() % 400;
    write(*this->log, make_events(written, count, 50, random() % 3000));
    written += count;
    const auto reader = this->log->reader(bookmark, this->task);
    for (auto left = random() % 300; left > 0; --left) {
      if (const auto record = reader->next()) seen.push_back(event_of(*record).version());
    }
    bookmark = reader->bookmark();
  }
  for (const auto version : drain(*this->log->reader(bookmark, this->task))) seen.push_back(version);
  CHECK(sorted(seen) == range(0, written));
}

LOG_TEST("a writer that appends nothing tells where the log ends") {
  if (!this->log) return;
  const Bookmark empty = write(*this->log, {});
  CHECK(!empty.log_id.empty());
  CHECK(drain(*this->log->reader(empty, this->task)).empty());

  const auto idle = this->log->writer(this->task);
  const Bookmark end = write(*this->log, make_events(0, 10));
  CHECK(end != empty);
  CHECK(idle->flush() == end);
  const auto reader = this->log->reader(end, this->task);
  CHECK(drain(*reader).empty());
  CHECK(reader->bookmark() == end);
  CHECK(sorted(drain(*this->log->reader(empty, this->task))) == range(0, 10));
}

LOG_TEST("a log that does not exist yet is a passing failure") {
  if (!this->log) return;
  CHECK_THROWS_AS(this->log->reader({}, this->task), TransientError);
  CHECK_THROWS_WITH(this->log->reader({}, this->task), Catch::Contains("run `capture` first"));
}

LOG_TEST("a bookmark of another log or past the end is a mismatch") {
  if (!this->log) return;
  Bookmark end = write(*this->log, make_events(0, 20));
  CHECK_THROWS_AS(this->log->reader(write(*this->open_new(), make_events(0, 5)), this->task), LogMismatch);
  Offset& offset = end.partitions[Partition(0)].offset;
  offset = Offset(static_cast<std::int64_t>(offset) + 1);
  CHECK_THROWS_AS(this->log->reader(end, this->task), LogMismatch);
}

// These waits outlast the test's own time limit, unless something ends them.
LOG_TEST("a waiting reader gets what another thread writes") {
  if (!this->log) return;
  const auto reader = this->log->reader(write(*this->log, {}), this->task);
  reader->wait(1ms);
  CHECK(!reader->next());

  auto writing = std::async(std::launch::async, [&] {
    for (std::uint64_t run = 0; run < 30; ++run) write(*this->log, make_events(run * 7, 7));
  });
  Versions seen;
  while (seen.size() < 210) {
    reader->wait(1h);
    for (const auto version : drain(*reader)) seen.push_back(version);
  }
  writing.get();
  CHECK(sorted(seen) == range(0, 210));
}

LOG_TEST("a stop request ends a reader's wait") {
  if (!this->log) return;
  const Bookmark end = write(*this->log, make_events(0, 3));
  const auto reader = this->log->reader(end, this->task);
  auto waiting = std::async(std::launch::async, [&] { reader->wait(1h); });
  CHECK(waiting.wait_for(50ms) == std::future_status::timeout);
  this->stop.request_stop();
  waiting.get();
  CHECK(!reader->next());
  CHECK(reader->bookmark() == end);
}

}  // namespace
}  // namespace notestream::stream
