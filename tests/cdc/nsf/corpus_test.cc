#include <simdjson.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <catch2/catch.hpp>
#include <set>

#include "cdc/notes/cd_records.h"
#include "cdc/notes/item_codes.h"
#include "cdc/notes/lmbcs.h"
#include "cdc/sources/nsf/item_reader.h"
#include "proto/text.h"
#include "tests/cdc/nsf/listing.h"
#include "tests/support/attachment_encoding.h"
#include "tests/support/environment.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
namespace nsf = cdc::nsf;
using Json = simdjson::dom::element;
using Kind = nsf::NoteRecord::Kind;
using State = cdc::Note::State;

std::string text(Json json) { return std::string(std::string_view(json)); }

std::vector<Json> array_at(Json json, std::string_view pointer) {
  std::vector<Json> elements;
  simdjson::dom::array array;
  if (json.at_pointer(pointer).get(array) != simdjson::SUCCESS) return elements;
  for (const Json element : array) elements.push_back(element);
  return elements;
}

std::string spell(std::optional<Instant> instant) { return instant ? Time::of(*instant).text() : "0"; }

// What the expected digests cover, and a Document does not hold: note IDs and stored values.
struct StoredView {
  std::set<std::string> lines;
  std::map<std::string, std::string> items;
  std::map<std::string, std::string> long_runs;
};

void append_long_runs(std::string& out, std::string_view value) {
  notes::CdWalker walker(value);
  while (const auto record = walker.next()) {
    if (record->signature != notes::kCdText) continue;
    std::string run;
    notes::append_lmbcs(run, record->bytes.substr(8));
    const auto wide = icu::UnicodeString::fromUTF8(run);
    icu::UnicodeString kept;
    for (int i = 0; i < wide.length(); ++i) {
      if (u_isUWhiteSpace(wide[i]) == 0) kept.append(wide[i]);
    }
    if (kept.length() >= 20) kept.toUTF8String(out.append(out.empty() ? "" : "\n"));
  }
}

StoredView stored_view(const fs::path& path, const std::set<std::string>& unindexed) {
  constexpr std::array kKinds{"document", "profile", "stub", "soft_deleted", "ghost"};
  const auto file = nsf::DatabaseFile::open(path);
  nsf::ItemReader reader(*file);
  nsf::Bucket bucket;
  StoredView view;
  for (std::uint32_t number = 1; number <= file->summary().count(); ++number) {
    if (!file->summary().read(number, bucket)) continue;
    for (unsigned slot = 1; slot <= bucket.slot_count(); ++slot) {
      const auto note = nsf::NoteRecord::in(bucket.slot(slot));
      if (!note || note->kind() == Kind::kDesign) continue;
      const std::string unid = note->unid().text();
      const std::string line = fmt::format(
          "{} {:08X} {} {} {} {}", unid, note->id(), kKinds.at(static_cast<std::size_t>(note->kind())),
          note->sequence(), spell(note->sequence_time()), spell(note->modified_in_file()));
      view.lines.insert(line);
      if (note->kind() != Kind::kDocument || unindexed.contains(line)) continue;
      reader.read(*note, [&](const nsf::StoredItem& item) {
        const auto size = static_cast<std::uint32_t>(item.value.size());
        view.items[unid]
            .append(item.name)
            .append(1, '\0')
            .append(reinterpret_cast<const char*>(&item.type), 2)
            .append(reinterpret_cast<const char*>(&size), 4)
            .append(item.value);
        if (item.type == notes::item_type::kComposite && same_name(item.name, "text")) {
          append_long_runs(view.long_runs[unid], item.value);
        }
      });
    }
  }
  return view;
}

