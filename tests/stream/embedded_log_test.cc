#include <catch2/catch.hpp>
#include <future>

#include "tests/stream/fixture.h"
#include "tests/support/environment.h"

namespace notestream::stream {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// Two logs on one folder share nothing but its files, as two processes would.
struct Embedded {
  std::unique_ptr<Log> open() const { return open_log({.source = "crm", .folder = folder}); }
  void back_up() const { fs::copy(folder, temp / "backup"); }
  void restore() const {
    fs::remove_all(folder);
    fs::copy(temp / "backup", folder);
  }

  testing::TempFolder temp;
  fs::path folder = temp / "log";
  Task task;
};

TEST_CASE_METHOD(Embedded, "reading an embedded log that does not exist creates nothing") {
  CHECK_THROWS_WITH(open()->reader({}, task), Catch::Contains(folder.string()) &&
                                                  Catch::Contains("capture") && Catch::Contains("--brokers"));
  CHECK(fs::is_empty(temp.path()));
}

TEST_CASE_METHOD(Embedded, "an embedded log shows no record before it is durable") {
  const auto log = open();
  const auto other = open();
  const auto writer = log->writer(task);
  writer->append(make_events(0, 3));
  const auto near = log->reader({}, task);
  const auto far = other->reader({}, task);
  CHECK(drain(*near).empty());
  CHECK(drain(*far).empty());
  writer->flush();
  near->wait(10s);
  far->wait(10s);
  CHECK(drain(*near) == range(0, 3));
  CHECK(drain(*far) == range(0, 3));
}

TEST_CASE_METHOD(Embedded, "a restored embedded log refuses the bookmarks of its lost history") {
  auto log = open();
  const Bookmark kept = write(*log, make_events(0, 5));
  back_up();
  const Bookmark lost = write(*log, make_events(5, 5));
  log.reset();
  const auto following = open();
  const auto follower = following->reader(lost, task);
  restore();

  CHECK_THROWS_AS(open()->reader(lost, task), LogMismatch);
  log = open();
  CHECK(write(*log, {}) == kept);
  CHECK(write(*log, make_events(100, 5)) != lost);
  CHECK_THROWS_AS(log->reader(lost, task), LogMismatch);
  CHECK_THROWS_AS(follower->wait(10s), LogMismatch);
  CHECK(drain(*log->reader(kept, task)) == range(100, 5));
}

TEST_CASE_METHOD(Embedded, "a writer notices that its folder was removed") {
  const auto log = open();
  write(*log, make_events(0, 1));
  fs::remove_all(folder);
  CHECK_THROWS_WITH(write(*log, make_events(1, 1)), Catch::Contains("removed or replaced"));
}

TEST_CASE_METHOD(Embedded, "a reader carries on when its own log becomes the writer") {
  write(*open(), make_events(0, 4));
  const auto log = open();
  const auto reader = log->reader({}, task);
  REQUIRE(reader->next());
  write(*log, make_events(4, 2));
  reader->wait(10s);
  CHECK(drain(*reader) == range(1, 5));
}

TEST_CASE_METHOD(Embedded, "a reader follows other writers through restarts and compactions") {
  constexpr std::uint64_t kRuns = 8;
  constexpr std::uint64_t kBatches = 12;
  constexpr std::uint64_t kBatch = 100;
  write(*open(), {});
  auto writing = std::async(std::launch::async, [&] {
    for (std::uint64_t run = 0; run < kRuns; ++run) {
      const auto log = open();
      for (std::uint64_t i = 0; i < kBatches; ++i) {
        write(*log, make_events(((run * kBatches) + i) * kBatch, kBatch, 1000, 10'000));
      }
    }
  });
  const auto log = open();
  const auto reader = log->reader({}, task);
  Versions seen;
  for (bool last = false; !last;) {
    last = writing.wait_for(0s) == std::future_status::ready;
    reader->wait(20ms);
    for (const auto version : drain(*reader)) seen.push_back(version);
  }
  writing.get();
  CHECK(seen == range(0, kRuns * kBatches * kBatch));
}

}  // namespace
}  // namespace notestream::stream
