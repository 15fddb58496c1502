#include "sinks/plan.h"

#include "tests/sinks/fixture.h"
#include "tests/support/environment.h"

namespace notestream::testing {
namespace {

using Catch::Contains;

sinks::Plan plan_for(const sinks::SinkOptions& options, Events events) {
  sinks::Planner planner(options);
  for (Event& event : events) planner.add(*event.mutable_document());
  return planner.finish();
}

// As an administrator would.
void prepare(const Fixture& sql, const sinks::SinkOptions& options, const Events& events) {
  for (std::string statement : plan_for(options, events).statements) {
    if (statement.ends_with("\nGO")) statement.resize(statement.size() - 3);
    sql->rows(statement);
  }
}

sinks::Applied apply_without_ddl(sinks::SinkOptions options, const Events& events) {
  options.change_tables = false;
  sinks::Sink sink(options);
  return drain(sink, events);
}

Events orders() {
  return {saved(1, 1, "Order", {number("Due", 1), time("Day", "2024-05-01"), rich_text("Body", "a", "b")}),
          saved(2, 2, "Order", {text("Due", "soon"), time("Day", "2024-05-01T10:00:00.00Z")}),
          with_file("a.txt", "abc", saved(3, 3, "It's \"odd\"", {texts("Tags", {"x"})}))};
}

SQL_TEST_CASE("A planned target takes the documents without DDL, and equals one that the sink made") {
  CHECK_THROWS_WITH(apply_without_ddl(sql.options(), orders()), Contains("--ddl"));
  sinks::SinkOptions planned = sql.options();
  if (GENERATE(false, true))
    planned.url.resize(planned.url.find(':') + (sql.dialect == Dialect::kSqlite ? 1 : 3));
  prepare(sql, planned, orders());
  CHECK(apply_without_ddl(sql.options(), orders()).upserts == 3);

  const Fixture usual = sql.another();
  usual.apply(orders());
  auto planned_tables = sql.dump();
  for (const auto& [name, rows] : usual.dump()) CHECK(planned_tables[name] == rows);
  CHECK(planned_tables.size() == usual.dump().size());
  CHECK(plan_for(sql.options(), orders()).statements.empty());
}

SQL_TEST_CASE("S27 without DDL, the error names the table and the column, and the plan adds just that") {
  sql.apply(orders());
  const Events later = {saved(4, 4, "Order", {number("Rebate", 5)})};
  CHECK_THROWS_WITH(apply_without_ddl(sql.options(), later), Contains("table order") && Contains("rebate"));
  CHECK_THROWS_WITH(apply_without_ddl(sql.options(), {saved(4, 4, "Lead")}), Contains("table lead"));
  prepare(sql, sql.options(), later);
  apply_without_ddl(sql.options(), later);
  CHECK(sql.values("Order", "Rebate") == Cells{kNull, kNull, "5"});

  const Events wider = {saved(5, 5, "Order", {text("Rebate", "none")})};
  CHECK_THROWS_WITH(apply_without_ddl(sql.options(), wider), Contains("order.rebate must be widened"));
  CHECK_THROWS_WITH(plan_for(sql.options(), wider), Contains("without --no-ddl"));
}

TEST_CASE("A PostgreSQL user who may only read and write rows keeps prepared tables up to date") {
  Fixture::run(Dialect::kPostgresql, [](Fixture& sql) {
    prepare(sql, sql.options(), orders());
    const std::string role = unique_name("writer");
    sql->rows(fmt::format("CREATE ROLE {} LOGIN", role));
    sql->rows(fmt::format(R"(GRANT USAGE ON SCHEMA "{}" TO {})", sql->source(), role));
    sql->rows(fmt::format(R"(GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA "{}" TO {})",
                          sql->source(), role));
    sinks::SinkOptions options = sql.options();
    options.url += (options.url.find('?') == std::string::npos ? "?user=" : "&user=") + role;

    Events many = orders();
    for (int version = 10; version < 4000; ++version)
      many.push_back(saved(version % 1000, version, "Order", {text("Due", "x")}));
    for (int pass = 0; pass < 2; ++pass) CHECK(apply_without_ddl(options, many).upserts == many.size());
    sinks::Sink sink(options);
    CHECK_THROWS_WITH(drain(sink, {saved(1, 9000, "Order", {text("New", "x")})}), Contains("must be owner"));
    sql->rows("DROP OWNED BY " + role);
    sql->rows("DROP ROLE " + role);
  });
}

}  // namespace
}  // namespace notestream::testing
