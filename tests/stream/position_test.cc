#include "stream/position.h"

#include <catch2/catch.hpp>
#include <map>
#include <random>
#include <thread>

#include "state/log_compaction.h"
#include "tests/stream/fixture.h"
#include "tests/support/environment.h"

namespace notestream::stream {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Catch::Contains;
using Numbers = std::vector<std::int64_t>;

// A time after everything appended so far, and before all that follows.
Position::Time pause() {
  std::this_thread::sleep_for(3ms);
  const auto time = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  std::this_thread::sleep_for(3ms);
  return time;
}

TEST_CASE("positions are read as people type them") {
  const auto offsets = [](std::string_view text) { return offsets_at(parse_position(text), {0, 2}, {5, 9}); };
  CHECK(offsets(" Beginning") == Numbers{0, 2});
  CHECK(offsets("END") == Numbers{5, 9});
  CHECK(offsets("7") == Numbers{5, 7});
  CHECK(offsets("1:3") == Numbers{5, 3});
  CHECK(offsets("1: 3, 0:0") == Numbers{0, 3});
  CHECK(std::get<Position::Time>(parse_position("1970-01-01 01:01+01:00").place).time_since_epoch() == 1min);
  CHECK_THROWS_WITH(offsets("10"), Contains("ends at 9"));
  CHECK_THROWS_WITH(offsets("1:1"), Contains("starts at 2"));
  CHECK_THROWS_WITH(offsets("2:0"), Contains("no partition 2"));
  for (const char* wrong : {"", "-1", "1:", "0:1,0:2", "01.05.2024", "99999999999999999999"}) {
    CHECK_THROWS_AS(parse_position(wrong), UsageError);
  }
}

TEST_CASE("both logs find a position") {
  const auto brokers = GENERATE(false, true) ? testing::service("KAFKA") : "";
  if (!brokers) return;
  const testing::TempFolder temp;
  const Task task;
  const auto log = open_log(
      {.source = testing::unique_name("log"), .folder = temp / "log", .brokers = *brokers, .partitions = 3});
  CHECK_THROWS_AS(log->locate({}, task), TransientError);
  const Bookmark middle = write(*log, make_events(0, 30));
  const Position::Time between = pause();
  write(*log, make_events(30, 2));
  const auto from = [&](const Position& position) {
    return sorted(drain(*log->reader(log->locate(position, task), task)));
  };
  CHECK(from({}) == range(0, 32));
  CHECK(from(parse_position("0")) == range(0, 32));
  CHECK(from(parse_position("1960-01-01")) == range(0, 32));
  CHECK(from({between}) == range(30, 2));
  CHECK(from(parse_position(describe(middle))) == range(30, 2));
  CHECK(from({pause()}).empty());
  CHECK(from(parse_position("end")).empty());
  CHECK_THROWS_WITH(from(parse_position("33")), Contains("no offset 33"));
}

struct Compacted {
  std::unique_ptr<Log> open(std::chrono::milliseconds after = std::chrono::days(7)) const {
    return open_log({.source = "crm", .folder = folder, .compact_after = after});
  }
  std::uintmax_t bytes_on_disk() const {
    std::uintmax_t bytes = 0;
    for (const auto& file : fs::directory_iterator(folder)) bytes += file.file_size();
    return bytes;
  }

