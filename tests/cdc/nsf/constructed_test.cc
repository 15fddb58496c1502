#include <google/protobuf/text_format.h>

#include <catch2/catch.hpp>
#include <random>

#include "tests/cdc/nsf/listing.h"
#include "tests/support/environment.h"
#include "tests/support/notes_encoding.h"
#include "tests/support/nsf_writer.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;
using State = cdc::Note::State;

Instant at(int seconds) { return Instant(std::chrono::seconds(1'700'000'000 + seconds)); }
// Its second half is no valid time, so the document has no `created`. No bit flip turns one into another.
std::string unid(int number) {
  return fmt::format("{:016X}00000000FFFFFFF0", 0x9E37'79B9'7F4A'7C15 * (number + 1));
}

Document document(int number, const std::string& fields) {
  Document result;
  REQUIRE(google::protobuf::TextFormat::ParseFromString(fields, &result));
  result.set_unid(unid(number));
  result.set_sequence(1);
  set_timestamp(*result.mutable_modified(), at(number));
  return result;
}

Document order(int number, std::string_view status = "new") {
  return document(number, fmt::format(R"(place {{ form: "Order" }}
      items {{ name: "Form" texts: "Order" summary: true }}
      items {{ name: "Status" texts: "{}" summary: true }}
      items {{ name: "Remarks" texts: "Remarks on order {}" }})",
                                      status, number));
}

// One order in each bucket. The one numbered `changed` was saved again last.
void write_orders(const fs::path& path, int count, NsfOptions options = {}, int changed = -1) {
  options.bucket_size = 1024;
  NsfWriter writer(path, options);
  for (int i = 0; i < count; ++i) {
    writer.add(order(i, i == changed ? "paid" : "new"), at(i == changed ? count : i));
    writer.end_bucket();
  }
  writer.finish();
}

void check_round_trip(const std::vector<Document>& documents, const NsfOptions& options = {}) {
  const TempFolder folder;
  NsfWriter writer(folder / "a.nsf", options);
  for (const Document& each : documents) writer.add(each, at(0));
  writer.finish();
  const NsfListing listing(folder / "a.nsf");
  REQUIRE(listing.documents.size() == documents.size());
  for (const Document& each : documents) {
    Document read = listing.documents.at(each.unid());
    // It is derived, and has tests of its own.
    for (Item& item : *read.mutable_items()) item.clear_mime();
    CHECK(read.DebugString() == each.DebugString());
  }
}

// Overwrites bytes at `offset` from the first place that holds `mark`.
void damage(const fs::path& path, std::string_view mark, int offset, std::string_view bytes) {
  std::string content = read_file(path);
  REQUIRE(content.find(mark) != std::string::npos);
  write_file(path, content.replace(content.find(mark) + offset, bytes.size(), bytes));
}

TEST_CASE("nsf: S15 S16 every type of value arrives as it was stored", "[nsf]") {
  const Document all = document(1, R"(place {}
      items { name: "Größe" texts: "上次\nРе € 😀" summary: true names: true readers: true }
      items { name: "Owner" texts: "Sales" summary: true } items { name: "Owner" texts: "Support" }
      items { name: "Owner" type: NUMBER numbers: 0.1 sign: true seal: true protected: true authors: true }
      items { name: "Tags" type: TEXT_LIST texts: ["a", "", "ü"] }
      items { name: "Sizes" type: NUMBER_LIST numbers: [1, -2.5] number_ranges { start: 3 end: 4 } }
      items { name: "Day" type: TIME times: "1988-01-15" summary: true }
      items { name: "Clock" type: TIME times: "00:00:00.00" summary: true }
      items { name: "Dates" type: TIME_LIST times: ["2023-08-21T12:41:23.85Z", ""]
              time_ranges { start: "2024-02-28" end: "2024-02-29" } }
      items { name: "Body" type: RICH_TEXT texts: "one\n\ntwo" }
      items { name: "Failed" type: ERROR raw: "\x01\x05" raw_type: 256 }
      items { name: "Data" type: OPAQUE raw: "\x00\xFF" raw_type: 14 })");
  check_round_trip({all}, {.compress_items = GENERATE(false, true)});
}

TEST_CASE("nsf: S17 large items outside the summary arrive whole", "[nsf]") {
  Document large = document(1, R"(place {} items { name: "Long" texts: "" }
      items { name: "Many" type: TEXT_LIST } items { name: "Body" type: RICH_TEXT texts: "" })");
  for (int i = 0; i < 20'000; ++i) *large.mutable_items(0)->mutable_texts(0) += "語";
  for (int i = 0; i < 900; ++i) large.mutable_items(1)->add_texts(fmt::format("entrée {}", i));
  for (int i = 0; i < 50'000; ++i) *large.mutable_items(2)->mutable_texts(0) += fmt::format("línea {}\n", i);
  check_round_trip({large});
}

TEST_CASE("nsf: S18 a missing or odd Form item gives a place", "[nsf]") {
  check_round_trip(
      {document(1, "place {}"), document(2, R"(place {} items { name: "FORM" texts: "" })"),
       document(3, R"(place { form: "A" } items { name: "FORM" type: TEXT_LIST texts: ["A", "B"] })"),
       document(4, R"(place { form: "42" } items { name: "FORM" type: NUMBER numbers: 42 })")});
}

TEST_CASE("nsf: stubs, soft deletions, profiles and conflicts are told apart", "[nsf]") {
  const TempFolder folder;
  NsfWriter writer(folder / "a.nsf", {.replica_id = 0xAB, .database_id = 0xCD, .purge_cutoff = at(-5)});
  writer.add_stub(order(1), at(11));
  writer.add_soft_deleted(order(2), at(12));
  writer.add(document(3, R"(place { kind: PROFILE form: "my_settings" } profile_key: "sales_team")"), at(14));
  writer.add(document(4, R"(place { kind: CONFLICT form: "Order" } parent_unid: ")" + unid(2) + "\""),
             at(13));
  writer.finish();
  const NsfListing listing(folder / "a.nsf");
  CHECK(listing.database.replica_id == "00000000000000AB");
  CHECK(listing.database.purge_cutoff == at(-5));
  CHECK(listing.result.until == at(14));
  CHECK(listing.result.live_notes == 2);
  CHECK(listing.notes.at(unid(1)).state == State::kStub);
  CHECK(listing.notes.at(unid(1)).sequence_time == at(1));
  CHECK(listing.notes.at(unid(1)).modified_in_file == at(11));
  CHECK(listing.notes.at(unid(2)).state == State::kSoftDeleted);
  CHECK(listing.documents.at(unid(3)).place().form() == "my_settings");
  CHECK(listing.documents.at(unid(3)).profile_key() == "sales_team");
  CHECK(listing.documents.at(unid(4)).place().kind() == Place::CONFLICT);
  CHECK(listing.documents.at(unid(4)).parent_unid() == unid(2));
}

TEST_CASE("nsf: many pages of buckets are read, also in another layout than expected", "[nsf]") {
  const NsfOptions options = GENERATE(
      NsfOptions{},
      NsfOptions{.summary_per_page = 540, .non_summary_per_page = 1300, .non_summary_page_start = 110},
      NsfOptions{.non_summary_per_page = 1350, .non_summary_page_start = 64});
  const TempFolder folder;
  write_orders(folder / "a.nsf", 2800, options);
  const NsfListing listing(folder / "a.nsf");
  REQUIRE(listing.documents.size() == 2800);
  int wrong = 0;
  for (int i = 0; i < 2800; ++i) {
    if (listing.documents.at(unid(i)).SerializeAsString() != order(i).SerializeAsString()) ++wrong;
  }
  CHECK(wrong == 0);
}

TEST_CASE("nsf: a poll lists only the buckets that changed", "[nsf]") {
  const int count = GENERATE(600, 66'000);  // The second has two buckets in each group of the cursor.
  const TempFolder folder;
  const fs::path path = folder / "a.nsf";
  write_orders(path, count);
  const NsfListing first(path);
  const NsfListing idle(path, first.next_poll());
  CHECK(idle.calls == 0);
  CHECK(idle.result.cursor == first.result.cursor);
  CHECK(NsfListing(path, {.since = at(count - 4), .cursor = first.result.cursor}).calls == 4);
  CHECK(NsfListing(path, {.cursor = first.result.cursor.substr(0, 30)}).result.listed_all);

  write_orders(path, count, {}, 7);
  const NsfListing poll(path, first.next_poll());
  CHECK(poll.calls == (count == 600 ? 1 : 2));
  CHECK(poll.documents.at(unid(7)).items(1).texts(0) == "paid");
  CHECK_FALSE(poll.result.listed_all);
  CHECK(poll.result.live_notes == count);
  CHECK(poll.result.until == at(count));

  write_orders(path, count - 1, {}, 7);
  CHECK(NsfListing(path, poll.next_poll()).result.live_notes == count - 1);
}

TEST_CASE("nsf: an open file gives the newest copy of a note, and is never complete", "[nsf]") {
  const TempFolder folder;
  NsfWriter writer(folder / "a.nsf", {.left_open = true});
  writer.add(order(1, "old"), at(1));
  writer.add(order(2, "newest"), at(9));
  writer.add(order(3), at(3));
  writer.end_bucket();
  writer.add(order(1, "newest"), at(8));
  writer.add(order(2, "old"), at(2));
  writer.add_stub(order(3), at(7));
  writer.finish();
  const NsfListing listing(folder / "a.nsf");
  CHECK(listing.calls == 3);
  for (const int i : {1, 2}) CHECK(listing.documents.at(unid(i)).items(1).texts(0) == "newest");
  CHECK(listing.notes.at(unid(3)).state == State::kStub);
  const NsfListing idle(folder / "a.nsf", listing.next_poll());
  CHECK(idle.calls == 0);
  for (const cdc::ScanResult& result : {listing.result, idle.result}) {
    CHECK(result.incomplete == "the file was copied while open");
    CHECK_FALSE(result.until);
    CHECK_FALSE(result.live_notes);
  }
}

TEST_CASE("nsf: open() refuses what it cannot read", "[nsf]") {
  const TempFolder folder;
  const fs::path path = folder / "a.nsf";
  const auto source = cdc::make_nsf_source({.location = path});
  CHECK_THROWS_WITH(source->open(), Contains("a.nsf") && Contains("No such file"));
  write_file(path, "");
  CHECK_THROWS_WITH(source->open(), Contains("a.nsf is empty"));
  write_file(path, "name,price\n");
  CHECK_THROWS_WITH(source->open(), Contains("a.nsf is not a Notes database"));
  write_orders(path, 5);
  for (auto size = static_cast<std::int64_t>(fs::file_size(path)) - 512; size > 0; size -= 2500) {
    fs::resize_file(path, size);
    CHECK_THROWS_WITH(source->open(), Contains("a.nsf is cut short"));
  }
}

TEST_CASE("nsf: S12 damage holds back no other note", "[nsf]") {
  const TempFolder folder;
  const fs::path path = folder / "a.nsf";
  write_orders(path, 5);
  const std::string note = to_stored_unid(unid(2));  // At 10 in the note, which is at 68 in its bucket.
  NsfListing listing;
  SECTION("an item's length") {
    damage(path, note, 94, "\xFF\x7F");
    listing.scan(path);
    CHECK(listing.failures.contains(unid(2)));
    CHECK(NsfListing(path, listing.next_poll()).failures.contains(unid(2)));
  }
  SECTION("a sector's stamp") {
    damage(path, note, 500, "\x06");
    CHECK_THROWS_WITH(listing.scan(path), Contains("bucket 3 cannot be read, as it was only partly written"));
  }
  SECTION("a note's signature") {
    damage(path, note, -10, "\x05");
    CHECK_THROWS_WITH(listing.scan(path), Contains("its index and its buckets list different notes"));
  }
  SECTION("a note's flags") {
    damage(path, note, 28, GENERATE("\x01", "\x40"));
    CHECK_THROWS_WITH(listing.scan(path), Contains("is damaged"));
  }
  CHECK(listing.documents.size() == 4);
  CHECK(listing.notes.size() == 4 + listing.failures.size());
}

TEST_CASE("nsf: a scan ends on request, and fails when the file changes under it", "[nsf]") {
  const TempFolder folder;
  write_orders(folder / "a.nsf", 5);
  const auto source = cdc::make_nsf_source({.location = folder / "a.nsf"});
  source->open();
  NsfListing listing;
  std::stop_source stop;  // NOLINT(misc-const-correctness): request_stop() is const only in libstdc++.
  Task task(stop.get_token());
  SECTION("a change") {
    write_orders(folder / "a.nsf", GENERATE(2, 5), {}, 1);
    CHECK_THROWS_AS(source->scan({}, listing, task), TransientError);
    source->open();
    CHECK(source->scan({}, listing, task).listed_all);
    CHECK((task.total() > 0 && task.done() == task.total()));
  }
  SECTION("a stop") {
    stop.request_stop();
    CHECK_THROWS_AS(source->scan({}, listing, task), Stopped);
  }
}

// Nothing in a file guards a UNID, so a flip there is the one way to lose a document unnoticed.
void check_damaged_copies(const fs::path& original, int copies) {
  const TempFolder folder;
  const NsfListing sound(original);
  const std::string content = read_file(original);
  std::mt19937 random(content.size());
  int noticed = 0;
  for (int copy = 0; copy < copies; ++copy) {
    std::string bytes = content;
    if (copy % 10 == 0) bytes.resize(random() % bytes.size());
    for (int flip = 0; copy % 10 != 0 && flip < 4;) {
      // Near a byte that is not filler.
      const std::size_t near = random() % (bytes.size() - 8);
      if (bytes[near] == 0 || bytes[near] == '\xAA' || bytes[near] == '\xFF') continue;
      char& byte = bytes[near + (random() % 8)];
      byte = static_cast<char>(static_cast<unsigned char>(byte) ^ (1U << (random() % 8)));
      ++flip;
    }
    write_file(folder / "a.nsf", bytes);
    try {
      const NsfListing listing(folder / "a.nsf");
      if (!listing.result.incomplete.empty()) continue;
      int lost = 0;
      for (const auto& [id, kept] : sound.documents) {
        const auto note = listing.notes.find(id);
        if (note != listing.notes.end() ? note->second.state != State::kLive
                                        : listing.notes.size() != sound.notes.size())
          ++lost;
      }
      CAPTURE(copy);
      CHECK(lost == 0);
      CHECK(listing.result.live_notes >= sound.result.live_notes);
    } catch (const Error&) {
      ++noticed;
    }
  }
  CHECK(noticed > 0);
}

TEST_CASE("nsf: damage to a constructed file never looks like a complete listing", "[nsf]") {
  const TempFolder folder;
  NsfWriter writer(folder / "a.nsf", {.bucket_size = 1024, .compress_items = true, .summary_per_page = 4});
  for (int i = 0; i < 40; ++i)
    writer.add(i % 4 == 0 ? document(i, "place { kind: PROFILE }") : order(i), at(i));
  writer.add_stub(order(40), at(40));
  writer.finish();
  check_damaged_copies(folder / "a.nsf", 300);
}

TEST_CASE("nsf: damage to a real file never looks like a complete listing", "[nsf]") {
  if (const auto path = corpus(GENERATE("nsf/discuss.nsf", "nsf/jnx-sample.nsf")))
    check_damaged_copies(*path, 100);
}

}  // namespace
}  // namespace notestream::testing
