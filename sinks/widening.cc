#include "sinks/widening.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "sinks/system_columns.h"

namespace notestream::sinks {
namespace {

constexpr const char* kStage = "_notestream_widening";
constexpr std::size_t kPageRows = 20'000;
constexpr std::size_t kPageBytes = std::size_t{8} << 20U;

struct Rendered {
  std::string unid;
  Value value;
  std::string text;  // What value.text stands for.
};

// The next values after the UNID `after`, in the wider type. Empty at the end.
std::vector<Rendered> read_page(Database& database, const std::string& table, const ItemColumn& from, Type to,
                                const std::string& after, std::size_t rows) {
  const std::string select =
      fmt::format("SELECT _unid, {0}, {1} FROM {2} WHERE _unid > {3} AND {0} IS NOT NULL ORDER BY _unid",
                  database.quote(from.name), from.date_name.empty() ? "NULL" : database.quote(from.date_name),
                  database.quote_table(table), database.literal(after));
  std::vector<Rendered> page;
  std::size_t bytes = 0;
  std::string scratch;
  database.query(
      database.first_rows(select, rows), {Storage::kKey, from.type.storage(), Storage::kDate}, [&](Row row) {
        if (bytes > kPageBytes) return;
        const Value value = widen(row[2].null() ? row[1] : row[2], from.type, to, scratch);
        page.push_back({.unid = std::string(row[0].text), .value = value, .text = std::string(value.text)});
        bytes += value.text.size();
      });
  return page;
}

Table stage_values(Database& database, const std::string& table, const ItemColumn& from, Type to) {
  Table stage{.name = kStage,
              .columns = {{.name = "_unid", .storage = Storage::kKey},
                          {.name = std::string(kVersionColumn), .storage = Storage::kInteger},
                          {.name = "widened", .storage = to.storage()}}};
  database.create_table(stage);
  std::string after;
  for (std::size_t rows = kPageRows;;) {
    const std::vector<Rendered> page = read_page(database, table, from, to, after, rows);
    if (page.empty()) return stage;
    std::array<Value, 3> row;
    const auto row_at = [&](std::size_t index) {
      row = {Value::of(page[index].unid), Value::of(std::int64_t{0}), page[index].value};
      row[2].text = page[index].text;
      return Row(row);
    };
    database.upsert(stage, {.count = page.size(), .at = row_at, .likely_new = true});
    after = page.back().unid;
    // Rows past the byte limit are read in vain, so ask for little more than fitted.
    rows = std::min(kPageRows, 2 * page.size());
  }
}

void rewrite(Database& database, const std::string& table, const ItemColumn& from, const ItemColumn& to) {
  const std::string quoted_table = database.quote_table(table);
  if (!to.date_name.empty()) {
    database.add_column(table, {.name = to.date_name, .storage = Storage::kDate});
    if (from.type.element == Element::kDate) {
      database.execute(fmt::format("UPDATE {0} SET {1} = {2} WHERE {2} IS NOT NULL", quoted_table,
                                   database.quote(to.date_name), database.quote(from.name)));
    }
  }
  const bool retyped = from.type.storage() != to.type.storage();
  if (!retyped && from.type.element != Element::kNumber) return;

  const Table values = stage_values(database, table, from, to.type);
  if (!from.date_name.empty()) database.drop_column(table, from.date_name);
  if (retyped) {
    database.retype_column(table, {.name = to.name, .storage = to.type.storage()}, from.type.storage(),
                           values);
  } else {
    database.fill_column(table, to.name, values);
  }
  database.execute("DROP TABLE " + database.quote_table(kStage));
}

}  // namespace

void widen_column(Database& database, const std::string& table, const ItemColumn& from,
                  const ItemColumn& to) {
  if (database.recording()) {
    throw Error(
        "column {}.{} must be widened from {} to {}, which no script can do, since notestream rewrites its "
        "values: run `apply` or `sync` once without --no-ddl, as a user who may change the table",
        table, from.name, from.type.name(), to.type.name());
  }
  try {
    rewrite(database, table, from, to);
  } catch (const TransientError&) {
    throw;
  } catch (const Error& error) {
    throw Error(
        "cannot widen column {}.{} from {} to {}: {}; if a view, index or constraint uses the column, drop "
        "it, "
        "run again and then recreate it, or else use a new target; the events wait in the log",
        table, from.name, from.type.name(), to.type.name(), error.what());
  }
}

}  // namespace notestream::sinks
