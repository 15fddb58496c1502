#include "app/reports/xlsx.h"

#include <zip.h>

#include <catch2/catch.hpp>
#include <cmath>
#include <random>

#include "base/handle.h"
#include "cdc/sources/dxl/xml.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/environment.h"
#include "tests/support/program.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
using app::Workbook;
using Catch::Contains;
// By reference, such as B2. A number is "#" and its stored digits, and a text is "'" and its value.
using Cells = std::map<std::string, std::string>;

// Knows the escapes of ASCII characters only.
std::string unescaped(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const bool escape = text.size() >= 7 && text.starts_with("_x00") && text[6] == '_' &&
                        text.find_first_not_of("0123456789ABCDEFabcdef", 4) == 6;
    out += escape ? static_cast<char>(std::stoi(std::string(text.substr(4, 2)), nullptr, 16)) : text[0];
    text.remove_prefix(escape ? 7 : 1);
  }
  return out;
}

struct Part final : dxl::XmlHandler {
  Part(zip_t* zip, const std::string& name) {
    zip_stat_t status{};
    REQUIRE(zip_stat(zip, name.c_str(), 0, &status) == 0);
    std::string bytes(status.size, '\0');
    const Handle<zip_file_t, zip_fclose> member(zip_fopen(zip, name.c_str(), 0));
    REQUIRE(zip_fread(member.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
    File file = File::temporary(fs::temp_directory_path());
    file.append(bytes);
    dxl::XmlReader xml(file);
    while (xml.read_more(*this, 65536)) {
    }
  }

  void start(const dxl::Element& element) override {
    REQUIRE_FALSE((element.name() == "f" || element.name() == "hyperlink"));
    if (element.name() == "sheet") names.emplace_back(element["name"]);
    if (element.name() == "autoFilter") cells["filter"] = element["ref"];
    if (element.name() == "pane") cells["pane"] = element["state"];
    if (element.name() == "c") cell = element["r"];
    value = element.name() == "v" ? "#" : "";
    if (element.name() == "t") value = "'";
  }
  void text(std::string_view piece) override {
    if (!value.empty()) value += piece;
  }
  void end() override {
    if (!value.empty()) cells[cell] = unescaped(std::exchange(value, ""));
  }

  std::vector<std::string> names;
  Cells cells;
  std::string cell;
  std::string value;
};

std::map<std::string, Cells> read_workbook(const fs::path& path) {
  const Handle<zip_t, zip_discard> zip(zip_open(path.c_str(), ZIP_RDONLY, nullptr));
  REQUIRE(zip);
  std::map<std::string, Cells> sheets;
  const Part index(zip.get(), "xl/workbook.xml");
  for (int number = 1; const std::string& name : index.names) {
    sheets[name] = Part(zip.get(), fmt::format("xl/worksheets/sheet{}.xml", number++)).cells;
  }
  return sheets;
}

Item& add_item(Document& document, const std::string& name, Item::Type type = Item::TEXT) {
  Item& item = *document.add_items();
  item.set_name(name);
  item.set_type(type);
  return item;
}

Document document_of(const std::string& form, std::uint64_t number) {
  Document document;
  document.set_unid(fmt::format("{:032}", number));
  document.mutable_place()->set_form(form);
  return document;
}

std::ptrdiff_t entries_in(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), {});
}

TEST_CASE("xlsx: numbers and times are typed where Excel keeps them, and else exact text") {
  const TempFolder folder;
  const std::vector<std::pair<double, std::string>> numbers{{-2.5, "#-2.5"},
                                                            {999999999999999, "#999999999999999"},
                                                            {1e20, "#1E+20"},
                                                            {4111111111111111, "'4111111111111111"},
                                                            {0.1 + 0.2, "'0.30000000000000004"},
                                                            {5e-324, "'5e-324"},
                                                            {std::nan(""), "'nan"},
                                                            {-HUGE_VAL, "'-inf"}};
  const Cells times{{"2023-08-21T18:00:00.00Z", "#45159.75"},
                    {"1900-03-01", "#61"},
                    {"9999-12-31", "#2958465"},
                    {"12:00:00.00", "#0.5"},
                    {"1899-12-31", "'1899-12-31"},
                    {"1900-02-28", "'1900-02-28"},
                    {"+10000-01-01", "'+10000-01-01"}};
  Workbook workbook(folder / "a.xlsx");
  Workbook::Sheet& sheet = workbook.add_sheet("Values", {{{"Value"}}});
  Cells expected{{"A1", "'Value"}, {"pane", "frozen"}, {"filter", "A1:A16"}};
  const auto expect = [&](const std::string& cell) {
    sheet.add_row();
    expected[fmt::format("A{}", sheet.rows() + 1)] = cell;
  };
  for (const auto& [number, cell] : numbers) {
    expect(cell);
    sheet.number(0, number);
  }
  for (const auto& [text, cell] : times) {
    expect(cell);
    sheet.time(0, Time::parse(text).value_or(Time()));
  }
  CHECK(workbook.finish().values_as_text == 8);
  CHECK(read_workbook(folder / "a.xlsx").at("Values") == expected);
}

