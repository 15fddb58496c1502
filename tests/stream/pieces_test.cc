#include "stream/pieces.h"

#include <catch2/catch.hpp>
#include <deque>
#include <random>

#include "stream/event_reader.h"
#include "tests/stream/fixture.h"
#include "tests/support/environment.h"

namespace notestream::stream {
namespace {

using Kind = EventReader::Entry::Kind;
using Records = std::vector<std::string>;

constexpr std::size_t kLimit = 2000;

// Partitions that are read in a random order, and that the test can extend.
class Partitions final : public Reader {
 public:
  explicit Partitions(std::size_t count, std::uint32_t seed = 0)
      : records(count), at_(count), random_(seed) {}

  std::optional<Record> next() override {
    if (pending() == 0) return std::nullopt;
    std::size_t i = random_() % at_.size();
    while (at_[i] == records[i].size()) i = (i + 1) % at_.size();
    const std::size_t offset = at_[i]++;
    return Record{.partition = Partition(i), .offset = Offset(offset), .value = records[i][offset]};
  }
  void wait(std::chrono::milliseconds /*longest*/) override {}
  Bookmark bookmark() const override {
    Bookmark bookmark;
    for (std::size_t i = 0; i < at_.size(); ++i) bookmark.partitions[Partition(i)].offset = Offset(at_[i]);
    return bookmark;
  }
  std::uint64_t pending() const override {
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < at_.size(); ++i) count += records[i].size() - at_[i];
    return count;
  }
  void rewind(const Bookmark& bookmark) {
    for (const auto& [partition, next] : bookmark.partitions)
      at_[static_cast<std::size_t>(partition)] = static_cast<std::size_t>(next.offset);
  }

  std::vector<Records> records;