  testing::TempFolder temp;
  fs::path folder = temp / "log";
  Task task;
};

TEST_CASE_METHOD(Compacted, "the embedded log drops only old superseded records, and frees their space") {
  const Bookmark inside = write(*open(), make_events(0, 300, 100, 10'000));
  const Bookmark end = write(*open(), make_events(300, 700, 100, 10'000));
  CHECK(drain(*open()->reader({}, task)) == range(0, 1000));
  const auto other = open();
  const auto begun = other->reader({}, task);
  REQUIRE(begun->next());
  const std::uintmax_t before = bytes_on_disk();

  CHECK(write(*open(0ms), {}) == end);
  CHECK(bytes_on_disk() < before / 5);
  const auto log = open();
  CHECK(drain(*log->reader({}, task)) == range(900, 100));
  const auto reader = log->reader(inside, task);
  CHECK(reader->next().value().offset == Offset(900));
  CHECK(drain(*reader) == range(901, 99));
  CHECK(reader->bookmark() == end);
  begun->wait(0ms);
  CHECK_THAT(drain(*begun), Contains(range(900, 100)));
  CHECK(begun->bookmark() == end);
}

TEST_CASE_METHOD(Compacted, "merged packs keep the times and bookmarks of many small runs") {
  std::vector<std::pair<Bookmark, Position::Time>> after;
  for (std::uint64_t run = 0; run < 12; ++run) {
    const Bookmark end = write(*open(), make_events(run, 1));
    after.emplace_back(end, pause());
  }
  const auto log = open(0ms);
  write(*log, {});
  for (std::uint64_t run = 0; run < after.size(); ++run) {
    CHECK(log->locate({after[run].second}, task) == after[run].first);
    const auto reader = log->reader(run == 0 ? Bookmark{} : after[run - 1].first, task);
    CHECK(event_of(reader->next().value()).version() == run);
    CHECK(reader->bookmark() == after[run].first);
  }
  state::LogStore store(folder);
  state::Pack pack;
  REQUIRE((store.head() && store.read(0, pack)));
  CHECK(pack.end == 12);
}

TEST_CASE_METHOD(Compacted, "a reader beside a compacting writer ends with every document's last event") {
  const auto writing = open(0ms);
  write(*writing, {});
  const auto log = open();
  const auto reader = log->reader({}, task);
  std::atomic<bool> done = false;
  const std::jthread writer([&] {
    for (std::uint64_t i = 0; i < 40; ++i) write(*writing, make_events(i * 30, 30, 100, 5000));
    done = true;
  });
  Versions seen;
  for (bool last = false; !last;) {
    last = done;
    reader->wait(5ms);
    for (const auto version : drain(*reader)) seen.push_back(version);
  }
  CHECK(std::ranges::adjacent_find(seen, std::greater_equal()) == seen.end());
  CHECK_THAT(seen, Contains(range(1100, 100)));
}

TEST_CASE_METHOD(Compacted, "compaction in small passes keeps what a model keeps") {
  std::mt19937 random(GENERATE(1U, 2U, 3U));
  state::LogStore store(folder);
  store.open_to_write();
  using Live = std::map<std::string, std::int64_t>;
  Live model;
  std::int64_t end = 0;
  std::int64_t young = 0;
  const std::string value(3000, 'x');
  const auto time = [](int step) { return state::AppendTime(std::chrono::seconds(step)); };
  for (int step = 0; step < 100; ++step) {
    if (step == 90) young = end;
    state::Pack pack;
    for (auto count = 1 + (random() % 20); count > 0; --count, ++end) {
      const std::string key = std::to_string(random() % 50);
      state::PackedRecord record{.offset = pack.end, .key = key};
      model.erase(key);
      if (random() % 4 != 0) {
        record.value = value;
        model[key] = end;
      }
      pack.add(record);
    }
    store.append(pack, time(step));
    store.sync();
    state::compact_if_due(store, time(step - 10), task, 8);
  }
  Live live;
  std::int64_t old_records = 0;
  std::int64_t young_records = 0;
  for (state::Pack pack; store.read(pack.end, pack);) {
    for (state::PackCursor cursor(pack); const auto record = cursor.next();) {
      ++(record->offset < young ? old_records : young_records);
      live.erase(std::string(record->key));
      if (record->value) live.emplace(record->key, record->offset);
    }
  }
  CHECK(live == model);
  CHECK(young_records == end - young);
  CHECK(old_records < 150);
}

}  // namespace
}  // namespace notestream::stream
