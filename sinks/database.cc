#include "sinks/database.h"

#include <fmt/core.h>

#include <algorithm>

namespace notestream::sinks {
namespace {

std::string enclose(std::string_view text, char mark) {
  std::string out(1, mark);
  for (const char c : text) out.append(c == mark ? 2 : 1, c);
  return out += mark;
}

std::span<const Column> key_of(const Table& table) {
  const auto is_key = [](const Column& column) { return column.storage == Storage::kKey || column.in_key; };
  return {table.columns.begin(), std::ranges::find_if_not(table.columns, is_key)};
}

std::string comma_separated(std::span<const Column> columns,
                            const std::function<std::string(const Column&)>& spell) {
  std::string out;
  for (const Column& column : columns) out.append(out.empty() ? "" : ",").append(spell(column));
  return out;
}

}  // namespace

void Database::execute(const std::string& sql) {
  if (script_ != nullptr) {
    script_->push_back(in_script(sql));
  } else if (!offline_) {
    run(sql);
  }
}

void Database::query(const std::string& sql, const std::vector<Storage>& types,
                     const std::function<void(Row)>& visit) {
  if (!offline_) fetch(sql, types, visit);
}

void Database::rename_table(const std::string& table, const std::string& to) {
  execute(fmt::format("ALTER TABLE {} RENAME TO {}", quote_table(table), quote(to)));
}

void Database::rename_column(const std::string& table, const std::string& column, const std::string& to) {
  execute(fmt::format("ALTER TABLE {} RENAME COLUMN {} TO {}", quote_table(table), quote(column), quote(to)));
}

bool Database::create_index(const std::string& table, const std::string& index, const Column& column) {
  execute(fmt::format("CREATE INDEX {} ON {} ({})", quote(index), quote_table(table), quote(column.name)));
  return true;
}

void Database::drop_index(const std::string& /*table*/, const std::string& index) {
  execute("DROP INDEX " + quote_table(index));
}

std::string Database::column_type(const Column& column) const {
  if (column.storage == Storage::kDecimal) return fmt::format("decimal({},{})", column.size, column.scale);
  return column.size > 0 ? fmt::format("varchar({})", column.size) : std::string(type_name(column.storage));
}

void Database::create_table(const Table& table) {
  const auto key = key_of(table);
  execute(fmt::format("CREATE TABLE {} ({}{})", quote_table(table.name), column_definitions(table.columns),
                      key.empty() ? "" : fmt::format(",PRIMARY KEY ({})", column_list(key))));
}

void Database::replace_view(const std::string& view, const std::string& select) {
  execute(fmt::format("CREATE OR REPLACE VIEW {} AS {}", quote_table(view), select));
}

void Database::add_column(const std::string& table, const Column& column) {
  execute(fmt::format("ALTER TABLE {} ADD {}", quote_table(table), column_definitions({&column, 1})));
}

void Database::drop_column(const std::string& table, const std::string& column) {
  execute(fmt::format("ALTER TABLE {} DROP COLUMN {}", quote_table(table), quote(column)));
}

void Database::fill_column(const std::string& table, const std::string& column, const Table& values) {
  execute(fmt::format(
      "UPDATE {0} SET {1} = (SELECT s.{3} FROM {2} s WHERE s._unid = {0}._unid) "
      "WHERE _unid IN (SELECT _unid FROM {2})",
      quote_table(table), quote(column), quote_table(values.name), quote(values.columns.back().name)));
}

std::string Database::quote(std::string_view name) const { return enclose(name, '"'); }

std::string Database::literal(std::string_view text) const { return enclose(text, '\''); }

std::string Database::first_rows(const std::string& select, std::size_t count) const {
  return fmt::format("{} LIMIT {}", select, count);
}

std::string Database::column_list(std::span<const Column> columns) const {
  return comma_separated(columns, [this](const Column& column) { return quote(column.name); });
}

std::string Database::query_text(const std::string& sql) {
  std::string text;
  query(sql, {Storage::kText}, [&text](Row row) { text = row[0].text; });
  return text;
}

std::string Database::column_definitions(std::span<const Column> columns) const {
  return comma_separated(columns, [this](const Column& column) {
    return fmt::format("{} {}", quote(column.name), column_type(column));
  });
}

std::string Database::insert_on_conflict(const Table& table, std::string_view source) const {
  const auto key = key_of(table);
  const std::string assignments = comma_separated(
      std::span(table.columns).subspan(key.size()),
      [this](const Column& column) { return fmt::format("{0}=excluded.{0}", quote(column.name)); });
  const auto values_of = [&](std::string_view row) {
    return comma_separated(std::span(table.columns).subspan(key.size()), [&](const Column& column) {
      return fmt::format("{}.{}", row, quote(column.name));
    });
  };
  // A replay has the row's own version, and writes only what it repairs.
  return fmt::format(
      "INSERT INTO {0} AS t ({1}) {2} ON CONFLICT ({3}) DO UPDATE SET {4} WHERE excluded.{5} > t.{5} OR "
      "(excluded.{5} = t.{5} AND ({6}) IS DISTINCT FROM ({7}))",
      quote_table(table.name), column_list(table.columns), source, column_list(key), assignments,
      kVersionColumn, values_of("excluded"), values_of("t"));
}

}  // namespace notestream::sinks
