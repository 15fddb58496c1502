#include <catch2/catch.hpp>
#include <random>

#include "cdc/notes/document_builder.h"
#include "cdc/notes/html_text.h"
#include "cdc/notes/item_codes.h"
#include "cdc/notes/lmbcs.h"
#include "cdc/notes/timedate.h"
#include "tests/support/notes_encoding.h"

namespace notestream::notes {
namespace {

using namespace std::string_literals;
using testing::put;
using testing::put_at;

struct Built {
  Document document;
  Tally tally;

  // Items that are all named Body.
  Built(std::uint16_t type, const std::vector<std::string>& values) {
    DocumentBuilder builder;
    builder.begin(document);
    for (const std::string& value : values) builder.add_stored("Body", type, 0, value);
    builder.finish(DocumentBuilder::NoteKind::kDocument);
    tally = builder.take_tally();
  }

  const Item& item() const {
    REQUIRE(document.items_size() == 1);
    return document.items(0);
  }
};

std::string utf8(std::string_view lmbcs) {
  std::string out;
  append_lmbcs(out, lmbcs);
  return out;
}

std::string mime_part(const std::string& boundary, const std::string& headers, const std::string& body,
                      int flags = 0) {
  std::string value(20, '\0');
  put_at<std::uint32_t>(value, 2, flags);
  put_at<std::uint16_t>(value, 8, boundary.size() + headers.size() + body.size());
  put_at<std::uint16_t>(value, 10, boundary.size());
  put_at<std::uint16_t>(value, 12, headers.size());
  return value + boundary + headers + body;
}

std::string mail_header(int flags, const std::string& native) {
  std::string value(14, '\0');
  put_at<std::uint16_t>(value, 0, 14);
  put_at<std::uint32_t>(value, 2, flags);
  put_at<std::uint16_t>(value, 6, native.size());
  return value + native + "Name: original";
}

TEST_CASE("notes: LMBCS becomes UTF-8", "[notes]") {
  CHECK(utf8("\x81") == "ü");
  CHECK(utf8("\x05\xD0\x05\xE5") == "Ре");
  CHECK(utf8("\x10\x8F\xE3\x10\x8E\x9F") == "上次");
  CHECK(utf8("\x13\xC9\xE8\x13\xD6\xC3") == "设置");
  CHECK(utf8("the first line\0\tcosts 5 \x14\x20\xAC\0end"s) == "the first line\n\tcosts 5 €\nend");
  const Built cut(item_type::kText, {"cut \x10\x8F"});
  CHECK(cut.item().texts(0) == "cut \uFFFD");
  CHECK(cut.tally["texts_with_invalid_characters"] == 1);
}

TEST_CASE("notes: S16 a zone shifts no time, and neither half is invented", "[notes]") {
  const auto text = [](std::uint64_t stored) { return decode_timedate(stored).value_or(Time{}).text(); };
  CHECK(text(0x0025'5748'FFFF'FFFF) == "1988-01-15");
  CHECK(text(0x6525'5748'FFFF'FFFF) == "1988-01-15");
  CHECK(text(0xFFFF'FFFF'0044'AA20) == "12:30:00.00");
  CHECK(text(0x6525'5748'0044'AA20) == "1988-01-15T12:30:00.00Z");  // Written at +05:30.
  CHECK(decode_timedate(0) == Time{});
  CHECK_FALSE(decode_timedate(0x0025'5748'0083'D600));
}

TEST_CASE("notes: mail headers and user IDs give their Notes value", "[notes]") {
  std::string date;
  put<std::uint64_t>(date, 0x0025'5748'0044'AA20);
  CHECK(Built(item_type::kMailHeader, {mail_header(2, "Gr\x81n")}).item().texts(0) == "Grün");
  CHECK(Built(item_type::kMailHeader, {mail_header(1, date)}).item().times(0) == "1988-01-15T12:30:00.00Z");
  CHECK(Built(item_type::kMailHeader, {mail_header(0x10, "\2\0\1\0\1\0ab"s)}).item().texts(1) == "b");
  CHECK(Built(item_type::kUserId, {"Sales12345678"}).item().texts(0) == "Sales");
}

TEST_CASE("notes: a value that is not valid keeps its bytes", "[notes]") {
  const auto type =
      GENERATE(item_type::kNumber, item_type::kNumberList, item_type::kTime, item_type::kTimeList,
               item_type::kTextList, item_type::kReferenceList, item_type::kComposite, item_type::kMimePart,
               item_type::kMailHeader, item_type::kUserId);
  const Built built(type, {"\x07\x07\x07"});
  CHECK(built.item().type() == Item::ERROR);
  CHECK(built.item().raw() == "\x07\x07\x07");
  CHECK(built.item().raw_type() == type);
  CHECK(built.item().texts().empty());
}

TEST_CASE("notes: an object's item is the same in every replica", "[notes]") {
  CHECK(Built(item_type::kObject, {"\3\0\x11\x22\x33\x44rest"s}).item().raw() == "\3\0\0\0\0\0rest"s);
}

TEST_CASE("notes: MIME gives its readable text", "[notes]") {
  const std::string html =
      "Content-Type: text/html; charset=iso-8859-1\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n";
  const auto multipart = [&](const std::string& kind) {
    return Built(
        item_type::kMimePart,
        {mime_part("", "Content-Type: multipart/" + kind + "; boundary=b\r\n\r\n", ""),
         mime_part("--b\r\n", "Content-Type: text/plain\r\n\r\n", "one\r\ntwo"),
         mime_part("\r\n--b\r\n", html, "<p>Gr=FCn</p>"),
         mime_part("\r\n--b\r\n", "Content-Type: text/plain\r\nContent-Disposition: attachment\r\n\r\n",
                   "a.txt", 4),
         mime_part("\r\n--b--\r\n", "", "")});
  };
  CHECK(multipart("alternative").item().texts(0) == "one\ntwo");
  const Built mixed = multipart("mixed");
  CHECK(mixed.item().texts(0) == "one\ntwo\nGrün");
  CHECK(mixed.item().raw().empty());
  CHECK(mixed.tally["mime_parts_without_content"] == 1);

  const Built elsewhere(item_type::kMimePart, {mime_part("", html, "body.htm", 4)});
  CHECK(elsewhere.item().texts(0).empty());
  CHECK(elsewhere.tally["mime_parts_without_content"] == 1);
}

TEST_CASE("notes: HTML gives what a reader sees", "[notes]") {
  CHECK(html_text("<head><meta charset=koi8-r><title>t</title><style>p {}</style></head><P>R&amp;D\n  "
                  "<b>für</b> <i>all</i>"
                  "<br>next<script>a<b</script><table><tr><td>1<td>2</table><pre>a\n b</pre>") ==
        "R&D für all\nnext\n1\n2\na\n b");
  CHECK(html_text("").empty());
}

TEST_CASE("notes: any bytes of any type give a document that protobuf reads back", "[notes]") {
  const auto type =
      GENERATE(item_type::kText, item_type::kTextList, item_type::kComposite, item_type::kMimePart,
               item_type::kTime, item_type::kTimeList, item_type::kMailHeader);
  std::mt19937 random(type);
  int rejected = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string value(random() % 40, '\0');
    for (char& byte : value) byte = static_cast<char>(random() % (random() % 2 == 0 ? 0x20 : 0x100));
    if (type == item_type::kMimePart) value = mime_part("", "Content-Type: text/html\r\n\r\n", value);
    if (!Document().ParseFromString(Built(type, {value}).document.SerializeAsString())) ++rejected;
  }
  CHECK(rejected == 0);
}

}  // namespace
}  // namespace notestream::notes