void check_digests(const fs::path& path, Json expected, const std::set<std::string>& unindexed) {
  StoredView view = stored_view(path, unindexed);
  for (const std::string& line : unindexed) CHECK(view.lines.erase(line) == 1);
  std::string all;
  for (const std::string& line : view.lines) all += line + "\n";
  CHECK(sha256_hex(all) == text(expected["digests"]["listing_sha256"]));
  all.clear();
  for (const auto& [unid, items] : view.items) all += items;
  CHECK(sha256_hex(all) == text(expected["digests"]["items_sha256"]));
  for (const Json page : array_at(expected, "/independent_rich_text/documents")) {
    CHECK(sha256_hex(view.long_runs[text(page["unid"])]) == text(page["sha256"]));
  }
}

void check_counts(const NsfListing& listing, Json expected, const std::set<std::string>& unindexed) {
  std::set<std::string> extra;
  for (const std::string& line : unindexed) extra.insert(line.substr(0, 32));
  for (const std::string& unid : extra) CHECK(listing.notes.contains(unid));
  std::map<std::string, std::uint64_t> counts;
  std::map<std::string, std::uint64_t> forms;
  for (const auto& [unid, note] : listing.notes) {
    if (extra.contains(unid)) continue;
    if (note.state != State::kLive) {
      ++counts[note.state == State::kStub ? "stubs" : "soft_deleted"];
      continue;
    }
    const Document& document = listing.documents.at(unid);
    const bool profile = document.place().kind() == Place::PROFILE;
    ++counts[profile ? "profiles" : "documents"];
    if (!profile) ++forms[document.place().form()];
    if (!profile && !document.parent_unid().empty()) ++counts["responses"];
  }
  for (const char* key : {"documents", "stubs", "soft_deleted", "profiles", "responses"}) {
    CAPTURE(key);
    CHECK(counts[key] == std::uint64_t(expected["counts"][key]));
  }
  std::map<std::string, std::uint64_t> expected_forms;
  const simdjson::dom::object form_counts = expected["forms"]["counts"];
  for (const auto [form, count] : form_counts) expected_forms[std::string(form)] = std::uint64_t(count);
  CHECK(forms == expected_forms);
}

void check_item(const Item* item, Json expected) {
  REQUIRE(item != nullptr);
  const std::vector<Json> values = expected.is_array() ? array_at(expected, "") : std::vector{expected};
  REQUIRE(static_cast<std::size_t>(value_count(*item)) == values.size());
  int index = 0;
  for (const Json value : values) {
    std::string actual;
    append_value(actual, *item, index);
    if (value.is_number()) {
      CHECK(item->numbers().at(index) == double(value));
    } else {
      CHECK((actual.empty() && !item->times().empty() ? "0" : actual) == text(value));
    }
    ++index;
  }
}

void check_values(const NsfListing& listing, Json expected) {
  const Document& document = listing.documents.at(text(expected["unid"]));
  CAPTURE(document.unid());
  if (Json created; expected["created"].get(created) == simdjson::SUCCESS) {
    CHECK((document.has_created() ? spell(instant_of(document.created())) : "") ==
          (created.is_null() ? "" : text(created)));
  }
  const simdjson::dom::object items = expected["items"];
  for (const auto field : items) {
    CAPTURE(field.key);
    check_item(find_item(document, field.key), field.value);
  }
  simdjson::dom::object rich_texts;
  if (expected["rich_text"].get(rich_texts) != simdjson::SUCCESS) return;
  for (const auto field : rich_texts) {
    CAPTURE(field.key);
    const Item* item = find_item(document, field.key);
    REQUIRE(item != nullptr);
    CHECK(item->type() == (field.key == "$Fonts" ? Item::OPAQUE : Item::RICH_TEXT));
    CHECK(sha256_hex(item->texts().empty() ? "" : item->texts(0)) == text(field.value["utf8_sha256"]));
  }
}

