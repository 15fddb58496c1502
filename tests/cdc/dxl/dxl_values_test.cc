// What a document holds once it is read. All input here is constructed, but for the last test.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <catch2/catch.hpp>
#include <cmath>
#include <cstdlib>
#include <map>
#include <random>

#include "cdc/sources/dxl/values.h"
#include "proto/text.h"
#include "tests/cdc/dxl/scanning.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

constexpr std::string_view kUnid = "0123456789ABCDEF0123456789ABCDEF";

DxlScan scan_document(std::string_view content, std::string_view attributes = "") {
  return scan_dxl_text(
      fmt::format("<document {}><noteinfo unid='{}'/>{}</document>", attributes, kUnid, content));
}

Item read_item(std::string_view value, std::string_view attributes = "") {
  const DxlScan scan = scan_document(fmt::format("<item name='A' {}>{}</item>", attributes, value));
  REQUIRE(scan.documents.at(0).items_size() == 1);
  return scan.documents[0].items(0);
}

// "TYPE value|value"
std::string shown(const Item& item) {
  std::string text = Item::Type_Name(item.type()) + " " + item.raw();
  for (int i = 0; i < value_count(item); ++i) append_value(text.append(i > 0 ? "|" : ""), item, i);
  return text;
}

std::string shown(const Document& document, std::string_view name) {
  const Item* item = find_item(document, name);
  return item == nullptr ? "absent" : shown(*item);
}

TEST_CASE("dates and times in their usual spellings", "[dxl]") {
  const std::map<std::string, std::string> spellings{
      {"20090603T172054,39+02", "2009-06-03T15:20:54.39Z"},
      {"20091231T230000,00-05", "2010-01-01T04:00:00.00Z"},
      {"\n 20090603t172054z\n", "2009-06-03T17:20:54.00Z"},
      {"2009-06-03T17:20:54.399+02:00", "2009-06-03T15:20:54.39Z"},
      {"2023-08-03 15:37:27", "2023-08-03T15:37:27.00Z"},
      {"2023/8/3 5:37", "2023-08-03T05:37:00.00Z"},
      {"377951031T045035,23-0445", "+37795-10-31T09:35:35.23Z"},
      {"2000-02-29", "2000-02-29"},
      {"12:30:00.5", "12:30:00.50"},
      {"", ""},
      {"19000229", "invalid"},
      {"01/02/2024", "invalid"},
      {"1230", "invalid"},
      {"20090603T250000,00+02", "invalid"},
      {"20090603T120000 PM", "invalid"},
  };
  for (const auto& [spelling, expected] : spellings) {
    INFO(spelling);
    const auto parsed = dxl::parse_datetime(spelling);
    CHECK((parsed ? parsed->time.text() : "invalid") == expected);
  }
  CHECK(scan_document("<item name='A'><datetime>2023-08-03 15:37</datetime></item>")
            .result.tally["times_without_zone"] == 1);
}

TEST_CASE("S16 DXL dates, times and ranges gain no other half in any time zone", "[dxl]") {
  // NOLINTBEGIN(concurrency-mt-unsafe): the test has one thread.
  ::setenv("TZ", GENERATE("AAA-14", "BBB+8"), 1);
  ::tzset();
  CHECK(shown(read_item("<datetime>19750521</datetime>")) == "TIME 1975-05-21");
  CHECK(shown(read_item("<datetime>T010000,00</datetime>")) == "TIME 01:00:00.00");
  CHECK(shown(read_item("<datetime dst='true'>20100827T160700,69+0530</datetime>")) ==
        "TIME 2010-08-27T10:37:00.69Z");
  CHECK(shown(read_item("<datetimelist><datetime/><datetimepair><datetime>20240101</datetime>"
                        "<datetime>20240131</datetime></datetimepair></datetimelist>")) ==
        "TIME_LIST |2024-01-01/2024-01-31");
  ::unsetenv("TZ");
  ::tzset();
  // NOLINTEND(concurrency-mt-unsafe)
}

TEST_CASE("S18 a missing or odd Form in DXL still gives a place", "[dxl]") {
  const auto form_of = [](std::string_view content, std::string_view attributes = "") {
    return scan_document(content, attributes).documents.at(0).place().form();
  };
  CHECK(form_of("").empty());
  CHECK(form_of("", "form=''").empty());
  CHECK(form_of("<item name='Form'><text/></item>").empty());
  CHECK(form_of("<item name='FORM'><textlist><text>A</text><text>B</text></textlist></item>") == "A");
  CHECK(form_of("<item name='Form'><number>7</number></item>") == "7");
  CHECK(form_of("<item name='Form'><text>B</text></item>", "form='A'") == "A");
}

