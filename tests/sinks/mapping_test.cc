// Which table, column and value each document and item gets.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "tests/sinks/fixture.h"

namespace notestream::testing {
namespace {

using Catch::Contains;
using Catch::StartsWith;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::string repeated(const std::string& piece, int count) {
  std::string out;
  for (int i = 0; i < count; ++i) out += piece;
  return out;
}

Names item_columns(Fixture& sql, const std::string& table) {
  Names names = sql->columns(table);
  std::erase_if(names, [](const std::string& name) { return name.starts_with('_'); });
  return names;
}

// A document for each item, in one batch and then in one batch each, in every order.
void check_every_order(const Fixture& sql, const std::vector<Item>& items, const Cells& expected) {
  Events events;
  for (const Item& item : items)
    events.push_back(saved(static_cast<int>(events.size()), events.size(), "F", {item}));
  const Fixture at_once = sql.another();
  at_once.apply(events);
  CHECK(at_once.values("F", items[0].name()) == expected);
  const auto tables = at_once.dump();
  do {
    const Fixture singly = sql.another();
    sinks::Sink sink(singly.options());
    for (const Event& event : events) drain(sink, {event});
    CHECK(singly.dump() == tables);
  } while (std::ranges::next_permutation(events, {}, &Event::version).found);
}

SQL_TEST_CASE("S13 names that differ only in case share a column, and distinct names never do") {
  sql.apply({saved(1, 1, "Task", {text("Status", "a")}), saved(2, 2, "TASK", {text("STATUS", "b")})});
  sql.apply({saved(3, 3, "task", {text("status", "c")}),
             saved(4, 4, "Task",
                   {text("$Ref", "d"), text("_Ref", "e"), text("_unid", "f"), text("Ref", "g"),
                    text("xmin", "h"), text("???", "i"), text("RowID", "j")})});
  CHECK(sql->tables() == Names{"task"});
  CHECK(sql.values("Task", "Status") == Cells{"a", "b", "c", kNull});
  CHECK(sql.select("_unid, sys_ref, ref, unid", "task")[3] == Cells{unid(4), "d", "e", "f"});
  CHECK(sql.values("Task", "Ref")[3] == "g");
  CHECK(sql.values("Task", "xmin")[3] == "h");
  CHECK(sql.values("Task", "???")[3] == "i");
  CHECK(sql.values("Task", "RowID")[3] == "j");
}

SQL_TEST_CASE("S14 one item with several types keeps every value, in any order") {
  check_every_order(sql,
                    {time("Due", "2024-02-29"), text("Due", "next \"week\""), number("Due", 1e15),
                     times("Due", {"2024-01-01", "2024-01-02"})},
                    {R"(["2024-02-29"])", R"(["next \"week\""])", R"(["1000000000000000"])",
                     R"(["2024-01-01","2024-01-02"])"});
}

SQL_TEST_CASE("Numbers read the same as text whichever types their column has been through") {
  check_every_order(sql,
                    {numbers("N", {1e300, 5e-324, -0.0, 0.1, -kInfinity, -std::nan("")}), number("N", 1e23),
                     text("N", "x")},
                    {R"(["1e+300","5e-324","0","0.1","-inf","nan"])", R"(["1e+23"])", R"(["x"])"});
  check_every_order(sql, {number("N", std::nan("")), number("N", -0.0), text("N", "007")},
                    {"nan", "0", "007"});
  check_every_order(
      sql, {number("N", kInfinity), numbers("N", {2.5})},
      {R"(["inf"])",
       sql.dialect == Dialect::kMysql || sql.dialect == Dialect::kSqlServer ? R"(["2.5"])" : "[2.5]"});
}

SQL_TEST_CASE("Dates among instants keep their plain date") {
  const Item date = time("When", "1988-01-15");
  const Item midnight = time("When", "1988-01-15T00:00:00.00Z");
  check_every_order(sql, {date, midnight}, {"1988-01-15T00:00:00.00Z", "1988-01-15T00:00:00.00Z"});
  check_every_order(sql, {date, midnight, time("When", "12:30:00.05")},
                    {"1988-01-15", "1988-01-15T00:00:00.00Z", "12:30:00.05"});
  check_every_order(sql, {date, midnight, times("When", {"1901-02-03"})},
                    {R"(["1988-01-15"])", R"(["1988-01-15T00:00:00.00Z"])", R"(["1901-02-03"])"});
  sql.apply({saved(1, 1, "F", {date}), saved(2, 2, "F", {midnight})});
  CHECK(sql.select("when__date", "f") == Table{{"1988-01-15"}, {kNull}});
}

