#include <catch2/catch.hpp>
#include <random>
#include <set>

#include "app/agent/designs.h"
#include "app/reports/analysis.h"
#include "proto/text.h"
#include "tests/app/workspace.h"
#include "tests/support/dxl_writer.h"

namespace notestream::testing {
namespace {

using app::Analysis;
using Catch::Contains;
using Catch::StartsWith;
using Values = std::vector<std::pair<std::string, std::string>>;

Item& add_item(Document& document, const std::string& name, Item::Type type) {
  Item& item = *document.add_items();
  item.set_name(name);
  item.set_type(type);
  return item;
}

struct Documents {
  std::vector<Document> all;

  Document& add(const std::string& form, const Values& values, Place::Kind kind = Place::DOCUMENT) {
    Document& document = all.emplace_back();
    document.set_unid(fmt::format("{:032X}", all.size()));
    document.mutable_place()->set_form(form);
    document.mutable_place()->set_kind(kind);
    document.mutable_created()->set_seconds(1'600'000'000);
    for (const auto& [name, value] : values) add_item(document, name, Item::TEXT).add_texts(value);
    return document;
  }

  Analysis analyzed(const sinks::Plan& plan = {}) const {
    Analysis analysis({});
    for (const Document& document : all) analysis.add(document);
    analysis.enter(plan);
    return analysis;
  }
};

Documents orders() {
  Documents documents;
  Document& first = documents.add("Order", {{"Customer", "Müller AG"}, {"Unit", "kg"}, {"Note", ""}});
  add_item(first, "Total", Item::NUMBER).add_numbers(12.5);
  Document& second = documents.add("Order", {{"Unit", "kg"}, {"Total", ""}});
  Item& list = add_item(second, "Customer", Item::TEXT_LIST);
  for (const char* value : {"a", "b", "c"}) list.add_texts(value);
  documents.add("Memo", {{"Subject", "Prices"}});
  return documents;
}

Finished analyze(const TempFolder& folder, Arguments arguments) {
  arguments.insert(arguments.begin(), {"analyze", "shop.dxl"});
  return Process(program(std::move(arguments)), folder.path()).wait();
}

std::set<std::string> dropped(const Analysis& analysis) {
  std::set<std::string> names;
  for (const auto& [key, form] : analysis.forms()) {
    for (const auto& [name, item] : form.items) {
      if (!item.rule.keep) names.insert(key.first + "." + name);
    }
  }
  return names;
}

TEST_CASE("analyze counts each item and names its column") {
  const TempFolder folder;
  write_dxl(folder / "shop.dxl", orders().all);
  const Finished json = analyze(folder, {"--json", "--to", "postgresql://"});
  REQUIRE(json.status == 0);
  CHECK(json.field("documents") == "3");
  CHECK_THAT(json.out, Contains(R"({"item":"Customer","keep":true,"documents":2,"empty":0,)"
                                R"("types":{"text":1,"text_list":1},"most_values":3,"greatest_length":9,)"
                                R"("always_empty":false,"always_same":false,"design_type":null,)"
                                R"("table":"order","column":"customer")"));
  CHECK_THAT(json.out, Contains(R"("column":"total","type":"number","sql_type":"double precision")"));

  const Finished text = analyze(folder, {});
  CHECK_THAT(text.out, Contains("Order: 2 documents, table order\n") && Contains("number 1, empty 1"));
  CHECK(analyze(folder, {"--json", "--exclude-form", "order"}).field("documents") == "1");
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
}

TEST_CASE("analyze writes a mapping, and never over a file") {
  const TempFolder folder;
  Documents documents = orders();
  documents.add("=1+1", {{"Subject", "x"}});
  write_dxl(folder / "shop.dxl", documents.all);
  REQUIRE(analyze(folder, {"--out", "shop.CSV", "--drop-constant"}).status == 0);
  const std::string csv = read_file(folder / "shop.CSV");
  CHECK_THAT(csv, StartsWith("\uFEFFForm,Kind,Item,Keep,Table,Column,Pin type,Index,Design type,Documents,"));
  CHECK_THAT(csv, Contains("\nOrder,document,,yes,order,,,,,2,"));
  CHECK_THAT(csv, Contains("\nOrder,document,Total,yes,,total,,no,,2,1,1,0,no,no,"));
  CHECK_THAT(csv, Contains("\nOrder,document,Unit,no,") && Contains("\nOrder,document,Note,no,"));
  CHECK_THAT(csv, Contains("\nMemo,document,Subject,yes,"));
  CHECK_THAT(csv, Contains("\n'=1+1,document,") && !Contains("\n=") && !Contains(",="));

  CHECK(analyze(folder, {"--out", "shop.CSV"}).status == 2);
  CHECK(read_file(folder / "shop.CSV") == csv);
  for (const Arguments& wrong : std::vector<Arguments>{{"--drop-constant"},
                                                       {"--out", "shop.txt"},
                                                       {"--out", "absent/shop.xlsx"},
                                                       {"--ddl", "sqlite:", "--json"},
                                                       {"--ddl", "sqlite:", "--to", "postgresql://"},
                                                       {"--to", "paper://"}}) {
    CHECK(analyze(folder, wrong).status == 2);
  }
}

TEST_CASE("analyze --ddl prints only statements") {
  const TempFolder folder;
  write_dxl(folder / "shop.dxl", orders().all);
  const Finished ddl = analyze(folder, {"--ddl", "postgresql://", "--name", "crm"});
  REQUIRE(ddl.status == 0);
  CHECK_THAT(ddl.out, Contains(R"("crm"."order")") && Catch::EndsWith(";\n") && !Contains("3 documents"));
  // sqlcmd takes GO only alone on its line.
  CHECK_THAT(analyze(folder, {"--ddl", "sqlserver://"}).out, Catch::EndsWith(";\nGO\n") && !Contains("GO;"));
}

// Names that collide, that some target reserves or shortens, and that a spreadsheet could misread.
Documents awkward_names() {
  Documents documents = orders();
  const Values values{{"a_b", "1"},
                      {"A$B", "2"},
                      {"xmin", "3"},
                      {"$Sent", "4"},
                      {"$$", "5"},
                      {"Größe", "6"},
                      {std::string(70, 'n'), "7"},
                      {"sys_sent", "8"}};
  for (const std::string& form : Arguments{"", "Sales order", "Sales-Order", "pg_notes", "sqlite_notes",
                                           "=1+1", "'-x", "007", "a;b,\"c\"", "???", std::string(70, 'f')}) {
    documents.add(form, values);
  }
  documents.add("Order", {{"$Conflict", ""}, {"Unit", "t"}}, Place::CONFLICT);
  Document& wide = documents.add("Wide", {});
  for (int i = 0; i < 1100; ++i) add_item(wide, fmt::format("F{}", i), Item::TEXT).add_texts("x");
  return documents;
}

TEST_CASE("The unedited workbook gives the tables that no mapping gives") {
  const TempFolder folder;
  write_dxl(folder / "shop.dxl", awkward_names().all);
  const std::string file = GENERATE("shop.xlsx", "shop.csv");
  REQUIRE(analyze(folder, {"--out", file}).status == 0);
  for (const char* scheme : {"sqlite:", "postgresql://", "mysql://", "sqlserver://"}) {
    const Finished mapped = analyze(folder, {"--json", "--to", scheme, "--mapping", file});
    INFO(scheme << mapped.err);
    REQUIRE(mapped.status == 0);
    CHECK(mapped.out == analyze(folder, {"--json", "--to", scheme}).out);
  }
}

TEST_CASE("A sync with the unedited workbook gives the same rows") {
  const Dialect dialect = GENERATE(Dialect::kSqlite, Dialect::kPostgresql);
  const auto plain = Workspace::create(LogKind::kEmbedded, dialect);
  const auto mapped = Workspace::create(LogKind::kEmbedded, dialect);
  if (!plain) return;
  const std::string source = mapped->folder / "shop.dxl";
  write_dxl(source, awkward_names().all);
  REQUIRE(mapped->run({"analyze", source, "--out", "shop.xlsx"}).status == 0);
  REQUIRE(mapped->run({"sync", source, "--mapping", "shop.xlsx"}).status == 0);
  REQUIRE(plain->run({"sync", source}).status == 0);
  CHECK(mapped->live_values() == plain->live_values());
}

TEST_CASE("analyze keeps a mapping's rules, also of what no document has") {
  const TempFolder folder;
  write_dxl(folder / "shop.dxl", orders().all);
  write_file(
      folder / "old.csv",
      "Form,Item,Keep,Table,Column,Pin type,Index\nOrder,,yes,sales,,,\nOrder,Total,yes,,sum,integer,yes\n"
      "Order,Salary,no,,,,\nMemo,,no,,,,\n");
  REQUIRE(analyze(folder, {"--mapping", "old.csv", "--out", "new.csv"}).status == 0);
  CHECK_THAT(read_file(folder / "new.csv"), Contains("\nOrder,document,,yes,sales,") &&
                                                Contains("\nOrder,document,Salary,no,,,,no,,0,") &&
                                                Contains("\nOrder,document,Total,yes,,sum,integer,yes,,2,") &&
                                                Contains("\nMemo,document,,no,"));
}

TEST_CASE("With --all-text, analyze and sync give text columns but for pinned types") {
  const auto workspace = Workspace::create();
  Documents documents = orders();
  add_item(documents.all[0], "Count", Item::NUMBER).add_numbers(3);
  write_dxl(workspace->folder / "shop.dxl", documents.all);
  write_file(workspace->folder / "pins.csv", "Form,Item,Pin type\nOrder,Count,integer\n");
  CHECK_THAT(
      workspace->run({"analyze", "shop.dxl", "--all-text", "--mapping", "pins.csv"}).out,
      Contains(R"("column":"total","type":"text")") && Contains(R"("column":"count","type":"integer")"));
  REQUIRE(workspace->run({"sync", "shop.dxl", "--all-text", "--mapping", "pins.csv"}).status == 0);
  CHECK(workspace->sql->cell(R"(SELECT typeof(total) || typeof(count) FROM "order" WHERE count = 3)") ==
        "textinteger");
}

TEST_CASE("With --design-columns, fields and forms without documents get columns") {
  const auto workspace = Workspace::create();
  write_dxl(workspace->folder / "shop.dxl", orders().all);
  CHECK_THAT(workspace->run({"analyze", "shop.dxl", "--design-columns"}).err, Contains("adds nothing"));

  std::string dxl = read_file(workspace->folder / "shop.dxl");
  dxl.insert(dxl.rfind("</database>"),
             "<form name='Offer'><body><richtext><par><field type='number' kind='editable' name='Price'/>"
             "<field type='text' kind='editable' name='Margin'/></par></richtext></body></form>");
  write_file(workspace->folder / "shop.dxl", dxl);
  REQUIRE(workspace->run({"analyze", "shop.dxl", "--design-columns", "--out", "shop.csv"}).status == 0);
  CHECK_THAT(read_file(workspace->folder / "shop.csv"),
             Contains("\nOffer,document,Price,yes,,price,,no,number,0,"));
  REQUIRE(workspace->run({"sync", "shop.dxl", "--design-columns", "--exclude-item", "margin"}).status == 0);
  CHECK_THAT(workspace->sql->columns("offer"),
             Catch::VectorContains(std::string("price")) && !Catch::VectorContains(std::string("margin")));
}

TEST_CASE("Dropping constant items loses nothing that tells documents apart") {
  Documents documents;
  sinks::Plan plan;
  for (const char* form : {"A", "B", "A", "B"}) {
    Document& document = documents.add(form, {{"Form", form}, {"Own", form}, {"Shared", "x"}, {"Blank", ""}});
    add_item(document, "Sealed", Item::UNAVAILABLE);
    plan.tables.push_back({.place = document.place(), .table = "merged"});
  }
  documents.add("C", {{"Edited", "x"}, {"Fixed", "x"}, {"Rare", "x"}});
  documents.add("C", {{"Edited", "x"}, {"Fixed", "x"}});
  documents.add("C", {{"Edited", "y"}, {"Fixed", "x"}}, Place::CONFLICT);
  documents.add("Single", {{"Blank", ""}, {"Fixed", "x"}});
  Analysis analysis = documents.analyzed(plan);
  CHECK(analysis.drop_constant() == 5);
  CHECK(dropped(analysis) == std::set<std::string>{"a.blank", "a.shared", "b.blank", "b.shared", "c.fixed"});
}

TEST_CASE("An item's statistics agree with its values in any case and order") {
  std::mt19937 random(GENERATE(range(0U, 50U)));
  const std::array<std::string, 3> choices{"x", "", "ää"};
  const std::size_t kinds = 1 + (random() % 3);
  Documents documents;
  std::multiset<std::string> values;
  for (std::size_t left = 1 + (random() % 5); left > 0; --left) {
    Document& document = documents.add(random() % 2 == 0 ? "Memo" : "MEMO", {});
    if (!values.empty() && random() % 4 == 0) continue;
    const std::string& value = *values.insert(choices.at(random() % kinds));
    add_item(document, random() % 2 == 0 ? "Name" : "NAME", Item::TEXT).add_texts(value);
    if (random() % 2 == 0) add_item(document, "name", Item::TEXT).add_texts(value);
  }
  const Analysis analysis = documents.analyzed();
  REQUIRE(analysis.forms().size() == 1);
  const app::FormAnalysis& form = analysis.forms().begin()->second;
  const app::ItemAnalysis& item = form.items.at("name");
  CHECK(item.documents == values.size());
  CHECK(item.filled == values.size() - values.count(""));
  CHECK(item.greatest_length == (values.contains("ää") ? 2 : std::min<std::size_t>(1, values.count("x"))));
  CHECK(form.always_same(item) == (documents.all.size() > 1 &&
                                   std::max(values.count("x"), values.count("ää")) == documents.all.size()));
}

TEST_CASE("Designs add to a mapping's rules") {
  sinks::Mapping mapping;
  mapping.forms.push_back({.items = {{.item = "TOTAL", .column = "sum"}}});
  mapping.forms[0].place.set_form("order");
  app::declare_fields({{.names = {"New order", "Order"},
                        .fields = {{"Total", Item::NUMBER}, {"Tags", Item::TEXT_LIST}, {"tags", Item::TEXT}}},
                       {.names = {"New memo", "Memo"}, .fields = {{"Due", Item::TIME}}}},
                      mapping);
  std::string rules;
  for (const auto& form : mapping.forms) {
    for (const auto& item : form.items) {
      rules += fmt::format("{}.{}>{}:{} ", form.place.form(), item.item, item.column,
                           item.declared ? item.declared->name() : "");
    }
  }
  CHECK(rules == "order.TOTAL>sum:number order.Tags>:list Memo.Due>:instant ");
}

}  // namespace
}  // namespace notestream::testing
