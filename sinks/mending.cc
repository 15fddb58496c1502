#include "sinks/mending.h"

#include <algorithm>
#include <unordered_set>

#include "base/log.h"
#include "sinks/catalog.h"
#include "sinks/documents_view.h"
#include "sinks/progress.h"

namespace notestream::sinks {
namespace {

// A table as the catalogue records it, and what of it is gone.
struct Dropped {
  Table table;
  const Layout* layout = nullptr;  // Null for a table that every target has.
  bool whole = false;
  std::vector<Column> columns;

  std::string text() const {
    if (whole) return "table " + table.name;
    return fmt::format("column {}.{}", table.name, columns.front().name);
  }
};

// A target's tables, with the catalogue loaded if it has one. With Access::kWrite, in a transaction.
struct Target {
  std::unique_ptr<Database> database;
  Catalog catalog;
  TableReader reader;
  bool exists = false;

  Target(const SinkOptions& options, Access access)
      : database(open_database(options.url, options.source, access)),
        catalog(*database, options.change_tables),
        reader(*database) {
    if (access == Access::kWrite) database->begin();
    exists = has_progress(*database);
    if (!exists) return;
    // It refuses the tables of another source or of a newer format.
    read_progress(*database, options.source);
    catalog.load();
  }
};

std::vector<Dropped> find_dropped(Target& target) {
  std::vector<Dropped> found;
  if (!target.exists) return found;
  const auto examine = [&](const Table& table, const Layout* layout) {
    Dropped dropped{.table = table, .layout = layout, .whole = !target.reader.exists(table.name)};
    for (const Column& column : table.columns) {
      if (!target.reader.exists(table.name, column.name)) dropped.columns.push_back(column);
    }
    if (!dropped.columns.empty()) found.push_back(std::move(dropped));
  };
  for (const Table& table :
       {deletions_table(), moves_table(), attachments_table(), unavailable_items_table()}) {
    examine(table, nullptr);
  }
  for (const Layout& layout : target.catalog.layouts()) {
    for (std::size_t part = 0; part < layout.tables.size(); ++part) {
      Table table{.name = layout.tables[part], .columns = layout.leading_columns()};
      for (const ItemColumn& column : layout.columns) {
        if (column.part == part) std::ranges::move(column.definitions(), std::back_inserter(table.columns));
      }
      examine(table, &layout);
    }
  }
  return found;
}

void restore(Database& database, const Dropped& dropped) {
  const std::string& table = dropped.table.name;
  if (dropped.whole) {
    database.create_table(dropped.table);
  } else {
    for (const Column& column : dropped.columns) database.add_column(table, column);
  }
  if (dropped.layout == nullptr) return;
  for (const ItemColumn& column : dropped.layout->columns) {
    if (!column.index_name.empty() && dropped.layout->tables[column.part] == table &&
        std::ranges::count(dropped.columns, column.name, &Column::name) > 0) {
      database.create_index(table, column.index_name, column.definition());
    }
  }
}

}  // namespace

std::string describe_dropped(const SinkOptions& options) {
  Target target(options, Access::kLook);
  const std::vector<Dropped> dropped = find_dropped(target);
  if (dropped.empty()) return {};
  return fmt::format(
      "{} has lost {}{}: run `notestream verify SOURCE --repair` with the options of sync",
      describe_target(options.url), dropped.front().text(),
      dropped.size() > 1 || (!dropped[0].whole && dropped[0].columns.size() > 1) ? " and more" : "");
}

void restore_dropped(const SinkOptions& options) {
  // Connecting to write would create a target that does not exist.
  if (describe_dropped(options).empty()) return;
  Target target(options, Access::kWrite);
  Database& database = *target.database;
  const std::vector<Dropped> all = find_dropped(target);
  for (const Dropped& dropped : all) {
    target.catalog.require_right(dropped.text() + " was dropped");
    log::info("restoring {}", dropped.text());
    restore(database, dropped);
  }
  // In PostgreSQL and SQLite a table or column goes only together with the view.
  database.replace_view(kDocumentsView, documents_query(database, target.catalog.layouts()));
  // No event would replace a row without a version. This follows the changes of shape, which in MySQL commit.
  for (const Dropped& dropped : all) {
    if (std::ranges::count(dropped.columns, kVersionColumn, &Column::name) == 0) continue;
    database.execute(fmt::format("UPDATE {} SET _version = 0", database.quote_table(dropped.table.name)));
  }
  raise_catalog_version(database);
  database.commit();
}

// It does not go by --on-delete, so that a forgotten option cannot cost a kept document its attachments.
void keep_ownerless(TableReader& reader, const Layouts& layouts, std::vector<Unid>& unids) {
  std::unordered_set<Unid> removed;
  reader.read(deletions_table(), std::span<const Unid>(unids), std::identity(),
              [&removed](const Unid& unid, Row) { removed.insert(unid); });
  for (const Layout& layout : layouts) {
    if (unids.empty()) return;
    std::unordered_set<Unid> owned;
    reader.read({.name = layout.tables.front(), .columns = layout.leading_columns()},
                std::span<const Unid>(unids), std::identity(), [&](const Unid& unid, Row row) {
                  if (row[kDeletedAt].null() || removed.contains(unid)) owned.insert(unid);
                });
    std::erase_if(unids, [&owned](const Unid& unid) { return owned.contains(unid); });
  }
}

void remove_stray_attachments(const SinkOptions& options, std::vector<Unid> unids) {
  if (unids.empty()) return;
  Target target(options, Access::kWrite);
  Database& database = *target.database;
  keep_ownerless(target.reader, target.catalog.layouts(), unids);
  for_each_key_list(std::span(unids), std::identity(), [&database](const std::string& keys) {
    database.execute(fmt::format("DELETE FROM {} WHERE _unid IN ({})",
                                 database.quote_table(attachments_table().name), keys));
  });
  database.commit();
}

}  // namespace notestream::sinks
