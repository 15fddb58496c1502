#include "sinks/left_out.h"

#include <fmt/format.h>

#include "base/log.h"
#include "sinks/system_columns.h"
#include "sinks/widening.h"

namespace notestream::sinks {
namespace {

void copy_rows(Database& database, const std::string& table, const Table& copy,
               const std::string& condition) {
  database.create_table(copy);
  database.execute(fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM {2} WHERE {3}",
                               database.quote_table(copy.name), database.column_list(copy.columns),
                               database.quote_table(table), condition));
}

void report(const std::string& what, const std::string& aside) {
  log::warn("the mapping leaves out {}, now kept in {}: nothing updates that table, and you may drop it",
            what, aside);
}

void drop_index(Database& database, const std::string& table, const ItemColumn& column) {
  if (!column.index_name.empty()) database.drop_index(table, column.index_name);
}

std::vector<std::string> set_parts_aside(Database& database, const std::string& table,
                                         const std::string& aside, const NameAside& name_aside) {
  const auto of_table = [&](const Table& parts, const std::string& name) {
    return fmt::format("EXISTS (SELECT 1 FROM {0} d WHERE d._unid = {1}._unid AND d._version = {1}._version)",
                       database.quote_table(name), database.quote_table(parts.name));
  };
  // A script has not renamed the table yet.
  if (const Table files = attachments_table();
      has_rows(database, files.name, of_table(files, database.recording() ? table : aside))) {
    const Table copy{.name = name_aside(table + "__attachments"), .columns = files.columns};
    copy_rows(database, files.name, copy, of_table(files, aside));
    report("the attachments of " + table, copy.name);
  }
  const auto removal = [&](const Table& parts) {
    return fmt::format("DELETE FROM {} WHERE {}", database.quote_table(parts.name), of_table(parts, aside));
  };
  return {removal(attachments_table()), removal(unavailable_items_table())};
}

}  // namespace

std::vector<std::string> set_tables_aside(Database& database, const Layout& layout,
                                          const NameAside& name_aside) {
  const std::string& first = layout.tables.front();
  for (const Table& records : {deletions_table(), moves_table()}) {
    database.execute(fmt::format("DELETE FROM {} WHERE table_name = {}", database.quote_table(records.name),
                                 database.literal(first)));
  }
  std::vector<std::string> removals;
  for (std::size_t part = 0; part < layout.tables.size(); ++part) {
    const std::string& table = layout.tables[part];
    if (!database.name_taken(table)) continue;  // A user has dropped it.
    if (!has_rows(database, table)) {
      database.execute("DROP TABLE " + database.quote_table(table));
      continue;
    }
    for (const ItemColumn& column : layout.columns) {
      if (column.part == part) drop_index(database, table, column);
    }
    const std::string aside = name_aside(table);
    database.rename_table(table, aside);
    report("the rows of " + table, aside);
    if (part == 0) removals = set_parts_aside(database, table, aside, name_aside);
  }
  return removals;
}

void set_columns_aside(Database& database, const std::string& table, std::span<const ItemColumn> columns,
                       const NameAside& name_aside) {
  Table copy{.columns = {{.name = "_unid", .storage = Storage::kKey}}};
  std::vector<std::string> filled;
  for (const ItemColumn& column : columns) {
    for (const Column& definition : column.definitions()) {
      if (!has_rows(database, table, database.quote(definition.name) + " IS NOT NULL")) continue;
      copy.columns.push_back(definition);
      filled.push_back(definition.name);
    }
  }
  if (!filled.empty()) {
    copy.name = name_aside(table);
    copy_rows(database, table, copy, "1 = 1");
    report(fmt::format("the values of {} in {}", fmt::join(filled, ", "), table), copy.name);
  }
  for (const ItemColumn& column : columns) {
    drop_index(database, table, column);
    for (const Column& definition : column.definitions()) database.drop_column(table, definition.name);
  }
}

}  // namespace notestream::sinks