TEST_CASE("xlsx: any text of any length reads back the same") {
  const std::vector<std::string> pieces{
      "=",  "+1", "@A",   "http://a.invalid",   "_",   "x", "_x0041", "_x005F_", "\r",
      "\n", " ",  "\x01", std::string(1, '\0'), "<&>", "é", "😀"};
  std::minstd_rand random(Catch::rngSeed() + 1);
  const TempFolder folder;
  Workbook workbook(folder / "a.xlsx");
  Workbook::Sheet& sheet = workbook.add_sheet("Texts", {{{"=Title"}}});
  Cells expected;
  for (int row = 2; row < 300; ++row) {
    std::string text;
    for (auto count = row % 100 == 0 ? 30'000 : 1 + (random() % 6); count > 0; --count) {
      text += pieces[random() % pieces.size()];
    }
    if (row < 4) text.assign(32'765 + row, 'a');
    sheet.add_row();
    sheet.text(0, text);
    expected[fmt::format("A{}", row)] = "'" + text;
  }
  CHECK(workbook.finish().long_texts == 3);
  auto sheets = read_workbook(folder / "a.xlsx");
  Cells& cells = sheets.at("Texts");
  const Cells& rest = sheets.at("Long texts");
  CHECK(cells.at("A3").ends_with("a [continues in 1 more cell from 'Long texts'!D2]"));
  for (int row = 2; rest.contains(fmt::format("B{}", row)); ++row) {
    std::string& text = cells.at(rest.at(fmt::format("B{}", row)).substr(1));
    if (rest.at(fmt::format("C{}", row)) == "#2") text.erase(text.rfind(" [continues"));
    text += rest.at(fmt::format("D{}", row)).substr(1);
  }
  for (const auto& [cell, text] : expected) REQUIRE(cells.at(cell) == text);
}

TEST_CASE("xlsx: sheet names are legal and differ in any case") {
  const TempFolder folder;
  Workbook workbook(folder / "a.xlsx");
  const auto name = [&](const std::string& wanted) { return workbook.add_sheet(wanted, {{{"A"}}}).name(); };
  CHECK(name("'a/b[c]:*?\\\n'") == "-a-b-c-------");
  CHECK(name("") == "Sheet");
  CHECK(name("history") == "history (2)");
  CHECK(name("Ü<&>") == "Ü<&>");
  CHECK(name("ü<&>") == "ü<&> (2)");
  CHECK(name(std::string(30, 'a') + "😀") == std::string(30, 'a'));
  CHECK(name(std::string(30, 'a')) == std::string(27, 'a') + " (2)");
  workbook.finish();
  CHECK(read_workbook(folder / "a.xlsx").size() == 7);
}

TEST_CASE("xlsx: an unfinished workbook leaves nothing, and a file that appears meanwhile is kept") {
  const TempFolder folder;
  Workbook(folder / "a.xlsx").add_sheet("A", {{{"A"}}});
  CHECK(entries_in(folder.path()) == 0);
  Workbook workbook(folder / "a.xlsx");
  write_file(folder / "a.xlsx", "precious");
  CHECK_THROWS_AS(workbook.finish(), Error);
  CHECK(read_file(folder / "a.xlsx") == "precious");
  CHECK(entries_in(folder.path()) == 1);
}

TEST_CASE("xlsx: places, lists, repeated items and attachments have their sheets and cells") {
  const TempFolder folder;
  app::XlsxExport out(folder / "a.xlsx");
  Document order = document_of("Order", 1);
  add_item(order, "$Ref").add_texts("own");
  add_item(order, "unid").add_texts("item");
  Item& tags = add_item(order, "Tags", Item::TEXT_LIST);
  for (const char* tag : {"", "a", "b; \"c\""}) tags.add_texts(tag);
  add_item(order, "TAGS", Item::NUMBER_LIST).add_numbers(7);
  order.add_attachments()->set_name("offer.pdf");
  out.add(order);
  Document other = document_of("ORDER", 2);
  other.set_parent_unid(order.unid());
  out.add(other);
  other.mutable_place()->set_kind(Place::CONFLICT);
  out.add(other);
  other.mutable_place()->set_kind(Place::PROFILE);
  other.set_profile_key("Sales");
  out.add(other);
  Task task;
  Tally tally;
  CHECK(out.finish(task, tally) == 4);

  const auto sheets = read_workbook(folder / "a.xlsx");
  const Cells& cells = sheets.at("Order");
  const auto column = [&](const std::string& letter) {
    return cells.at(letter + "1") + cells.at(letter + "2");
  };
  CHECK(column("E") == "'Attached files'offer.pdf");
  CHECK(column("F") == R"('Tags'""; a; "b; ""c""")");
  CHECK(column("G") == "'Tags (2)#7");
  CHECK(column("H") == "'unid (2)'item");
  CHECK(column("I") == "'$Ref'own");
  CHECK(cells.at("D3") == cells.at("A2"));
  CHECK(sheets.at("Conflicts - ORDER").at("A2") == cells.at("A3"));
  CHECK(sheets.at("Profile - ORDER").at("E2") == "'Sales");
}

TEST_CASE("xlsx: rows and columns past the limits continue on further sheets") {
  const TempFolder folder;
  app::XlsxExport out(folder / "a.xlsx", {.rows = 2, .columns = 6});
  for (int number = 1; number <= 3; ++number) {
    Document document = document_of("Wide", number);
    for (int i = 1; i <= 4; ++i)
      add_item(document, fmt::format("N{}", i), Item::NUMBER).add_numbers((10 * number) + i);
    out.add(document);
  }
  Task task;
  Tally tally;
  out.finish(task, tally);
  const auto sheets = read_workbook(folder / "a.xlsx");
  CHECK(tally["continuation_sheets"] == 3);
  CHECK(sheets.at("Wide").at("F3") == "#22");
  CHECK(sheets.at("Wide (2)").at("B3") == "#23");
  CHECK(sheets.at("Wide (3)").at("E2") == "#31");
  CHECK(sheets.at("Wide (4)").at("C2") == "#34");
  CHECK(sheets.at("Wide (4)").at("A2") == sheets.at("Wide (3)").at("A2"));
  CHECK(sheets.at("Contents").at("F5") == "''Wide': documents 3 to 3 of 3, columns 7 to 8 of 8");
}

TEST_CASE("xlsx: the program exports more forms than it may open files, privately, and overwrites nothing") {
  const TempFolder folder;
  std::vector<Document> documents;
  for (int number = 1; number <= 300; ++number)
    documents.push_back(document_of(fmt::format("F{}", number), number));
  write_dxl(folder / "crm.dxl", documents);
  const auto run = [&](const std::string& out, const std::string& limit = "-n 64") {
    std::vector<std::string> command =
        program({"export", "crm.dxl", "--format", "xlsx", "--out", out, "--json"});
    command.insert(command.begin(), {"bash", "-c", "trap '' XFSZ; ulimit " + limit + "; exec \"$@\"", "-"});
    return Process(command, folder.path()).wait();
  };
  CHECK(run("out").field("documents") == "300");
  CHECK(read_workbook(folder / "out/crm.xlsx").size() == 301);
  CHECK(fs::status(folder / "out/crm.xlsx").permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(run("out").field("out") == R"json("out/crm (2).xlsx")json");
  CHECK_THAT(run("out/crm.xlsx").err, Contains("exists already"));
  CHECK(run("out/no-room.xlsx", "-f 100").status == 1);
  CHECK(entries_in(folder / "out") == 2);
}

}  // namespace
}  // namespace notestream::testing
