// What is particular to SQL Server. Its limits are calculated, since Babelfish does not enforce them.

#include <barrier>
#include <bit>
#include <cmath>
#include <future>
#include <random>

#include "sinks/sqlserver/address.h"
#include "sinks/system_columns.h"
#include "tests/sinks/fixture.h"
#include "tests/support/environment.h"

namespace notestream::testing {
namespace {

using Catch::Contains;
using sinks::Column;
using sinks::Storage;
using sinks::sqlserver::Address;

// The most that a column keeps in the row. One of variable length has 2 bytes of offset, and leaves a pointer
// of 24 when it is moved out, which a key never is.
std::size_t bytes_in_row(const sinks::Database& database, const Column& column) {
  if (column.name == "_unid") return 2 + (2 * 32);
  const std::string type = database.column_type(column);
  if (type.starts_with("nvarchar(")) return 2 + 24;
  const std::map<std::string, std::size_t> fixed{{"bigint", 8}, {"float", 8},   {"datetime2(2)", 6},
                                                 {"date", 3},   {"time(2)", 3}, {"decimal(38,0)", 17}};
  return fixed.at(type);
}

TEST_CASE("S26 no row can outgrow SQL Server's 8,060 bytes or 1,024 columns") {
  const auto database = sinks::open_database("sqlserver://", "crm", sinks::Access::kOffline);
  const std::vector<Column> item = GENERATE(
      std::vector<Column>{{}},
      // A pinned type, with the text of what does not fit.
      std::vector<Column>{{.storage = Storage::kDecimal, .size = 38}, {}},
      // Every column that widening can give an item, as if none were ever reclaimed.
      std::vector<Column>{
          {.storage = Storage::kDate}, {.storage = Storage::kInstant}, {.storage = Storage::kDate}, {}},
      std::vector<Column>{{.storage = Storage::kNumber}, {}},
      std::vector<Column>{{.storage = Storage::kTime}, {}});
  std::vector<Column> columns = sinks::system_columns(Place::PROFILE);
  for (std::size_t i = 0; i < database->limits().items_per_table; ++i) {
    columns.insert(columns.end(), item.begin(), item.end());
  }
  // The header, two counts of columns, the bitmap of NULLs, and the tag of row versioning.
  std::size_t bytes = 4 + 2 + 2 + ((columns.size() + 7) / 8) + 14;
  for (const Column& column : columns) bytes += bytes_in_row(*database, column);
  CHECK(bytes <= 8060);
  CHECK(columns.size() <= 1024);
}

TEST_CASE("SQL Server gets back the space of a dropped column") {
  const auto database = sinks::open_database("sqlserver://", "crm", sinks::Access::kOffline);
  Names script;
  database->record_in(script);
  database->drop_column("memo", "a]b");
  CHECK(script ==
        Names{"ALTER TABLE [crm].[memo] DROP COLUMN [a]]b];\nGO", "ALTER TABLE [crm].[memo] REBUILD;\nGO"});
}

TEST_CASE("An SQL Server URL verifies the certificate with either driver, unless it says otherwise") {
  const Address strict = Address::parse("etl:a;b}%40@db:1444/dw");
  CHECK_THAT(strict.connection_string(false),
             Contains("Server=tcp:db,1444;Encrypt=yes;TrustServerCertificate=no;") &&
                 Contains("UID={etl};PWD={a;b}}@};"));
  CHECK_THAT(strict.freetds_settings(), Contains("encryption = require\nport = 1444\nca file = system\n"));

  CHECK_THROWS_AS(strict.connection_string(true), UsageError);
  CHECK_THAT(Address::parse("e}l:a;b@db/dw").connection_string(true), Contains("UID=e}l;PWD={a;b};"));

  const Address lax = Address::parse("db\\SALES/dw?sslmode=require");
  CHECK_THAT(lax.connection_string(false),
             Contains("Server=tcp:db\\SALES;Encrypt=yes;TrustServerCertificate=yes;") &&
                 Contains("Trusted_Connection=yes") && !Contains("PWD"));
  CHECK_THAT(lax.freetds_settings(), Contains("instance = SALES") && !Contains("ca file"));
}

TEST_CASE("No message about an SQL Server URL shows its password") {
  CHECK(sinks::describe_target("sqlserver://etl:secret@db%5CSALES/dw?sslmode=require") ==
        "sqlserver://etl@db\\SALES/dw");
  for (const std::string address :
       {"etl:a@secret@db/dw", "etl:a/secret@db/dw", "etl:12/secret@db", "etl:secret%zz@db/dw",
        "etl:secret/dw", "etl:1/secret?@db/dw", "etl:secret@db", "db/dw?password=secret",
        "db/dw?sslmode=secret", "db;PWD=secret/dw"}) {
    CAPTURE(address);
    CHECK_THROWS_AS(sinks::check_target_url("sqlserver://" + address), UsageError);
    CHECK_THROWS_WITH(sinks::check_target_url("sqlserver://" + address), !Contains("secret"));
  }
}

TEST_CASE("SQL Server holds each double exactly, and as text what its float cannot") {
  Fixture::run(Dialect::kSqlServer, [](Fixture& sql) {
    Events events;
    Cells expected;
    std::mt19937_64 random(1);
    while (events.size() < 500) {
      const auto value = std::bit_cast<double>(random());
      if (!std::isnormal(value)) continue;
      events.push_back(saved(static_cast<int>(events.size()), 1, "F", {number("N", value)}));
      expected.emplace_back(fmt::format("{}", value));
    }
    events.push_back(saved(0, 1, "G", {number("Tiny", 5e-324), number("Odd", std::nan(""))}));
    CHECK(sql.apply(events).tally["numbers_stored_as_text"] == 2);
    CHECK(sql.values("F", "N") == expected);
    CHECK(sql.select("tiny, odd", "g") == Table{{"5e-324", "nan"}});
  });
}

TEST_CASE("SQL Server gives back any text, whatever JSON escapes in it") {
  Fixture::run(Dialect::kSqlServer, [](Fixture& sql) {
    const Names pieces{"\\",   "\"",    "n", "_", "\n", "\r",     "\t", "\x01",
                       "\x1F", "u0001", "'", " ", "🙂", "\u0301", "&"};
    Events events;
    Cells expected;
    std::mt19937 random(1);
    for (int i = 0; i < 500; ++i) {
      std::string value;
      for (int piece = 0; piece <= i % 8; ++piece) value += pieces[random() % pieces.size()];
      events.push_back(saved(i, 1, "F", {text("T", value)}));
      expected.emplace_back(value);
    }
    sql.apply(events);
    CHECK(sql.values("F", "T") == expected);
  });
}

TEST_CASE("S28 in SQL Server a deadlock's victim meets contention, and the other writer goes on") {
  Fixture::run(Dialect::kSqlServer, [](Fixture& sql) {
    sql.apply({saved(1, 1, "A"), saved(2, 2, "B")});
    std::barrier both_hold_one(2);
    const auto is_victim = [&](const char* first, const char* second) {
      const auto database = sinks::open_database(sql->url(), sql->source());
      database->execute("BEGIN TRANSACTION");
      database->execute("UPDATE " + database->quote_table(first) + " SET _version = 9");
      both_hold_one.arrive_and_wait();
      try {
        database->execute("UPDATE " + database->quote_table(second) + " SET _version = 9");
        return false;
      } catch (const sinks::Contention&) {
        return true;
      }
    };
    auto other = std::async(std::launch::async, is_victim, "a", "b");
    const bool victim = is_victim("b", "a");
    CHECK(victim != other.get());
    CHECK(sql.select("_version", "a") == Table{{"1"}});
  });
}

TEST_CASE("An SQL Server that does not listen is an outage") {
  const ClosedPort port;
  CHECK_THROWS_AS(sinks::Sink({.source = "crm", .url = "sqlserver://etl:secret@" + port.address() + "/dw"}),
                  TransientError);
}

}  // namespace
}  // namespace notestream::testing
