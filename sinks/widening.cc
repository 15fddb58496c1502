#include "sinks/widening.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "sinks/fitting.h"
#include "sinks/item_mapper.h"
#include "sinks/system_columns.h"

namespace notestream::sinks {
namespace {

constexpr const char* kStage = "_notestream_widening";
constexpr const char* kOtherStage = "_notestream_widening_other";
constexpr std::size_t kPageRows = 20'000;
constexpr std::size_t kPageBytes = std::size_t{8} << 20U;

struct Rendered {
  std::string unid;
  Value value;
  std::string text;  // What value.text stands for.
};

using Render = std::function<Value(const TypedValue& stored, std::string& scratch)>;

// The value that a row of read_page() stands for. It can point into `scratch`.
TypedValue stored_value(Row row, const ItemColumn& column, std::string& scratch) {
  if (!row[2].null())
    return {.type = {.element = column.pin ? Element::kText : Element::kDate}, .value = row[2]};
  if (row[1].storage == Storage::kInteger)
    return {.value = Value::of(scratch = std::to_string(row[1].integer))};
  if (column.pin && column.pin->kind == PinnedType::Kind::kDecimal) {
    std::string_view digits = row[1].text;
    if (column.pin->scale > 0) digits = digits.substr(0, digits.find_last_not_of('0') + 1);
    if (digits.ends_with('.')) digits.remove_suffix(1);
    return {.value = Value::of(digits)};
  }
  if (column.pin) return {.type = loose_type(*column.pin), .value = row[1]};
  return {.type = column.type.has_date_column() ? Type{.element = Element::kInstant} : column.type,
          .value = row[1]};
}

// The next values after the UNID `after`, rendered. Empty at the end.
std::vector<Rendered> read_page(Database& database, const std::string& table, const ItemColumn& from,
                                const Render& render, const std::string& after, std::size_t rows) {
  const std::vector<Column> columns = from.definitions();
  const std::string select = fmt::format(
      "SELECT _unid, {0}, {1} FROM {2} WHERE _unid > {3} AND ({0} IS NOT NULL OR {1} IS NOT NULL) ORDER BY "
      "_unid",
      database.quote(from.name), columns.size() > 1 ? database.quote(columns.back().name) : "NULL",
      database.quote_table(table), database.literal(after));
  std::vector<Rendered> page;
  std::size_t bytes = 0;
  std::array<std::string, 2> scratch;
  database.query(
      database.first_rows(select, rows), {Storage::kKey, columns.front().storage, columns.back().storage},
      [&](Row row) {
        if (bytes > kPageBytes) return;
        const Value value = render(stored_value(row, from, scratch[0]), scratch[1]);
        page.push_back({.unid = std::string(row[0].text), .value = value, .text = std::string(value.text)});
        bytes += value.text.size();
      });
  return page;
}

Table stage_values(Database& database, const std::string& table, const ItemColumn& from, Column to,
                   const Render& render, const char* name = kStage) {
  to.name = "widened";
  Table stage{.name = name,
              .columns = {{.name = "_unid", .storage = Storage::kKey},
                          {.name = std::string(kVersionColumn), .storage = Storage::kInteger},
                          std::move(to)}};
  database.create_table(stage);
  std::string after;
  for (std::size_t rows = kPageRows;;) {
    const std::vector<Rendered> page = read_page(database, table, from, render, after, rows);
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

void widen_values(Database& database, const std::string& table, const ItemColumn& from,
                  const ItemColumn& to) {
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

  const Table values = stage_values(database, table, from, to.definition(),
                                    [&](const TypedValue& stored, std::string& scratch) {
                                      return widen(stored.value, stored.type, to.type, scratch);
                                    });
  if (!from.date_name.empty()) database.drop_column(table, from.date_name);
  if (retyped) {
    database.retype_column(table, {.name = to.name, .storage = to.type.storage()}, from.type.storage(),
                           values);
  } else {
    database.fill_column(table, to.name, values);
  }
  database.execute("DROP TABLE " + database.quote_table(kStage));
}

// A column that is no longer pinned takes its values as the pin of its new type would.
PinnedType pin_of(const ItemColumn& column) {
  return column.pin ? *column.pin : PinnedType::parse(column.type.list ? "list" : column.type.name());
}

bool keeps_values(const ItemColumn& from, const ItemColumn& to) {
  const bool same_type = from.pin ? pin_of(from) == pin_of(to) : from.type == loose_type(pin_of(to));
  return same_type && from.definition().storage == to.definition().storage && from.other_name.empty() &&
         to.other_name.empty();
}

void repin_values(Database& database, const std::string& table, const ItemColumn& from,
                  const ItemColumn& to) {
  const PinnedType pin = pin_of(to);
  const auto rendering = [&](Value Fitted::* side) {
    return [&, side](const TypedValue& stored, std::string& scratch) {
      return fit(stored.value, stored.type, pin, database.limits(), scratch).*side;
    };
  };
  const Table values = stage_values(database, table, from, to.definition(), rendering(&Fitted::value));
  if (!to.other_name.empty()) {
    const Table others = stage_values(database, table, from, {}, rendering(&Fitted::other), kOtherStage);
    if (from.other_name.empty()) database.add_column(table, {.name = to.other_name});
    database.fill_column(table, to.other_name, others);
    database.execute("DROP TABLE " + database.quote_table(kOtherStage));
    database.query(
        fmt::format("SELECT count({}) FROM {}", database.quote(to.other_name), database.quote_table(table)),
        {Storage::kInteger}, [&](Row row) {
          if (row[0].integer == 0) return;
          log::warn("values of {}.{} that do not fit {}, and are kept in {}: {}", table, to.name, pin.name(),
                    to.other_name, row[0].integer);
        });
  }
  database.retype_column(table, to.definition(), from.definition().storage, values);
  // A dialect may leave alone the rows where the column was NULL.
  if (!from.other_name.empty()) database.fill_column(table, to.name, values);
  if (!from.other_name.empty() && to.other_name.empty()) database.drop_column(table, from.other_name);
  if (!from.date_name.empty()) database.drop_column(table, from.date_name);
  database.execute("DROP TABLE " + database.quote_table(kStage));
}

}  // namespace

bool has_rows(Database& database, const std::string& table, const std::string& condition) {
  bool found = false;
  database.query(database.first_rows(fmt::format("SELECT _unid FROM {} WHERE {} ORDER BY _unid",
                                                 database.quote_table(table), condition),
                                     1),
                 {Storage::kKey}, [&found](Row) { found = true; });
  return found;
}

// An integer or a decimal can have more digits than a number.
Type unpinned_type(Database& database, const std::string& table, const ItemColumn& column) {
  const Type loose = loose_type(pin_of(column));
  if (loose.element == Element::kText) return loose;
  const PinnedType pin = pin_of({.type = loose});
  const Render misfit = [&](const TypedValue& stored, std::string& scratch) {
    return fit(stored.value, stored.type, pin, database.limits(), scratch).other;
  };
  for (std::string after;;) {
    const std::vector<Rendered> page = read_page(database, table, column, misfit, after, kPageRows);
    if (page.empty()) return loose;
    if (std::ranges::any_of(page, [](const Rendered& row) { return !row.value.null(); })) return {};
    after = page.back().unid;
  }
}

void rewrite_column(Database& database, const std::string& table, const ItemColumn& from,
                    const ItemColumn& to) {
  const bool pinned = from.pin || to.pin;
  if (pinned && keeps_values(from, to)) return;
  if (database.recording()) {
    throw Error(
        "column {}.{} must be {} from {} to {}, which no script can do, since notestream rewrites its "
        "values: run `apply` or `sync` once without --no-ddl, as a user who may change the table",
        table, from.name, pinned ? "changed" : "widened", from.type_name(), to.type_name());
  }
  try {
    (pinned ? repin_values : widen_values)(database, table, from, to);
  } catch (const TransientError&) {
    throw;
  } catch (const Error& error) {
    throw Error(
        "cannot {} column {}.{} from {} to {}: {}; if a view, index or constraint uses the column, drop "
        "it, "
        "run again and then recreate it, or else use a new target; the events wait in the log",
        pinned ? "change" : "widen", table, from.name, from.type_name(), to.type_name(), error.what());
  }
}

}  // namespace notestream::sinks