TEST_CASE("each kind of DXL value", "[dxl]") {
  const std::map<std::string, std::string> values{
      {"", "TEXT "},
      {"<text> a<break/>b &amp; <![CDATA[<c>]]></text>", "TEXT  a\nb & <c>"},
      {"<text>a<nonxmlchar value='001B'/><nonxmlchar value='D800'/></text>", "TEXT a\x1B\uFFFD"},
      {"<textlist>\n <text>a</text>\n <text/></textlist>", "TEXT_LIST a|"},
      {"<number> +1.5E3\n</number>", "NUMBER 1500"},
      {"<number/>", "TEXT "},
      {"<number>1,5</number>", "ERROR 1,5"},
      {"<numberlist><number>1</number><number>x</number></numberlist>", "ERROR 1; x"},
      {"<datetime>soon</datetime>", "ERROR soon"},
      {"<datetimelist><datetimepair><datetime>20240101</datetime></datetimepair></datetimelist>",
       "ERROR 20240101"},
      {"<formula>@Now</formula>", "OPAQUE @Now"},
      {"<rawitemdata type='500'>\nYa\nI=\n</rawitemdata>", "TEXT aó"},
      {"<rawitemdata type='500'>*</rawitemdata>", "ERROR *"},
      {"<rawitemdata type='300'>YWJj</rawitemdata>", "ERROR abc"},
      {"<richtext><pardef id='1'><code><formula>x</formula></code></pardef>\n<par>one\n   "
       "two<run><font/>!</run>"
       "<break/>three<picture><gif>AAAA</gif></picture></par><par/><table><tablerow><tablecell>\n"
       "<par>\n  cell\n</par></tablecell></tablerow></table></richtext>",
       "RICH_TEXT one two!\nthree\n\ncell"},
      {"<richtext keepindentation='true'><par>a\n b</par></richtext>", "RICH_TEXT a\n b"},
      {"<richtext><par>a</par></richtext></item><item name='a'><richtext><par>b</par></richtext>",
       "RICH_TEXT a\nb"},
  };
  for (const auto& [value, expected] : values) CHECK(shown(read_item(value)) == expected);
  CHECK(read_item("<text/>").summary());
  CHECK_FALSE(read_item("<text/>", "summary='false'").summary());
  CHECK(read_item("<text/>", "readers='TRUE'").readers());
}

TEST_CASE("what the exporter moves out of the items is put back", "[dxl]") {
  const DxlScan scan = scan_dxl_text(R"(<x:document xmlns:x='http://www.lotus.com/dxl' form='Memo'
      parent='ffffffffffffffff0000000000000001' response='true' conflict='true' truncated='true'>
    <x:noteinfo unid='0123456789abcdef0123456789abcdef' sequence='3'><x:created><x:datetime/></x:created>
      <x:modified><x:datetime>20240301T000000,00+00</x:datetime></x:modified>
      <x:revised><x:datetime>20240201T000000,00+00</x:datetime></x:revised></x:noteinfo>
    <x:updatedby><x:name>CN=Sales</x:name><x:name>CN=Accounts</x:name></x:updatedby>
    <x:revisions><x:datetime>20240101T000000,00+00</x:datetime></x:revisions></x:document>)");
  const Document& document = scan.documents.at(0);
  CHECK(document.unid() == kUnid);
  CHECK(document.sequence() == 3);
  CHECK_FALSE(document.has_created());
  CHECK(instant_of(document.modified()) == parse_typed_instant("2024-02-01"));
  CHECK(scan.notes[0].modified_in_file == parse_typed_instant("2024-03-01"));
  CHECK(scan.result.until == parse_typed_instant("2024-03-01"));
  CHECK_FALSE(scan.notes[0].revision_is_reliable);
  CHECK(document.place().kind() == Place::CONFLICT);
  CHECK(document.parent_unid() == "FFFFFFFFFFFFFFFF0000000000000001");
  CHECK(shown(document, "Form") == "TEXT Memo");
  CHECK(shown(document, "$REF") == "REFERENCE FFFFFFFFFFFFFFFF0000000000000001");
  CHECK(shown(document, "$UpdatedBy") == "TEXT_LIST CN=Sales|CN=Accounts");
  CHECK(shown(document, "$Revisions") == "TIME_LIST 2024-01-01T00:00:00.00Z");
  CHECK(scan.result.tally.counts() == Tally::Counts{{"truncated_documents", 1}});
}

TEST_CASE("a profile is one in both kinds of export", "[dxl]") {
  const char* xml = GENERATE(
      "<profiledocument name='my_setup' username='cn=sales'/>",
      "<note class='document'><item name='$Name'><text>$profile_008my_setup_cn=sales</text></item></note>");
  const Document document = scan_dxl_text(xml).documents.at(0);
  CHECK(document.place().kind() == Place::PROFILE);
  CHECK(document.place().form() == "my_setup");
  CHECK(document.profile_key() == "cn=sales");
}

