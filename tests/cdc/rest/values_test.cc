#include <rapidcheck.h>

#include <catch2/catch.hpp>

#include "cdc/sources/rest/document_reader.h"
#include "cdc/sources/rest/times.h"
#include "proto/text.h"
#include "tests/support/environment.h"

namespace notestream::rest {
namespace {

using Nesting = ArraySplitter::Nesting;
using Texts = std::vector<std::string>;

Document document_of(std::string_view text, std::string_view scope = "{}") {
  Parser parser;
  const Schema schema(parser.parse(scope), "default");
  const Json json = parser.parse(text);
  const std::optional<Meta> meta = meta_of(json);
  REQUIRE(meta);
  DocumentReader reader;
  Document document;
  reader.read(json, meta.value_or(Meta()), schema, document);
  reader.finish(notes::DocumentBuilder::NoteKind::kDocument);
  return document;
}

// An item's type and values.
std::string shown(const Document& document, std::string_view name) {
  const Item* item = find_item(document, name);
  if (item == nullptr) return "absent";
  std::string text = Item::Type_Name(item->type());
  for (int index = 0; index < value_count(*item); ++index) append_value(text += '|', *item, index);
  return text;
}

std::string text_of(std::optional<Instant> instant) { return instant ? Time::of(*instant).text() : "none"; }

std::optional<Texts> split(std::string_view text, std::size_t piece, Nesting nesting = Nesting::kNone) {
  Texts elements;
  ArraySplitter splitter(nesting, [&](std::string_view element) { elements.emplace_back(element); });
  for (std::size_t at = 0; at < text.size(); at += piece) splitter.add(text.substr(at, piece));
  return splitter.complete() ? std::optional(elements) : std::nullopt;
}

TEST_CASE("REST: the recorded responses parse to their right values") {
  const auto folder = testing::corpus("domino-api/rest/responses");
  if (!folder) return;
  const auto recorded = [&](const char* name) { return testing::read_file(*folder / name); };

  const Document plain = document_of(recorded("document.json"));
  CHECK(plain.unid() == "48CAD0599A85856D00258A04004CACFA");
  CHECK(plain.place().form() == "Customer");
  CHECK(plain.sequence() == 1);
  CHECK(text_of(instant_of(plain.created())) == "2023-08-07T13:57:30.18Z");
  CHECK(text_of(instant_of(plain.modified())) == "2023-08-07T13:57:30.19Z");
  CHECK(plain.items_size() == 4);
  CHECK(shown(plain, "category") == "TEXT_LIST|Favorite");
  CHECK(shown(plain, "age") == "NUMBER|42");
  CHECK(shown(document_of(recorded("document-after-update.json")), "category") ==
        "TEXT_LIST|My|Favorite|Category");
  CHECK(document_of(recorded("document-no-items.json")).items_size() == 1);

  const Document dollars = document_of(recorded("document-with-dollar-items.json"));
  CHECK(dollars.sequence() == 3);
  CHECK(shown(dollars, "$Revisions") == "TIME_LIST|2023-08-30T18:25:43.08Z|2023-08-30T20:04:55.27Z");
  CHECK(shown(dollars, "$UpdatedBy") == "TEXT_LIST|CN=E2E Admin/O=KeepE2E");
  CHECK(shown(dollars, "isActive") == "TEXT|true");

  const Texts listed = split(recorded("query-execute.json"), 100).value_or(Texts());
  REQUIRE(listed.size() == 3);
  Parser parser;
  const Meta second = meta_of(parser.parse(listed[1])).value_or(Meta());
  CHECK(second.note.unid.text() == "0DA5B02A270A872AC12588D100507EC1");
  CHECK(second.note.revision_is_reliable);
  CHECK(text_of(second.note.sequence_time) == "2022-10-04T14:39:18.89Z");
  CHECK(text_of(second.note.modified_in_file) == "2022-10-04T14:50:56.60Z");
  CHECK(text_of(second.created) == "2022-10-04T14:39:13.29Z");
  CHECK(shown(document_of(listed[0]), "Pet") == "TEXT|Brocket, red");
}

TEST_CASE("REST: values take the types that the schema declares") {
  const Document document = document_of(
      R"({"@meta":{"unid":"000000000000000000000000000000AA","parentunid":"000000000000000000000000000000BB"},
          "Form":"ord","due":"2024-02-29","Seen":"2024-05-01T00:30:00.5+01:00","Code":"2024-02-29",
          "Stay":"2024-01-01/2024-01-05","Soon":"later","Empty":null,"Note":"a\r\nb","Who":["[Sales]"],
          "status":404,"Lines":{"0":{"Part":"bolt","Count":2},"1":{"Part":"nut","Count":0.5}},
          "Body":{"type":"text/html","encoding":"BASE64","content":"PHA+SGk8L3A+"},
          "Memo":{"type":"multipart/mixed","encoding":"PLAIN",
                  "content":"X-MIMETrack: at\r\n 12:00\r\nContent-Type: text/plain\r\n\r\nText"}})",
      R"({"forms":[{"formName":"Order","alias":["Ord"],"formModes":[{"modeName":"default","fields":[
          {"name":"DueDate","externalName":"due","type":"string","format":"date"},
          {"name":"Seen","type":"array","items":{"type":"string","format":"date-time"}},
          {"name":"Stay","type":"string","format":"date"},{"name":"Soon","type":"string","format":"date"},
          {"name":"Code","type":"string"},{"name":"Who","type":"array","items":{"format":"readers"}}]}]}]})");
  CHECK(shown(document, "DueDate") == "TIME|2024-02-29");
  CHECK(shown(document, "Seen") == "TIME_LIST|2024-04-30T23:30:00.50Z");
  CHECK(shown(document, "Code") == "TEXT|2024-02-29");
  CHECK(shown(document, "Stay") == "TIME_LIST|2024-01-01/2024-01-05");
  CHECK(shown(document, "Soon") == "TEXT|later");
  CHECK(shown(document, "Empty") == "TEXT|");
  CHECK(shown(document, "Note") == "TEXT|a\nb");
  CHECK(shown(document, "status") == "NUMBER|404");
  CHECK(shown(document, "Part") == "TEXT_LIST|bolt|nut");
  CHECK(shown(document, "Count") == "NUMBER_LIST|2|0.5");
  CHECK(shown(document, "Body") == "RICH_TEXT|Hi");
  REQUIRE(shown(document, "Memo") == "RICH_TEXT|Text");
  CHECK(find_item(document, "Memo")->mime() == "Content-Type: text/plain\r\n\r\nText");
  CHECK(document.parent_unid() == "000000000000000000000000000000BB");
  CHECK_FALSE(document.readers_unknown());
  CHECK(document_of(R"({"@unid":"000000000000000000000000000000AA","form":"Order"})").readers_unknown());
}

