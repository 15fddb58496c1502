#include <catch2/catch.hpp>
#include <random>

#include "cdc/notes/document_builder.h"
#include "cdc/notes/item_codes.h"
#include "cdc/notes/mime.h"
#include "tests/cdc/dxl/scanning.h"
#include "tests/support/cd_writer.h"

namespace notestream::notes {
namespace {

using namespace std::string_literals;
using Catch::Contains;
namespace cd = testing::cd;

// Undoes quoted-printable.
std::string decoded(std::string_view mime) {
  std::string out;
  for (std::size_t i = 0; i < mime.size(); ++i) {
    const std::string_view next = mime.substr(i + 1, 2);
    if (mime[i] == '=' && next == "\r\n") {
      i += 2;
    } else if (mime[i] == '=' && next.size() == 2 &&
               next.find_first_not_of("0123456789ABCDEF") == std::string_view::npos) {
      out += static_cast<char>(std::stoi(std::string(next), nullptr, 16));
      i += 2;
    } else if (mime[i] != '\r' && mime[i] != '\n') {
      out += mime[i];
    }
  }
  return out;
}

struct Stored {
  Document document;
  Tally tally;
  std::string html;

  explicit Stored(const std::vector<std::string>& items, const std::string& fonts = "",
                  const std::string& links = "") {
    DocumentBuilder builder;
    builder.begin(document);
    for (const std::string& item : items) builder.add_stored("Body", item_type::kComposite, 0, item);
    builder.add_stored("$Fonts", item_type::kComposite, 0, fonts);
    builder.add_stored("$Links", 7, 0, links);
    builder.finish(DocumentBuilder::NoteKind::kDocument);
    tally = builder.take_tally();
    html = decoded(document.items(0).mime());
  }
};

std::string html_of_xml(const std::string& xml) {
  const auto scan =
      testing::scan_dxl_text("<document><noteinfo unid='" + std::string(32, '1') +
                             "'/><item name='Body'><richtext>" + xml + "</richtext></item></document>");
  return decoded(find_item(scan.documents.at(0), "Body")->mime());
}

std::string bitmap(int width, int height, const std::string& runs) {
  std::string header(32, '\0');
  testing::put_at<std::uint16_t>(header, 16, width);
  testing::put_at<std::uint16_t>(header, 18, height);
  testing::put_at<std::uint16_t>(header, 20, 8);
  std::string segment(12, '\0');
  testing::put_at<std::uint16_t>(segment, 10, runs.size());
  return cd::record(kCdGraphic) + cd::record(kCdBitmapHeader, header) +
         cd::record(kCdBitmapSegment, segment + runs);
}

TEST_CASE("rich text: records and XML give the same page", "[rich]") {
  const Stored stored({cd::text("a<b ") + cd::text("bold", 1) + cd::paragraph() +
                       cd::link("example.com/?a&b", cd::text("go"))});
  CHECK_THAT(stored.html, Contains(R"(<p>a&lt;b <span style="font-weight:bold;">bold</span></p>)"
                                   R"(<p><a href="http://example.com/?a&amp;b">go</a></p>)"));
  CHECK(stored.html == html_of_xml("<par>a&lt;b <run><font style='bold'/>bold</run></par>"
                                   "<par><urllink href='example.com/?a&amp;b'>go</urllink></par>"));
  CHECK(Stored({cd::paragraph() + cd::text("")}).html.empty());
}

TEST_CASE("rich text: a document link in DXL becomes a notes URL", "[rich]") {
  const std::string view(32, 'A');
  const std::string target(32, 'B');
  const std::string html = html_of_xml("<par><doclink database='C125000000000001' view='" + view +
                                       "' document='" + target + "' description='Price list'/></par>");
  CHECK_THAT(html, Contains("href=\"notes:///C125000000000001/" + view + "/" + target + "\"") &&
                       Contains("Price list"));
}

TEST_CASE("rich text: a merged table continues into the next item", "[rich]") {
  const Stored stored(
      {cd::record(kCdTableBegin) + cd::cell(0, 0, 8) + cd::cell(0, 1) + cd::text("b"),
       cd::cell(1, 0, 0, 2, 1) + cd::text("a") + cd::cell(1, 1) + cd::text("c") + cd::record(kCdTableEnd)});
  CHECK_THAT(stored.html,
             Contains(R"(<tr><td rowspan="2" style=""><p>a</p></td><td style=""><p>b</p></td></tr>)"
                      R"(<tr><td style=""><p>c</p></td></tr>)"));
}

TEST_CASE("rich text: lists nest by margin, and a section's title stands once", "[rich]") {
  const std::string html = html_of_xml(
      "<pardef id='1' list='number' leftmargin='1.25in'/><pardef id='2' list='bullet' "
      "leftmargin='1.5in'/><pardef id='3'/>"
      "<par def='1'>a</par><par def='2'>b</par><par def='1'>c</par>"
      "<section><sectiontitle><text>T</text></sectiontitle><par def='3'>T</par><par>d</par></section>");
  CHECK_THAT(html, Contains("<li><p>a</p><ul ") && Contains("<p>b</p></li></ul></li><li><p>c</p></li></ol>"));
  CHECK_THAT(html, Contains("<details open><summary><p>T</p></summary><p>d</p></details>"));
}

TEST_CASE("rich text: fonts, document links and attachments are looked up", "[rich]") {
  const std::string fonts = cd::record(kCdFontTable, "\1\0\5\0Verdana"s + std::string(25, '\0'));
  const std::string links = "\1\0\1"s + std::string(23, '\0') + std::string(16, '\x22');
  const Stored stored({cd::text("x", 0, 5) + cd::record(kCdListedLink, "\0\0Plan\0"s) +
                       cd::hotspot(4, 0, "ATT1\0Q1.xls\0"s, bitmap(2, 1, "\xC2\0"s))},
                      fonts, links);
  CHECK_THAT(stored.html,
             Contains("font-family:'Verdana',sans-serif") &&
                 Contains("\"notes:///0000000000000001/0/" + std::string(32, '2') + "\">[Plan]</a>") &&
                 Contains(R"(data-attachment="ATT1">Q1.xls<)") && !Contains("<img"));
}

TEST_CASE("rich text: nothing that a user typed can run", "[rich]") {
  const std::string url =
      GENERATE("javascript:a.b()", " JaVaScRiPt:a.b()", "java&#9;script:a.b()", "data:text/html,a",
               "vbscript:a", "file:///c:/a.exe", "\\\\host.example\\a");
  const std::string html = html_of_xml(
      "<par><urllink href='" + url +
      "'><run html='true'><font name='a&apos;;}&quot;&gt;&lt;svg' color='red;x:url(a)'/>"
      "&lt;script&gt;</run></urllink><picture alttext='&lt;svg'><png>PHN2Zz48L3N2Zz4=</png></picture></par>");
  CHECK_THAT(html, !Contains("href") && !Contains("<script") && !Contains("<svg") && !Contains("url(") &&
                       !Contains("<img") && Contains("&lt;script&gt;") && Contains("font-family:'asvg',"));
}

TEST_CASE("rich text: a damaged record costs no text", "[rich]") {
  const std::string damage =
      GENERATE("\x85\xFF\xFF\x7F"s, "\x07\x01"s, cd::record(kCdStyleDefinition), cd::record(kCdText));
  const Stored stored({cd::text("one ") + damage + cd::text("two")});
  CHECK(stored.document.items(0).texts(0) == "one two");
  CHECK_THAT(stored.html, Contains("<p>one two</p>"));
  CHECK(stored.tally[kDamagedRecords] == 1);
}

TEST_CASE("rich text: deep nesting, huge tables and bitmap bombs meet their limits", "[rich]") {
  std::string deep = cd::text("core");
  for (std::size_t i = 0; i < kDeepestNesting + 100; ++i) deep = cd::table(cd::cell(0, 0).append(deep));
  CHECK(Stored({deep}).tally[kLayoutsSimplified] == 100);
  CHECK_THAT(Stored({deep}).html, Contains("<p>core</p>"));

  std::string cells;
  for (std::size_t i = 0; i <= kMostTableCells; ++i) cells += cd::cell(0, 0);
  const Stored wide({cd::table(cells + cd::text("last"))});
  CHECK(wide.tally[kLayoutsSimplified] == 1);
  CHECK(wide.html.find("last") != std::string::npos);

  const Stored pictures({bitmap(65535, 65535, "\xBF\xFF\0"s) + bitmap(2, 2, "\xC4\0"s)});
  CHECK(pictures.tally[kPicturesLeftOut] == 1);
  CHECK_THAT(pictures.html, Contains("[Picture]<img src=\"cid:") && Contains("image/png"));
}

TEST_CASE("rich text: records in any order keep every word", "[rich]") {
  const std::vector<std::string> records = {
      cd::paragraph(),
      cd::record(kCdTableBegin),
      cd::record(kCdTableEnd),
      cd::cell(0, 0, 4),
      cd::cell(1, 1, 0, 2, 2),
      cd::record(kCdHotspotEnd),
      cd::record(kCdRule),
      cd::record(kCdGraphic),
      cd::record(kCdHotspotBegin, "\x0C\0\0\0\0\0\0\0"s) + cd::record(kCdBar, std::string(8, '\0'))};
  std::mt19937 random(GENERATE(range(0, 200)));
  std::string item;
  for (int i = 0; i < 50; ++i) {
    for (unsigned count = random() % 4; count > 0; --count) item += records[random() % records.size()];
    item += cd::text("~");
  }
  CHECK(std::ranges::count(Stored({item}).html, '~') == 50);
}

TEST_CASE("rich text: native MIME gets its stored bodies, and can lose its files", "[rich]") {
  Document document;
  DocumentBuilder builder;
  builder.begin(document);
  const auto add = [&](const std::string& head, const std::string& name, const std::string& content) {
    std::string value(20, '\0');
    testing::put_at<std::uint32_t>(value, 2, name.empty() ? 0 : 4);
    testing::put_at<std::uint16_t>(value, 8, head.size() + name.size());
    testing::put_at<std::uint16_t>(value, 12, head.size());
    builder.add_stored("Body", item_type::kMimePart, 0, value + head + name);
    v1::Attachment& file = *document.add_attachments();
    file.set_name(name);
    file.set_content(content);
  };
  add("Content-Type: multipart/mixed; boundary=b\r\n", "", "");
  add("--b\r\nContent-Type: text/plain; charset=iso-8859-1\r\n\r\n", "body", "Gr\xFCn");
  add("\r\n--b\r\nContent-Type: image/gif\r\nContent-ID: <a>\r\nContent-Transfer-Encoding: base64\r\n\r\n",
      "a.gif", "R0lGOA==");
  add("\r\n--b\r\nContent-Type: application/pdf\r\nContent-Transfer-Encoding: base64\r\n\r\n", "a.pdf",
      "%PDF-1");
  add("--b--\r\n", "", "");
  builder.finish(DocumentBuilder::NoteKind::kDocument);
  CHECK(document.items(0).texts(0) == "Grün");
  std::string mime = document.items(0).mime();
  CHECK_THAT(mime,
             Contains("R3L8bg==") && Contains("R0lGOA==") && Contains("JVBERi0x") && Contains("\r\n--b--"));
  remove_attached_files(mime);
  CHECK_THAT(mime, Contains("R3L8bg==") && Contains("R0lGOA==") && !Contains("JVBERi0x"));
}

}  // namespace
}  // namespace notestream::notes