 private:
  std::vector<std::size_t> at_;
  std::mt19937 random_;
};

Event event_with_version(std::uint64_t version) {
  Event event;
  event.set_format(kEventFormat);
  event.set_operation(v1::UPDATE);
  event.set_version(version);
  event.mutable_document()->set_unid(fmt::format("{:032X}", version % 5));
  return event;
}

Event random_event(std::uint64_t version, std::mt19937& random) {
  Event event = event_with_version(version);
  const auto text = [&random] {
    std::string letters(random() % 8 == 0 ? random() % (3 * kLimit) : random() % 100, ' ');
    for (char& letter : letters) letter = static_cast<char>('a' + (random() % 26));
    return letters;
  };
  for (auto i = random() % (random() % 8 == 0 ? 200 : 4); i > 0; --i) {
    Item& item = *event.mutable_document()->add_items();
    item.set_name(fmt::format("Item{}", i));
    event.add_changed_items(item.name());
    for (auto k = random() % 3; k > 0; --k) item.add_texts(text());
    if (random() % 4 == 0) item.set_mime(text());
    if (random() % 4 == 0) item.set_raw(text());
    if (random() % 9 == 0) item.mutable_numbers()->Resize(400, 1.5);
    if (random() % 9 == 0) item.set_unavailable(v1::ENCRYPTED);
  }
  for (auto i = random() % 3; i > 0; --i) event.mutable_document()->add_attachments()->set_content(text());
  return event;
}

Records records_of(Event event, std::size_t limit = kLimit) {
  Split split(event, limit);
  Records records{event.SerializeAsString()};
  CHECK(records[0].size() <= limit);
  for (Event piece = piece_of(event); split.next(*piece.mutable_piece());)
    records.push_back(piece.SerializeAsString());
  return records;
}

TEST_CASE("every event whose pieces are all there is given whole and once, through cuts and restarts") {
  const auto seed = GENERATE(Catch::Generators::range(0U, 40U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  std::map<std::uint64_t, std::string> expected;
  std::vector<std::deque<std::string>> unwritten(3);
  for (std::uint64_t version = 1; version <= 40; ++version) {
    const Event event = random_event(version, random);
    Records records = records_of(event);
    const auto fate = records.size() == 1 ? 9 : random() % 10;
    const auto at = static_cast<std::ptrdiff_t>(random() % records.size());
    if (fate == 0) records.erase(records.begin() + at, records.end());  // A crash.
    if (fate == 1) records.erase(records.begin() + at);                 // Compaction.
    if (fate > 1) expected[version] = event.SerializeAsString();
    auto& partition = unwritten[version % 5 % 3];
    partition.insert(partition.end(), records.begin(), records.end());
  }

  Partitions log(3, seed);
  auto reader = std::make_unique<EventReader>(log);
  std::map<std::uint64_t, std::string> given;
  Event event;
  while (!std::ranges::all_of(unwritten, &std::deque<std::string>::empty)) {
    for (std::size_t i = 0; i < unwritten.size(); ++i) {
      for (auto count = random() % 6; count > 0 && !unwritten[i].empty(); --count) {
        log.records[i].push_back(unwritten[i].front());
        unwritten[i].pop_front();
      }
    }
    while (const auto entry = reader->next(event)) {
      REQUIRE(entry->kind == Kind::kChange);
      REQUIRE(given.emplace(event.version(), event.SerializeAsString()).second);
      if (random() % 3 != 0) continue;
      log.rewind(reader->bookmark());
      reader = std::make_unique<EventReader>(log);
    }
  }
  CHECK(given.size() == expected.size());
  CHECK((given == expected));
}

TEST_CASE("an event gives up its attachments before its texts, and marks what it gave up") {
  Event event = event_with_version(1);
  Document& document = *event.mutable_document();
  document.add_items()->add_texts(std::string(1500, 't'));
  document.add_attachments()->set_content(std::string(1000, 'a'));
  document.add_attachments()->set_content(std::string(100, 'b'));
  CHECK(Split(event, kLimit).count() == 1);
  CHECK(document.items(0).texts(0).size() == 1500);
  CHECK(document.attachments(0).content().empty());
  CHECK(document.attachments(0).unavailable() == v1::IN_PIECES);
  CHECK(document.attachments(1).content().size() == 100);
}

TEST_CASE("pieces that are not those of their event make it undecodable") {
  Event event = event_with_version(1);
  event.mutable_document()->add_attachments()->set_content(std::string(5000, 'a'));
  Partitions log(1);
  Records& records = log.records[0] = records_of(event);
  REQUIRE(event.ParseFromString(records[0]));
  auto& value = *event.mutable_pieces()->mutable_values(0);
  SECTION("other data") { records[2].back() = 'b'; }
  SECTION("an attachment that is not there") { value.set_index(1); }
  SECTION("an absurd size") { value.set_size(std::uint64_t{1} << 62U); }
  records[0] = event.SerializeAsString();

  EventReader reader(log);
  const auto entry = reader.next(event);
  REQUIRE(entry);
  CHECK(entry->kind == Kind::kUndecodable);
  CHECK(entry->record.value == records[0]);
  CHECK(reader.bookmark() == log.bookmark());
}

TEST_CASE("a log that ends inside the pieces is read on from before their event") {
  const testing::TempFolder folder;
  LogOptions options{.source = testing::unique_name("pieces"), .folder = folder / "log", .partitions = 1};
  if (GENERATE(false, true)) {
    const auto brokers = testing::service("KAFKA");
    if (!brokers) return;
    options.brokers = *brokers;
  }
  Event large = event_with_version(2);
  large.mutable_document()->add_attachments()->set_content(std::string(5000, 'a'));
  const Records records = records_of(large);
  Event event;
  // Each call is another process to the embedded log.
  const auto append = [&](const Records& part) {
    EventBatch batch;
    for (const std::string& record : part) {
      REQUIRE(parse_event(record, event));
      batch.add(event);
    }
    write(*open_log(options), batch);
  };
  Bookmark bookmark;
  const auto read_on = [&] {
    const Task task;
    const auto log = open_log(options);
    const auto reader = log->reader(bookmark, task);
    EventReader events(*reader);
    Records given;
    while (events.next(event)) given.push_back(event.SerializeAsString());
    bookmark = events.bookmark();
    return given;
  };
  append(records_of(event_with_version(1)));
  append({records.begin(), records.begin() + 2});
  CHECK(read_on().size() == 1);
  CHECK(read_on().empty());
  append({records.begin() + 2, records.end()});
  CHECK(read_on() == Records{large.SerializeAsString()});
  CHECK(read_on().empty());
}

TEST_CASE("large events on several partitions at once are given whole") {
  constexpr std::size_t kSize = 20'000'000;
  Partitions log(3);
  for (std::uint64_t version = 0; version < 3; ++version) {
    Event event = event_with_version(version);
    event.mutable_document()->add_attachments()->mutable_content()->assign(kSize, static_cast<char>(version));
    log.records[version] = records_of(std::move(event), kRecordBytes);
  }
  EventReader reader(log);
  int count = 0;
  for (Event event; reader.next(event); ++count) {
    const std::string& content = event.document().attachments(0).content();
    CHECK(std::ranges::count(content, static_cast<char>(event.version())) == kSize);
  }
  CHECK(count == 3);
}

}  // namespace
}  // namespace notestream::stream
