#include "app/agent/mapping_file.h"

#include <unicode/unistr.h>
#include <zip.h>

#include <catch2/catch.hpp>
#include <random>

#include "app/reports/workbook.h"
#include "app/sheets/sheet.h"
#include "base/error.h"
#include "sinks/names.h"
#include "tests/app/workspace.h"

namespace notestream::testing {
namespace {

using Catch::Contains;
using Parts = std::map<std::string, std::string>;

// The rules on one line, or the message.
std::string rules_in(const std::filesystem::path& path) {
  try {
    std::string out;
    for (const auto& form : app::read_mapping(path).forms) {
      out +=
          fmt::format("[{}{}{}{}]", form.place.form(),
                      form.place.kind() == Place::DOCUMENT ? "" : " " + Place::Kind_Name(form.place.kind()),
                      form.keep ? "" : " out", form.table.empty() ? "" : " >" + form.table);
      for (const auto& item : form.items) {
        out += fmt::format("({}{}{}{}{}{})", item.item, item.keep ? "" : " out",
                           item.column.empty() ? "" : " >" + item.column,
                           item.type ? " " + item.type->name() : "", item.index ? " index" : "",
                           item.declared ? " design " + item.declared->name() : "");
      }
    }
    return out;
  } catch (const UsageError& error) {
    return error.what();
  }
}

std::string rules(std::string_view bytes) {
  const TempFolder folder;
  write_file(folder / "map", bytes);
  return rules_in(folder / "map");
}

std::string zipped(const Parts& parts) {
  const TempFolder folder;
  zip_t* archive = zip_open((folder / "z").c_str(), ZIP_CREATE, nullptr);
  for (const auto& [name, bytes] : parts) {
    zip_file_add(archive, name.c_str(), zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
  }
  REQUIRE(zip_close(archive) == 0);
  return read_file(folder / "z");
}

// A workbook with the given content of each sheet, by name.
Parts workbook(const Parts& sheets, const std::string& strings = "") {
  Parts parts{{"_rels/.rels", "<R><Relationship Type='x/officeDocument' Target='xl/book.xml'/></R>"},
              {"xl/strings.xml", "<sst>" + strings + "</sst>"}};
  std::string list;
  std::string links = "<Relationship Type='x/sharedStrings' Target='/xl/strings.xml'/>";
  for (const auto& [name, content] : sheets) {
    list += fmt::format("<x:sheet name='{0}' r:id='{0}'/>", name);
    links += fmt::format("<Relationship Id='{0}' Type='x/worksheet' Target='sheets/{0}.xml'/>", name);
    parts["xl/sheets/" + name + ".xml"] = "<worksheet>" + content + "</worksheet>";
  }
  parts["xl/book.xml"] = "<x:workbook>" + list + "</x:workbook>";
  parts["xl/_rels/book.xml.rels"] = "<R>" + links + "</R>";
  return parts;
}

std::string row(const Arguments& texts, const std::string& more = "") {
  std::string out = "<row>";
  for (const std::string& text : texts) out += "<c t='inlineStr'><is><t>" + text + "</t></is></c>";
  return out + more + "</row>";
}

constexpr std::string_view kClean =
    "Form,Kind,Item,Keep,Table,Column,Pin type,Index,Design type,Type,SQL type\n"
    "Order,document,,yes,orders,,,,,,\n"
    "Order,document,Größe,yes,,size,\"decimal(12,2)\",yes,number,text,TEXT\n"
    "Order,document,Note,no,,,,no,,text,TEXT\n"
    "Order,document,Subject,yes,,subject,,no,,text,TEXT\n"
    ",document,,no,,,,,,,\n"
    "Setup,profile,Key,no,,,,,,,\n";
constexpr std::string_view kRules =
    "[Order >orders](Größe >size decimal(12,2) index design number)(Note out)[ out][Setup PROFILE](Key out)";

TEST_CASE("a mapping reads the same however its CSV was saved or typed") {
  const auto replaced = [](const char* from, const char* to) {
    std::string out;
    return icu::UnicodeString::fromUTF8(kClean).findAndReplace(from, to).toUTF8String(out);
  };
  const auto wide =
      icu::UnicodeString::fromUTF8("\uFEFF" + replaced(",", "\t")).findAndReplace("12\t", "12,");
  const std::string clean(kClean);
  for (const std::string& text : Arguments{
           clean, "\uFEFF" + clean, replaced("\n", "\r\n"), replaced("\n", "\r"), replaced(",", ";"),
           "sep=;\n" + replaced(",", ";"), replaced("\n", "\n,,,\n\n"), replaced("yes", " X\u00A0"),
           replaced("yes", "Ja"), replaced("yes", "TRUE"), replaced("no", "0"), replaced("no", "nein"),
           replaced("Pin type", " PIN_TYPE "), replaced("profile", "Profile"), replaced("document", ""),
           replaced("Order", "\"Order\""), clean + clean, "\"Final\" list; sales, 2024\n\n" + clean,
           std::string(reinterpret_cast<const char*>(wide.getBuffer()), std::size_t(wide.length()) * 2)}) {
    CAPTURE(text);
    CHECK(rules(text) == kRules);
  }
}

TEST_CASE("a mapping's rows give only the rules that differ from the usual") {
  const auto suffixed = [](const std::string& name, std::size_t most) {
    const std::string stem = sinks::plain_name(name);
    return sinks::free_name({stem, "", name}, most, [&](const std::string& other) { return other == stem; });
  };
  const std::string lengthy(80, 'a');
  const auto [text, expected] = GENERATE_COPY(table<std::string, std::string>({
      {"item,form\nA,B\n", ""},
      {"Form,Item,Table,Kind\nMy Form,,My_Form\n,,_no_form\nA,,a__conflict,conflict\n", ""},
      {"Form,Item,Column\nF,$Ref,sys_ref\nF,A-B," + suffixed("A-B", 63), ""},
      {"Form,Item,Column\nF," + lengthy + "," + suffixed(lengthy, 63), ""},
      {"Form,Item,Table\nA,,a\nB,,a\n", "[A >a][B >a]"},
      {"Form,Item,Table\nA,X,t\nA,Y,T\nA,Z,\n", "[A >t]"},
      {"Form,Item,Table\nA,X,a\nA,,t\n", "[A >t]"},
      {"Form,Item,Keep\nA,X,no\nB,,no\na,x,0\nA,Y,no\n", "[A](X out)(Y out)[B out]"},
      {"Form,Item,Keep\n'=A,'-B,no\n'C,,no\n", "[=A](-B out)['C out]"},
      {"Form,Item,Keep\n\"A \"\"B\"\",\nC\",,no\n", "[A \"B\",\nC out]"},
      {"Form,Item,Keep\nMemo ,,no\nA, X,no\n", "[Memo out][Memo  out][A](X out)( X out)"},
  }));
  CHECK(rules(text) == expected);
}

TEST_CASE("a wrong mapping is named by row and cause") {
  const auto [text, expected] = GENERATE(table<std::string, std::string>({
      {"Title\n\nForm,Item,Keep\nA,B,maybe\n", "row 4: Keep: 'maybe' is neither"},
      {"Form,Item,Kind\nA,B,view\n", "row 2: Kind: 'view'"},
      {"Form,Item,Pin type\nA,B,money\n", "row 2: Pin type: 'money'"},
      {"Form,Item,Pin type\nA,B,decimal(12,2)\n", "row 2: it has more cells"},
      {"Form,Item,Index\nA,,x\n", "row 2: Item is empty"},
      {"Form,Item,Keep\nA,B,no\na,b,\n", "row 3: Keep contradicts row 2"},
      {"Form,Item,Keep\nA,,no\na,,yes\n", "row 3: Keep contradicts row 2"},
      {"Form,Item,Table\nA,,t\nA,B,u\n", "row 3: Table contradicts row 2"},
      {"Form,Item,Table\nA,,a\nA,B,u\n", "row 3: Table contradicts row 2"},
      {"Form,Item,Column\nA,B,b\nA,C,b\n", "row 3: item B has the column b already"},
      {"Form,Item,Note\nA,B,\"open\nA,C,\n", "row 2: a quotation mark"},
      {"Form,Item,Keep,keep\n", "row 1: there are two columns Keep"},
      {"Form,Item,Kepp\nA,B,no\n", "row 1: is 'Kepp' meant to be Keep"},
      {"Form,Item,Columns\nA,B,c\n", "row 1: is 'Columns' meant to be Column"},
      {"Form,Field\n", "no header row"},
      {"", "no header row"},
      {"Form,Item\nA,Gr\xF6\xDF\n", "save it as \"CSV UTF-8\""},
      {"\xD0\xCF\x11\xE0", "save it as .xlsx"},
      {"PK\x03\x04", "is damaged"},
  }));
  CHECK_THAT(rules(text), Contains(expected));
}

TEST_CASE("a workbook's mapping is found on any sheet, with every kind of cell") {
  const std::string strings =
      "<si><t>Order</t></si><si><r><t>To</t></r><r><rPr/><t>tal_x005F_x0041_</t></r><rPh><t>no</t></rPh></"
      "si>";
  const std::string rows =
      row({"Title"}) + row({"Form", "Item", "Keep", "Column", "Index", "Other"}) +
      "<row r='7'><c r='A7' t='s'><v>0</v></c><c t='s'><v>1</v></c><c r='E7' t='b'><v>1</v></c></row>" +
      row({"Order"}, "<c><v>2024</v></c><c><f>1-1</f><v>0</v></c><c r='F8' t='e'><v>#N/A</v></c>") +
      row({"Order", "B", ""}, "<c t='str'><f>LOWER(X1)</f><v>c</v></c><c t='str'><f>X2</f><v/></c>") +
      "<mergeCell ref='A1:E1'/>";
  CHECK(rules(zipped(workbook({{"A", row({"Form", "Item"})}, {"B", rows}, {"C", ""}}, strings))) ==
        "[Order](Total_x0041_ index)(2024 out)(B >c)");
}

TEST_CASE("a workbook that cannot be relied on is refused") {
  const std::string header = row({"Form", "Item", "Keep"});
  const auto with = [&](const std::string& rows, const std::string& strings = "") {
    return rules(zipped(workbook({{"Items", header + rows}}, strings)));
  };
  CHECK_THAT(with("<row r='11'/>" + row({"A", "B", "?"})), Contains("map, sheet Items, row 12: Keep"));
  CHECK_THAT(with(row({"A", "B"}, "<c t='e'><v>#N/A</v></c>")), Contains("row 2: Keep: its formula gives"));
  CHECK_THAT(with(row({"A", "B"}, "<c><f>1</f></c>")), Contains("no saved result"));
  CHECK_THAT(with(row({"A", "B"}) + "<mergeCell ref='A2:A3'/>"), Contains("row 2: Form: it is merged"));
  CHECK_THAT(with(row({}, "<c t='s'><v>0</v></c>")), Contains("is damaged"));
  CHECK_THAT(with("<row>"), Contains("is damaged"));
  CHECK_THAT(with("", std::string(app::sheets::kMostFileBytes, ' ')), Contains("more than 32 MB"));
  CHECK_THAT(rules(zipped(workbook({{"A", header}, {"B", header}}))),
             Contains("sheet B look like the mapping"));
  CHECK_THAT(rules(zipped({{"content.xml", "<a/>"}})), Contains(".ods; save it as .xlsx"));
  CHECK_THAT(rules(zipped({{"_rels/.rels", "<!DOCTYPE a><a/>"}})), Contains("DOCTYPE"));
}

TEST_CASE("any name comes back from a workbook as it was written") {
  std::mt19937 random(Catch::rngSeed() + 1);
  const Arguments pieces{"a", "ß", "日", "😀", "<", "&", "\"", "'", " ", "\n", "\x01", "=", "_x0041_", ";"};
  const TempFolder folder;
  app::Workbook book(folder / "m.xlsx");
  auto& sheet = book.add_sheet("M", std::vector<app::Workbook::Column>{{"Keep"}, {"Item"}, {"Form"}});
  std::string expected = "[]";
  for (int i = 0; i < 200; ++i) {
    std::string name = std::to_string(i) + "(";
    for (auto count = random() % 8; count > 0; --count) name += pieces[random() % pieces.size()];
    sheet.add_row();
    sheet.number(0, 0);
    sheet.text(1, name += ")");
    expected += "(" + name + " out)";
  }
  book.finish();
  CHECK(rules_in(folder / "m.xlsx") == expected);
}

TEST_CASE("a wrong mapping stops a run before anything is created") {
  const auto space = Workspace::create();
  write_file(space->folder / "shop.xml", "<database/>");
  write_file(space->folder / "map.csv", "Form,Item,Keep\nA,B,maybe\n");
  const Finished refused = space->run({"sync", "shop.xml", "--mapping", "map.csv"});
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, Contains("--mapping: map.csv, row 2: Keep"));
  CHECK_FALSE(exists(space->folder / ".notestream"));
}

std::unique_ptr<Workspace> analyzed_shop(const Arguments& options) {
  auto space = Workspace::create();
  std::string documents;
  int id = 0;
  for (const char* form : {"Order", "Order", "Offer", "=Scratch"}) {
    documents += fmt::format(
        "<document form='{0}'><noteinfo unid='{1:032}'/><item name='Total'><number>{1}</number></item>"
        "<item name='Note'><text>same</text></item></document>",
        form, ++id);
  }
  write_file(space->folder / "shop.xml", "<database>" + documents + "</database>");
  Arguments arguments{"analyze", "shop.xml"};
  arguments.insert(arguments.end(), options.begin(), options.end());
  REQUIRE(Process(program(arguments), space->folder.path()).wait().status == 0);
  return space;
}

TEST_CASE("what analyze writes is a mapping that changes nothing") {
  const std::string file = GENERATE("map.xlsx", "map.csv");
  CHECK(rules_in(analyzed_shop({"--out", file})->folder / file).empty());
}

TEST_CASE("a workbook from analyze leaves constant items out of a sync") {
  const auto space = analyzed_shop({"--out", "map.xlsx", "--drop-constant"});
  REQUIRE(space->run({"sync", "shop.xml", "--mapping", "map.xlsx"}).changes() == "4 0 0");
  CHECK(space->sql->column("SELECT table_name FROM _notestream_columns WHERE item = 'Note' ORDER BY 1") ==
        Cells{"offer", "scratch"});
}

TEST_CASE("an analysis, once edited, decides the tables of a sync") {
  const auto space = analyzed_shop({"--out", "map.csv"});
  std::string text = read_file(space->folder / "map.csv");
  const auto edit = [&text](std::string_view from, std::string_view to) {
    REQUIRE_THAT(text, Contains(std::string(from)));
    text.replace(text.find(from), from.size(), to);
  };
  edit("Scratch,document,,yes,", "Scratch,document,,no,");
  for (const std::string form : {"Order", "Offer"}) {
    edit(form + ",document,,yes," + sinks::plain_name(form), form + ",document,,yes,deals");
    edit(form + ",document,Total,yes,,total,", form + ",document,Total,yes,,amount,integer");
    edit(form + ",document,Note,yes", form + ",document,Note,no");
  }
  write_file(space->folder / "map.csv", text);
  REQUIRE(space->run({"sync", "shop.xml", "--mapping", "map.csv"}).status == 0);
  CHECK(space->sql->tables() == Arguments{"deals"});
  CHECK_THAT(space->sql->columns("deals"), !Catch::VectorContains(std::string("note")));
  CHECK(space->sql->column("SELECT amount FROM deals WHERE typeof(amount) = 'integer' ORDER BY 1") ==
        Cells{"1", "2", "3"});
}

}  // namespace
}  // namespace notestream::testing
