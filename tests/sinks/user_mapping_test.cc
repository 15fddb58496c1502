#include "sinks/fitting.h"
#include "tests/sinks/fixture.h"

namespace notestream::testing {
namespace {

using Catch::Contains;
using sinks::Mapping;
using sinks::PinnedType;

Mapping::ItemRule pinned(const std::string& item, const std::string& type, bool index = false) {
  return {.item = item, .type = PinnedType::parse(type), .index = index, .origin = "row of " + item};
}

Mapping::ItemRule named(const std::string& item, const std::string& column) {
  return {.item = item, .column = column, .origin = "row of " + item};
}

Mapping::FormRule form(const std::string& name, const std::string& table,
                       std::vector<Mapping::ItemRule> items = {}, bool keep = true) {
  Mapping::FormRule rule{.keep = keep, .table = table, .items = std::move(items), .origin = "row of " + name};
  rule.place.set_form(name);
  return rule;
}

sinks::Applied apply_with(const Fixture& sql, std::vector<Mapping::FormRule> forms, const Events& events = {},
                          bool replays_all = false) {
  sinks::SinkOptions options = sql.options();
  options.mapping = std::make_shared<sinks::Mapping>(sinks::Mapping{.forms = std::move(forms)});
  options.replays_all = replays_all;
  sinks::Sink sink(options);
  return drain(sink, events);
}

Event conflict(Event event) {
  event.mutable_document()->mutable_place()->set_kind(Place::CONFLICT);
  return event;
}

TEST_CASE("Types are read in SQL's spellings, and contradictions are named") {
  CHECK(PinnedType::parse(" NUMERIC (12; 2)").name() == "decimal(12,2)");
  CHECK(PinnedType::parse("nvarchar(MAX)").name() == "text");
  for (const char* wrong : {"", "decimal", "text(0)", "decimal(2,3)", "int(4", "money"}) {
    CHECK_THROWS_AS(PinnedType::parse(wrong), UsageError);
  }
  CHECK_THROWS_WITH(sinks::check_mapping({.forms = {form("F", "", {named("A", "x"), named("B", "X")})}}),
                    Contains("row of A") && Contains("row of B"));
  CHECK_THROWS_WITH(sinks::check_mapping({.forms = {form("F", "t", {pinned("A", "date")}),
                                                    form("G", "T", {pinned("a", "time")})}}),
                    Contains("choose one type"));
  CHECK_THROWS_AS(sinks::check_mapping({.forms = {form("F", "_documents")}}), UsageError);
}

SQL_TEST_CASE("A pinned column holds a value exactly or beside it, whether pinned before or after") {
  const auto [type, item, value, other] = GENERATE(table<std::string, Item, Cell, Cell>(
      {{"integer", text("V", "-12"), "-12", kNull},
       {"integer", texts("V", {"12"}), "12", kNull},
       {"integer", text("V", "007"), kNull, "007"},
       {"integer", number("V", 1.5), kNull, "1.5"},
       {"integer", number("V", 1e19), kNull, "1e+19"},
       {"integer", numbers("V", {1, 1e30}), kNull, "[1,1e+30]"},
       {"decimal(5,2)", number("V", -0.05), "-0.05", kNull},
       {"decimal(5,2)", number("V", 0.125), kNull, "0.125"},
       {"decimal(5,2)", number("V", 1000), kNull, "1000"},
       {"decimal(30,9)", text("V", "100000000000000000001.000000001"), "100000000000000000001.000000001",
        kNull},
       {"number", text("V", "9007199254740993"), kNull, "9007199254740993"},
       {"text(3)", texts("V", {"ä\"\x01"}), "ä\"\x01", kNull},
       {"text(3)", text("V", "abc "), kNull, "abc "},
       {"text", texts("V", {"a\n", "b"}), R"(["a\n","b"])", kNull},
       {"date", text("V", "1988-01-15"), "1988-01-15", kNull},
       {"date", time("V", kCreatedAt), kNull, kCreatedAt},
       {"list", number("V", 2), R"(["2"])", kNull}}));
  CAPTURE(type, value, other);
  const Events events{saved(1, 1, "F", {item})};
  const bool has_other = !sinks::fits_all(PinnedType::parse(type));
  const Table expected{has_other ? Cells{value, other} : Cells{value}};
  CHECK(apply_with(sql, {form("F", "", {pinned("v", type, true)})}, events).tally[sinks::kMisfits] ==
        (other ? 1 : 0));
  CHECK(sql.select(has_other ? "v, v__other" : "v", "f") == expected);

  const Fixture later = sql.another();
  later.apply(events);
  apply_with(later, {form("F", "", {pinned("v", type, true)})});
  CHECK(later.dump() == sql.dump());
  apply_with(later, {});
  CHECK(later.values("F", "V") == Cells{value ? value : other});
  CHECK(later->cell("SELECT count(index_name) + count(other_column_name) FROM _notestream_columns") == "0");
}

SQL_TEST_CASE("Renames reach conflicts and existing tables, and the target remembers them") {
  const std::vector<Item> items{rich_text("A", "a", "<a>"), text("B", "b")};
  sql.apply({saved(1, 1, "F", items), conflict(saved(2, 2, "F", items)), saved(3, 3, "G")});
  apply_with(sql, {form("F", "g", {named("A", "b"), named("B", "Net Sum")}), form("G", "f")});
  sql.apply({saved(4, 4, "f", items)});
  const std::string columns = R"(b, b__mime, "Net Sum")";
  CHECK(sql.select(columns, "g") == Table(2, {"a", "<a>", "b"}));
  CHECK(sql.select(columns, "g__conflict") == Table{{"a", "<a>", "b"}});
  CHECK(sql.select("table_name", "_documents") == Table{{"g"}, {"g__conflict"}, {"f"}, {"g"}});
  apply_with(sql, {});
  CHECK(sql.select("a, a__mime, b", "f") == Table(2, {"a", "<a>", "b"}));

  const auto before = sql.dump();
  CHECK_THROWS_WITH(apply_with(sql, {form("F", "x", {named("A", "b")})}),
                    Contains("row of A") && Contains("taken"));
  CHECK_THROWS_WITH(apply_with(sql, {form("F", "g")}), Contains("row of F") && Contains("taken"));
  CHECK_THROWS_WITH(apply_with(sql, {form("F", "x"), form("G", "x")}), Contains("new target"));
  CHECK(sql.dump() == before);
}

SQL_TEST_CASE("Merged forms share a table, and a document moves between them alive") {
  sql.apply({saved(1, 1, "Client", {text("Name", "a")}), saved(2, 2, "Client", {text("Name", "b")})});
  apply_with(sql, {form("Client", ""), form("Kunde", "client", {named("Firma", "name")})},
             {moved_from("Client", saved(2, 3, "Kunde", {number("Firma", 7)}))});
  sql.apply({saved(3, 4, "Kunde", {texts("Firma", {"c"})})});
  CHECK(sql.select("_form, name, _deleted_at", "client") ==
        Table{{"Client", R"(["a"])", kNull}, {"Kunde", R"(["7"])", kNull}, {"Kunde", R"(["c"])", kNull}});
  CHECK(sql.select("form", "_documents") == Table{{"Client"}, {"Kunde"}, {"Kunde"}});
  CHECK(sql.values("Kunde", "Firma") == sql.values("Client", "Name"));
  CHECK_THROWS_WITH(apply_with(sql, {}), Contains("cannot be split"));
}

SQL_TEST_CASE("What is left out is set aside, stays out, and comes back with a replay") {
  Events events{saved(1, 1, "F", {text("Pay", "9"), text("T", "x")}), with_file("a", "1", saved(2, 2, "G")),
                saved(3, 3, "F")};
  sql.apply(events);
  const Events later{with_file("b", "2", moved_from("F", saved(3, 4, "G"))),
                     conflict(saved(4, 5, "F", {text("Pay", "8")}))};
  apply_with(sql, {form("F", "", {{.item = "pay", .keep = false}}), form("G", "", {}, false)}, later);
  CHECK(sql->column("SELECT item FROM _notestream_columns") == Cells{"T"});
  CHECK(sql.select("pay", "f__left_out") == Table{{"9"}, {kNull}});
  CHECK(sql.select("_unid", "g__left_out") == Table{{unid(2)}});
  CHECK(sql.select("content", "g__attachments__left_out") == Table{{"1"}});
  CHECK(sql.select("name", "_attachments").empty());
  CHECK(sql.select("_deleted_at", "_documents") == Table{{kNull}, {kModifiedAt}, {kNull}});

  CHECK_THROWS_WITH(apply_with(sql, {}), Contains("replay --from beginning"));
  events.insert(events.end(), later.begin(), later.end());
  apply_with(sql, {}, events, true);
  CHECK(sql.select("pay", "f") == Table{{"9"}, {kNull}});
  CHECK(sql.select("name", "_attachments") == Table{{"a"}, {"b"}});
  CHECK(sql.select("form", "_documents") == Table{{"F"}, {"G"}, {"G"}, {"F"}});
}

SQL_TEST_CASE("Declared items have columns before values, and widen under an index") {
  apply_with(sql, {form("F", "", {{.item = "N", .index = true, .declared = PinnedType::parse("number")}})});
  CHECK(sql->rows("SELECT column_name, type FROM _notestream_columns") == Table{{"n", "number"}});
  std::string long_text;
  for (unsigned i = 0; i < 2000; ++i) long_text += std::to_string(i * 2'654'435'761U);
  sql.apply({saved(1, 1, "F", {number("N", 1)})});
  sql.apply({saved(2, 2, "F", {text("N", long_text)})});
  CHECK(sql.values("F", "N") == Cells{"1", long_text});
}

SQL_TEST_CASE("Every item can be text, and a running sink notices another mapping") {
  sinks::Sink running(sql.options());
  sinks::SinkOptions options = sql.options();
  options.mapping = std::make_shared<sinks::Mapping>(sinks::Mapping{.all_text = true});
  const sinks::Sink changing(options);
  const Events events{saved(1, 1, "F", {number("N", 1.5), numbers("L", {1, 2}), time("D", "1988-01-15")})};
  CHECK_THROWS_AS(drain(running, events), sinks::Contention);
  sql.apply(events);
  CHECK(sql.select("n, l, d", "f") == Table{{"1.5", "[1,2]", "1988-01-15"}});
  CHECK(sql->column("SELECT type FROM _notestream_columns") == Cells(3, "text"));
}

SQL_TEST_CASE("A wide form of pinned items fits its rows") {
  const auto [type, length] = GENERATE(std::pair("text(23)", 23), std::pair("text(60)", 60),
                                       std::pair("text(4000)", 900), std::pair("decimal(38,0)", 38));
  std::vector<Mapping::ItemRule> rules;
  std::vector<Item> items;
  for (int i = 0; i < 400; ++i) {
    items.push_back(text(fmt::format("T{}", i), fmt::format("1{:7>{}}", i, length - 1)));
    rules.push_back(pinned(items.back().name(), type));
  }
  apply_with(sql, {form("Wide", "", rules)}, {saved(1, 1, "Wide", items)});
  CHECK(sql.values("Wide", "T399") == Cells{items.back().texts(0)});
}

}  // namespace
}  // namespace notestream::testing