SQL_TEST_CASE("Far years are kept, as text where the dialect has no such date") {
  check_every_order(
      sql, {time("D", "-4713-11-24"), time("D", "+41222-05-09T01:02:03.04Z"), time("D", "-4713-11-23")},
      sql.dialect == Dialect::kSqlite
          ? Cells{"-4713-11-24T00:00:00.00Z", "+41222-05-09T01:02:03.04Z", "-4713-11-23T00:00:00.00Z"}
          : Cells{"-4713-11-24", "+41222-05-09T01:02:03.04Z", "-4713-11-23"});
  const auto applied = sql.apply({saved(1, 1, "F", {time("A", "0000-01-01"), time("B", "-9000-01-01")})});
  CHECK(sql.select("a, b", "f") == Table{{"0000-01-01", "-9000-01-01"}});
  const unsigned before_year_one = sql.dialect == Dialect::kPostgresql ? 1 : 2;
  CHECK(applied.tally["times_stored_as_text"] == (sql.dialect == Dialect::kSqlite ? 0 : before_year_one));
}

SQL_TEST_CASE("Widening rewrites more values than fit in memory at once") {
  Events events;
  const std::string large(300'000, 'x');
  for (int i = 0; i < 100; ++i) events.push_back(saved(i, 1, "F", {text("T", large)}));
  sql.apply(events);
  sql.apply({saved(100, 1, "F", {texts("T", {large})})});
  CHECK(std::ranges::count(sql.values("F", "T"), "[\"" + large + "\"]") == 101);
}

SQL_TEST_CASE("S15 of two items with one name, the first with a value counts") {
  const auto applied =
      sql.apply({saved(1, 1, "F", {text("Owner", ""), text("Owner", "Sales"), number("OWNER", 2)})});
  CHECK(item_columns(sql, "f") == Names{"owner"});
  CHECK(sql.values("F", "Owner") == Cells{"Sales"});
  CHECK(applied.tally["repeated_items_left_out"] == 1);
}

SQL_TEST_CASE("S16 S29 times keep their halves and their instant in any zone") {
  const std::string zone = GENERATE("Asia/Kolkata", "America/New_York");
  Item range = times("Span", {});
  range.add_time_ranges()->set_start("2024-01-01");
  range.mutable_time_ranges(0)->set_end("2024-01-31");
  setenv("TZ", zone.c_str(), 1);
  setenv("PGTZ", "Pacific/Auckland", 1);
  tzset();
  sql.apply({saved(1, 1, "F",
                   {time("Day", "1969-12-31"), time("Clock", "23:59:59.99"),
                    time("Seen", "2023-10-29T00:30:00.00Z"), range}),
             saved(2, 2, "F", {time("Seen", "2023-10-29T01:30:00.00Z")})});
  unsetenv("TZ");
  unsetenv("PGTZ");
  CHECK(sql.select("day, clock, seen, span", "f") ==
        Table{{"1969-12-31", "23:59:59.99", "2023-10-29T00:30:00.00Z", R"(["2024-01-01/2024-01-31"])"},
              {kNull, kNull, "2023-10-29T01:30:00.00Z", kNull}});
  CHECK(sql->column("SELECT type FROM _notestream_columns ORDER BY item") ==
        Cells{"time", "date", "instant", "text list"});
}

SQL_TEST_CASE("S17 large items arrive whole") {
  const std::string large = repeated("日本語🙂\n", 5000);
  sql.apply({saved(1, 1, "F", {text("Body", large), texts("Keys", Names(900, "é\\\n\x01"))})});
  const std::string element = R"("é\\\n\u0001")";
  CHECK(sql.select(R"(body, "keys")", "f") ==
        Table{{large, '[' + repeated(element + ',', 899) + element + ']'}});
}

SQL_TEST_CASE("S18 documents without a form, conflicts and profiles have tables of their own") {
  Event conflict = saved(3, 3, "Memo");
  conflict.mutable_document()->mutable_place()->set_kind(Place::CONFLICT);
  conflict.mutable_document()->set_parent_unid(unid(2));
  Event profile = saved(4, 4, "Memo");
  profile.mutable_document()->mutable_place()->set_kind(Place::PROFILE);
  profile.mutable_document()->set_profile_key("Sales");
  sql.apply(
      {saved(1, 1, ""), saved(2, 2, "Memo"), conflict, profile, saved(5, 5, "42"), saved(6, 6, "No form")});
  CHECK(sql->tables() == Names{"42", "_no_form", "memo", "memo__conflict", "memo__profile", "no_form"});
  CHECK(sql.select("_unid", "_no_form") == Table{{unid(1)}});
  CHECK(sql.select("_unid, _parent_unid", "memo__conflict") == Table{{unid(3), unid(2)}});
  CHECK(sql.select("_unid, _profile_key", "memo__profile") == Table{{unid(4), "Sales"}});
}

SQL_TEST_CASE("What is no value gives no column, and is counted") {
  Item error = texts("Failed", {});
  error.set_type(Item::ERROR);
  Item opaque = texts("Icon", {});
  opaque.set_type(Item::OPAQUE);
  Item reference = text("$REF", unid(9));
  reference.set_type(Item::REFERENCE);
  const auto applied = sql.apply(
      {saved(1, 1, "F",
             {text("Amount", ""), texts("None", {}), texts("Blank", {""}), time("Zero", ""), error, opaque,
              reference, text("$Fonts", "x")}),
       saved(2, 2, "F",
             {number("Amount", 3), text("$UpdatedBy", "Sales"), times("Days", {"", "2024-01-01"})})});
  CHECK(item_columns(sql, "f") == Names{"amount", "days", "sys_updatedby"});
  CHECK(sql.select("amount + 0.5, days, sys_updatedby", "f") ==
        Table{{kNull, kNull, kNull}, {"3.5", R"([null,"2024-01-01"])", R"(["Sales"])"}});
  CHECK(applied.tally.counts() == Tally::Counts{{"error_values", 1}, {"opaque_items", 1}, {"zero_dates", 2}});
}

SQL_TEST_CASE("_readers lists readers and authors, once a document has readers") {
  Item readers = texts("R", {"[Sales]", "", "[Audit]"});
  readers.set_readers(true);
  Item no_readers = text("R", "");
  no_readers.set_readers(true);
  Item unreadable = no_readers;
  unreadable.set_type(Item::OPAQUE);
  Item authors = texts("A", {"[Audit]", "[Support]"});
  authors.set_authors(true);
  sql.apply({saved(1, 1, "F", {readers, authors}), saved(2, 2, "F", {no_readers, authors}),
             saved(3, 3, "F", {authors, unreadable})});
  CHECK(sql.select("_readers", "f") == Table{{R"(["[Sales]","[Audit]","[Support]"])"}, {kNull}, {"[]"}});
}

SQL_TEST_CASE("S22 a NUL is replaced and counted") {
  const std::string with_nul("a\0b", 3);
  const Event event =
      saved(1, 1, with_nul, {text("T", with_nul), texts("L", {with_nul}), text(with_nul, "c")});
  sql.apply({event});
  CHECK(sql.apply({event}).tally["texts_with_nul_replaced"] == 2);
  CHECK(sql.select("t, l, a_b", "a_b") == Table{{"a\uFFFDb", "[\"a\uFFFDb\"]", "c"}});
  CHECK(item_columns(sql, "a_b").size() == 3);
}

SQL_TEST_CASE("S23 long names that collide stay apart") {
  const std::string stem = repeated(GENERATE("x", "語"), 130);
  const std::vector<Item> items{time(stem + "1", "2024-01-01"), text(stem + "2", "b")};
  sql.apply({saved(1, 1, stem + "A", items), saved(2, 2, stem + "B", items)});
  sql.apply({saved(1, 3, stem + "A", {time(stem + "1", kCreatedAt)})});
  CHECK(sql->tables().size() == 2);
  CHECK(sql.values(stem + "A", stem + "1") == Cells{kCreatedAt});
  CHECK(sql.values(stem + "B", stem + "1") == Cells{"2024-01-01"});
  CHECK(sql.values(stem + "B", stem + "2") == Cells{"b"});
}

SQL_TEST_CASE("S24 reserved words and punctuation are only names") {
  for (const std::string form :
       {"Order", "a b.c", "d\"e`f]g", "it's \\ (h); --", "SQLite master", "Größe किताब"}) {
    sql.apply({saved(1, 1, form, {number("From", 1), text("Group", "g"), text("1st", "s")})});
    sql.apply(
        {saved(2, 2, form, {text("From", "f"), text("User", "u"), text("$UpdatedBy", "b"), text(form, "v")}),
         deleted(1, 3, form)});
    CHECK(sql->cell("SELECT count(*) FROM _notestream_tables") == std::to_string(sql->tables().size()));
  }
  CHECK(sql->tables() ==
        (sql.dialect == Dialect::kSqlite
             ? Names{"a_b_c", "d_e_f_g", "form_sqlite_master", "größe_किताब", "it_s_h", "order"}
             : Names{"a_b_c", "d_e_f_g", "größe_किताब", "it_s_h", "order", "sqlite_master"}));
  CHECK(sql.select(R"("from", "group", "user", "1st", sys_updatedby, it_s_h)", "it_s_h") ==
        Table{Cells(6), {"f", kNull, "u", kNull, R"(["b"])", "v"}});
}

SQL_TEST_CASE("S25 5,000 documents of 300 items need no setting") {
  Event event = saved(0, 1, "Wide");
  for (int i = 0; i < 300; ++i) *event.mutable_document()->add_items() = number(fmt::format("N{}", i), i);
  sinks::Sink sink(sql.options());
  MemoryReader reader({}, {});
  for (int i = 0; i < 5000; ++i) {
    event.mutable_document()->set_unid(unid(i));
    reader.add(event.SerializeAsString());
  }
  CHECK(drain(sink, reader).upserts == 5000);
  CHECK(std::ranges::count(sql.values("Wide", "N0"), "0") == 5000);
  CHECK(std::ranges::count(sql.values("Wide", "N299"), "299") == 5000);
}

SQL_TEST_CASE("S26 a wide form continues in further tables") {
  // 23 bytes are the most that PostgreSQL keeps in the row whatever happens.
  const auto [count, length] = GENERATE(std::pair(2500, 23), std::pair(400, 200));
  std::vector<Item> items;
  items.reserve(count);
  for (int i = 0; i < count; ++i) {
    items.push_back(text(fmt::format("T{}", i), fmt::format("{:0{}}", i, length)));
  }
  sql.apply({saved(1, 1, "Wide", {items[0]})});
  sql.apply({saved(2, 2, "Wide", items), saved(3, 3, "Wide", items)});
  sql.apply({deleted(3, 4, "Wide")});
  CHECK(sql.values("Wide", items.back().name()) == Cells{kNull, items.back().texts(0), kNull});
  std::size_t filled = 0;
  for (const std::string& table : sql->tables()) {
    CHECK_THAT(table, StartsWith("wide"));
    const Table rows = sql.select("*", table);
    REQUIRE(rows.size() == 3);
    filled += rows[1].size() - std::ranges::count(rows[1], Cell()) - 4;
    CHECK(rows[2].size() - std::ranges::count(rows[2], Cell()) == 5);
  }
  CHECK(filled == items.size());
  CHECK((count == 400 || std::ranges::count(sql->tables(), "wide__2") == 1));
}

SQL_TEST_CASE("More forms than one transaction can lock all arrive") {
  Events events;
  events.reserve(600);
  for (int i = 0; i < 600; ++i) events.push_back(saved(i, 1, fmt::format("F{}", i), {text("T", "x")}));
  sql.apply(events);
  CHECK(sql->tables().size() == events.size());
  CHECK(sql.values("F599", "T") == Cells{"x"});
  sql.apply({saved(599, 2, "F599", {texts("T", {"y"})})});
  CHECK(sql->cell("SELECT count(*) FROM _documents") == "600");
  CHECK(sql->cell("SELECT form FROM _documents WHERE _unid = '" + unid(599) + "'") == "F599");
}

SQL_TEST_CASE("A user's own tables and columns are left alone") {
  sql.apply({saved(1, 1, "Memo")});
  // To MySQL, another case makes another table.
  sql->rows(
      fmt::format("CREATE TABLE {} (note text)", sql.dialect == Dialect::kMysql ? "customer" : "Customer"));
  sql->rows("INSERT INTO customer VALUES ('mine')");
  sql->rows("ALTER TABLE memo ADD Note text DEFAULT 'mine'");
  sql.apply({saved(1, 2, "Memo", {number("Note", 1)}), saved(2, 3, "Customer", {text("Note", "theirs")})});
  CHECK(sql->rows("SELECT * FROM customer") == Table{{"mine"}});
  CHECK(sql->cell("SELECT note FROM memo") == "mine");
  CHECK(sql.values("Customer", "Note") == Cells{"theirs"});
  CHECK(sql.values("Memo", "Note") == Cells{"1"});
}

SQL_TEST_CASE("A widening that the database refuses names the cause and loses nothing") {
  // In MySQL both views and indexes follow the column.
  if (sql.dialect == Dialect::kMysql) return;
  sql.apply({saved(1, 1, "F", {number("N", 1)})});
  sql->rows(fmt::format("CREATE VIEW report {}AS SELECT n FROM f",
                        sql.dialect == Dialect::kSqlServer ? "WITH SCHEMABINDING " : ""));
  // SQLite lets a view follow the column, and not an index.
  const bool sqlite = sql.dialect == Dialect::kSqlite;
  if (sqlite) sql->rows("CREATE INDEX report_index ON f (n)");
  const Events widening{saved(2, 2, "F", {text("N", "two")})};
  CHECK_THROWS_WITH(sql.apply(widening), Contains("f.n") && Contains("report") && Contains("drop it"));
  CHECK(sql.values("F", "N") == Cells{"1"});
  sql->rows(sqlite ? "DROP INDEX report_index" : "DROP VIEW report");
  sql.apply(widening);
  CHECK(sql->column(sqlite ? "SELECT n FROM report ORDER BY n" : "SELECT n FROM f ORDER BY n") ==
        Cells{"1", "two"});
}

}  // namespace
}  // namespace notestream::testing
