// What is particular to SQL Server. Its limits are calculated, since Babelfish does not enforce them.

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

TEST_CASE("An SQL Server that does not listen is an outage") {
  const ClosedPort port;
  CHECK_THROWS_AS(sinks::Sink({.source = "crm", .url = "sqlserver://etl:secret@" + port.address() + "/dw"}),
                  TransientError);
}

}  // namespace
}  // namespace notestream::testing
