#include <vector>

#include "sinks/sqlserver/connection.h"
#include "tests/bench/bare_sql.h"
#include "tests/bench/harness.h"

namespace notestream::bench {

double bare_openjson(testing::SqlTarget& sqlserver, const std::string& table) {
  constexpr std::size_t kBatchBytes = std::size_t{2} << 20U;
  const std::string url = sqlserver.url();
  const auto database = sinks::open_database(url, sqlserver.source());
  const std::vector<std::string> names = sqlserver.columns(table);
  std::string list;
  std::string definitions;
  std::string fields;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool key = names[i] == "_unid";
    const std::string type = key ? "nvarchar(200)" : database->plain_column_type(table, names[i]);
    const char* const comma = i == 0 ? "" : ",";
    list += fmt::format("{}[{}]", comma, names[i]);
    definitions += fmt::format("{}[{}] {}{}", comma, names[i], type,
                               key ? " COLLATE Latin1_General_BIN2 PRIMARY KEY" : "");
    fields += fmt::format("{}c{} {}", comma, i, type);
  }

  std::vector<std::string> batches;
  for (const testing::Cells& row :
       sqlserver.rows(fmt::format("SELECT {} FROM [{}] ORDER BY _version", list, table))) {
    if (batches.empty() || batches.back().size() >= kBatchBytes) batches.emplace_back("[");
    std::string& json = batches.back() += '{';
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (const testing::Cell& cell = row[i]) {
        sinks::append_json_string(json += fmt::format("\"c{}\":", i), *cell);
        json += ',';
      }
    }
    json.back() = '}';
    json += ',';
  }
  for (std::string& json : batches) json.back() = ']';

  sinks::sqlserver::Connection connection(sinks::sqlserver::Address::parse(url.substr(url.find("//") + 2)));
  const std::string bare = database->quote_table("bare");
  connection.run(fmt::format("CREATE TABLE {} ({})", bare, definitions), {});
  const std::string insert =
      fmt::format("DECLARE @rows nvarchar(max) = ?; INSERT INTO {} SELECT * FROM OPENJSON(@rows) WITH ({})",
                  bare, fields);
  return seconds_of([&] {
    for (const std::string& json : batches) connection.run(insert, {.text = json});
  });
}

}  // namespace notestream::bench