TEST_CASE("a MIME message gives its headers and its text", "[dxl]") {
  const DxlScan scan = scan_document(
      "<mime><![CDATA[\nSubject: =?iso-8859-1?q?Gr=FC=DFe?=\nTo: sales@example.com\n"
      "Date: Mon, 1 Jan 2024 12:00:00 +0100\nContent-Type: text/plain; charset=iso-8859-1\n"
      "Content-Transfer-Encoding: quoted-printable\n\nZ=FCrich]]></mime>");
  const Document& document = scan.documents.at(0);
  CHECK(document.items_size() == 4);
  CHECK(shown(document, "Subject") == "TEXT Grüße");
  CHECK(shown(document, "SendTo") == "TEXT sales@example.com");
  CHECK(shown(document, "PostedDate") == "TIME 2024-01-01T11:00:00.00Z");
  CHECK(shown(document, "Body") == "RICH_TEXT Zürich");
}

TEST_CASE("an export reads the same however an editor saved it", "[dxl]") {
  const auto xml = [](std::string_view encoding, std::string_view text) {
    return fmt::format(
        "<?xml version='1.0' encoding='{}'?>\r\n<document><item name='A'>\r\n<text>{}\r\n</text>"
        "</item></document>\r\n",
        encoding, text);
  };
  std::string little = "\xFF\xFE";
  std::string big = "\xFE\xFF";
  for (const char c : xml("utf-8", "\xFC&#x20AC;")) {
    little += {c, '\0'};
    big += {'\0', c};
  }
  for (const std::string& content : {xml("UTF-8", "ü€"), "\xEF\xBB\xBF" + xml("utf-16", "ü€"), little, big,
                                     xml("windows-1252", "\xFC\x80")}) {
    CHECK(shown(scan_dxl_text(content).documents.at(0), "A") == "TEXT ü€\n");
  }
}

void add_random_item(Document& document, std::mt19937_64& random) {
  static constexpr auto kPieces = std::to_array<std::string_view>(
      {"a", " ", "\n", "\r", "\t", "<", "&", "'", "\"", "]]>", "\x01", "é", "語", "😀"});
  const auto number = [&] {
    return std::ldexp(static_cast<double>(random()), static_cast<int>(random() % 1800) - 1000);
  };
  const auto time = [&] {
    Time value = Time::of(Instant(Hundredths(random() % 20'000'000'000'000)) - std::chrono::days(700'000));
    if (random() % 4 == 0) value.date.reset();
    if (random() % 4 == 0) value.clock.reset();
    return value.text();
  };
  Item& item = *document.add_items();
  item.set_name(fmt::format("Größe<{}>", random() % 3));
  item.set_type(static_cast<Item::Type>(random() % (Item::TIME_LIST + 1)));
  item.set_summary(random() % 2 == 0);
  item.set_protected_(random() % 2 == 0);
  const bool is_list = item.type() % 2 == 1;
  for (std::uint64_t count = is_list ? random() % 4 : 1; count > 0; --count) {
    const bool is_range = is_list && random() % 3 == 0;
    if (item.type() <= Item::TEXT_LIST) {
      std::string& text = *item.add_texts();
      while (random() % 8 != 0) text += kPieces[random() % kPieces.size()];
    } else if (item.type() <= Item::NUMBER_LIST && is_range) {
      item.add_number_ranges()->set_start(-number());
    } else if (item.type() <= Item::NUMBER_LIST) {
      item.add_numbers(number());
    } else if (is_range) {
      item.add_time_ranges()->set_end(time());
    } else {
      item.add_times(time());
    }
  }
}

TEST_CASE("documents written as DXL are read back the same", "[dxl]") {
  std::mt19937_64 random(Catch::rngSeed());
  const SampleDocuments samples(random());
  std::vector<Document> documents;
  for (int i = 0; i < 600; ++i) {
    Document& document = documents.emplace_back(samples.make(i, random() % 3));
    while (random() % 6 != 0) add_random_item(document, random);
    // The moved items come back last.
    auto& items = *document.mutable_items();
    std::rotate(items.pointer_begin(), items.pointer_begin() + SampleDocuments::kItems, items.pointer_end());
  }
  // Larger than any buffer on its way.
  documents[7].mutable_items()->rbegin()[3].mutable_name()->append(600'000, 'n');
  const TempFolder folder;
  write_dxl(folder / "a.dxl", documents);
  const DxlScan scan = scan_dxl(folder / "a.dxl");
  CHECK(scan.result.incomplete.empty());
  CHECK(scan.result.tally.counts().empty());
  REQUIRE(scan.documents.size() == documents.size());
  for (std::size_t i = 0; i < documents.size(); ++i) {
    REQUIRE(scan.documents[i].DebugString() == documents[i].DebugString());
  }
}

TEST_CASE("rich text in real exports gives its plain text", "[dxl]") {
  const auto folder = corpus("dxl");
  if (!folder) return;
  const std::string body = shown(scan_dxl(*folder / "edited-indented-richtext.xml").documents.at(0), "Body");
  CHECK_THAT(body, Catch::StartsWith("RICH_TEXT Render form") && Catch::EndsWith("51\n\n"));
}

}  // namespace
}  // namespace notestream::testing