void check_database(const fs::path& path, Json expected) {
  const NsfListing listing(path);
  const Json database = expected["database"];
  CHECK(listing.database.replica_id == text(database["replica_id"]));
  CHECK(listing.database.database_id == text(database["database_id"]));
  CHECK(spell(listing.database.purge_cutoff) == text(database["cutoff"]));
  CHECK(listing.result.incomplete.empty() != bool(database["open_flag"]));
  CHECK(listing.result.until.has_value() != bool(database["open_flag"]));
  CHECK(listing.result.listed_all);
  CHECK(listing.calls == listing.notes.size());
  REQUIRE(listing.failures.empty());

  std::set<std::string> unindexed;
  for (const Json line : array_at(expected, "/unindexed/lines")) unindexed.insert(text(line));
  check_counts(listing, expected, unindexed);
  check_digests(path, expected, unindexed);
  for (const char* section : {"/values/documents", "/independent_values/documents"}) {
    for (const Json document : array_at(expected, section)) check_values(listing, document);
  }
  int mistaken_for_errors = 0;
  for (const auto& [unid, document] : listing.documents) {
    for (const Item& item : document.items()) {
      if (item.type() == Item::ERROR && item.raw_type() != notes::item_type::kError) {
        UNSCOPED_INFO(unid << " " << item.name() << " " << item.raw_type() << " " << item.raw().size());
        ++mistaken_for_errors;
      }
    }
  }
  CHECK(mistaken_for_errors == 0);
}

TEST_CASE("nsf: every real database gives its expected content", "[nsf]") {
  const auto folder = corpus("nsf");
  if (!folder) return;
  int databases = 0;
  for (const fs::path& json : fs::directory_iterator(*folder / "expected")) {
    simdjson::dom::parser parser;
    const Json expected = parser.load(json.string());
    const fs::path path = *folder / text(expected["file"]);
    CAPTURE(path);
    ++databases;
    if (std::string_view reason; expected["outcome"]["refuse"].get(reason) == simdjson::SUCCESS) {
      CHECK_THROWS_WITH(
          cdc::make_nsf_source({.location = path})->open(),
          Catch::Contains(reason == "locally encrypted" ? "is locally encrypted" : "is too old"));
    } else {
      check_database(path, expected);
    }
  }
  CHECK(databases >= 50);
}

TEST_CASE("nsf: a poll between any two versions of a real database lists all that differs", "[nsf]") {
  const auto folder = corpus("nsf");
  if (!folder) return;
  const auto path = [&](std::size_t index) { return *folder / fmt::format("apiug-{:02}.nsf", index + 2); };
  std::vector<NsfListing> versions;
  for (std::size_t index = 0; index <= 16; ++index) versions.emplace_back(path(index));
  int partial = 0;
  for (std::size_t pair = 0; pair < versions.size() * versions.size(); ++pair) {
    const NsfListing& before = versions[pair / versions.size()];
    const NsfListing& after = versions[pair % versions.size()];
    const NsfListing poll(path(pair % versions.size()), before.next_poll());
    CAPTURE(pair);
    std::vector<std::string> missed;
    for (const auto& [unid, note] : after.notes) {
      const auto old = before.notes.find(unid);
      const bool same = old != before.notes.end() && old->second.state == note.state &&
                        old->second.modified_in_file == note.modified_in_file;
      if (!same && !poll.notes.contains(unid)) missed.push_back(unid);
    }
    CHECK(missed.empty());
    CHECK(poll.result.live_notes == after.documents.size());
    CHECK(poll.result.cursor == after.result.cursor);
    if (&before == &after) CHECK(poll.calls == 0);
    if (poll.calls > 0 && poll.calls < after.calls) ++partial;
  }
  CHECK(partial > 16);
}

TEST_CASE("nsf: real MIME mail gives its text", "[nsf]") {
  const auto path = corpus("nsf/mimemsg.nsf");
  if (!path) return;
  const NsfListing listing(*path);
  const auto body = [&](const char* unid) { return find_item(listing.documents.at(unid), "Body")->texts(0); };
  CHECK(body("74901E84BAC59E4B482571C70034FE0B") == "This is a test message.");
  CHECK(body("4E720ADBCEF97BE8482571C70034FE0C") == "This is a text message, with a txt file attached.\n\n");
  CHECK(listing.result.tally.counts().empty());
}

}  // namespace
}  // namespace notestream::testing