TEST_CASE("REST: times are read in each of the server's spellings") {
  const auto read = [](std::string_view text) { return parse_time(text).value_or(Time()).text(); };
  CHECK(read("2024-05-01T10:00:00Z") == "2024-05-01T10:00:00.00Z");
  CHECK(read("2024-05-01T10:00Z") == "2024-05-01T10:00:00.00Z");
  CHECK(read("2024-05-01T23:00:00.123456-05:30") == "2024-05-02T04:30:00.12Z");
  CHECK(read("09:26:43.7") == "09:26:43.70");
  for (const char* wrong : {"", "T", "2024-05-01T10:00:00", "2024-02-30", "25:00", "05/01/2024 10:00:00 AM"})
    CHECK_FALSE(parse_time(wrong));
}

TEST_CASE("REST: an array is whole only with its closing bracket, in whatever pieces it comes") {
  CHECK(rc::check([](const Texts& words, bool nested) {
    Texts elements;
    std::string text;
    for (const std::string& word : words) {
      elements.push_back(R"({"a":[{}],"b":)" + quote(word + "\\\"}]") + "}");
      text += (text.empty() ? "" : ",\n") + elements.back();
    }
    text = nested ? R"({"request":{"a":["["]},"result":[)" + text + "]}" : "[\n" + text + "]";
    const Nesting nesting = nested ? Nesting::kInObject : Nesting::kNone;
    const auto piece = *rc::gen::inRange<std::size_t>(1, 50);
    RC_ASSERT(split(text, piece, nesting) == elements);
    RC_ASSERT(!split(text.substr(0, *rc::gen::inRange<std::size_t>(0, text.size())), piece, nesting));
  }));
  for (const char* wrong : {"<html>[]", R"({"status":500})", "[null]", "[{}]{}", "[][]", "[{}}", "]["})
    CHECK_FALSE(split(wrong, 3));
}

TEST_CASE("REST: a schema's fingerprint follows only what changes a reading") {
  const auto schema = [](std::string_view modes) {
    Parser parser;
    return Schema(parser.parse(fmt::format(R"({{"forms":[{{"formName":"A","formModes":[{}]}}]}})", modes)),
                  "default");
  };
  const std::string read = R"({"modeName":"default","fields":[{"name":"X"},{"name":"Y"}]})";
  const std::string first = schema(read).fingerprint();
  CHECK(schema(R"({"modeName":"default","fields":[{"name":"Y"},{"name":"X"}]})").fingerprint() == first);
  CHECK(schema(read + R"(,{"modeName":"odata"})").fingerprint() == first);
  CHECK(
      schema(R"({"modeName":"default","fields":[{"name":"X","type":"array"},{"name":"Y"}]})").fingerprint() !=
      first);
  CHECK(schema(read + R"(,{"modeName":"dql"})").listing_mode() == "dql");
  CHECK(schema(read + R"(,{"modeName":"dql","readAccessFormula":{"formula":"X = 1"}})").listing_mode() ==
        "default");
}

}  // namespace
}  // namespace notestream::rest
