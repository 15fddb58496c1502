#pragma once

#include <fmt/core.h>

#include <map>
#include <set>

#include "proto/text.h"
#include "proto/unid.h"
#include "sinks/database.h"
#include "sinks/key_lists.h"
#include "sinks/system_columns.h"

namespace notestream::sinks {

// The tables as they really are, which a user may have dropped or stripped of columns.
class TableReader {
 public:
  explicit TableReader(Database& database) : database_(database) {}

  Database& database() const { return database_; }
  void forget() { columns_.clear(); }
  bool exists(const std::string& table) { return !columns_of(table).empty(); }
  bool exists(const std::string& table, const std::string& column) {
    return columns_of(table).contains(fold_name(column));
  }

  // The rows with the keys of `elements`. A column that does not exist reads as NULL.
  template <typename Element, typename UnidOf>
  void read(const Table& table, std::span<const Element> elements, const UnidOf& unid_of,
            const std::function<void(const Unid&, Row)>& visit) {
    const std::set<std::string>& existing = columns_of(table.name);
    if (!existing.contains(table.columns.front().name)) return;
    std::string select;
    std::vector<Storage> types;
    for (const Column& column : table.columns) {
      select += select.empty() ? "SELECT " : ",";
      select += existing.contains(fold_name(column.name)) ? database_.quote(column.name) : "NULL";
      types.push_back(column.storage);
    }
    select += " FROM " + database_.quote_table(table.name);
    for_each_key_list(elements, unid_of, [&](const std::string& keys) {
      database_.query(fmt::format("{} WHERE _unid IN ({})", select, keys), types, [&visit](Row row) {
        if (const auto unid = Unid::parse(row[kUnid].text)) visit(*unid, row);
      });
    });
  }

 private:
  const std::set<std::string>& columns_of(const std::string& table) {
    const auto [entry, is_new] = columns_.try_emplace(table);
    if (is_new && database_.name_taken(table)) {
      for (const std::string& name : database_.column_names(table)) entry->second.insert(fold_name(name));
    }
    return entry->second;
  }

  Database& database_;
  std::map<std::string, std::set<std::string>> columns_;  // Folded, by table.
};

}  // namespace notestream::sinks
