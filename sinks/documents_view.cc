#include "sinks/documents_view.h"

#include <fmt/format.h>

#include <algorithm>

#include "sinks/rules.h"
#include "sinks/system_columns.h"

namespace notestream::sinks {
namespace {

// SQLite refuses more than 500 in one union, and servers parse a long one recursively.
constexpr std::size_t kSelectsInUnion = 100;

std::string union_of(std::vector<std::string> selects) {
  while (selects.size() > kSelectsInUnion) {
    std::vector<std::string> nested;
    for (std::size_t first = 0; first < selects.size(); first += kSelectsInUnion) {
      const auto some = std::span(selects).subspan(first, std::min(kSelectsInUnion, selects.size() - first));
      nested.push_back(fmt::format("SELECT * FROM ({}) u", fmt::join(some, " UNION ALL ")));
    }
    selects = std::move(nested);
  }
  return fmt::format("{}", fmt::join(selects, " UNION ALL "));
}

}  // namespace

std::string documents_query(Database& database, const Layouts& layouts) {
  std::vector<std::string> selects;
  for (const Layout& layout : layouts) {
    const std::string& table = layout.tables.front();
    // A user may have dropped it. In a script it may be still to come.
    if (!database.recording() && !database.name_taken(table)) continue;
    selects.push_back(fmt::format(
        "SELECT _unid, {} AS form, '{}' AS kind, {} AS table_name, _parent_unid, _created, _modified, "
        "_deleted_at, _version FROM {}",
        layout.merged ? kFormColumn : database.literal(layout.forms.front()), kind_name(layout.kind),
        database.literal(table), database.quote_table(table)));
  }
  if (selects.empty()) {
    selects.push_back(
        fmt::format("SELECT _unid, '' AS form, '' AS kind, '' AS table_name, '' AS _parent_unid, _deleted_at "
                    "AS _created, "
                    "_deleted_at AS _modified, _deleted_at, _version FROM {} WHERE 1 = 0",
                    database.quote_table(deletions_table().name)));
  }
  return fmt::format(
      "SELECT _unid, form, kind, table_name, _parent_unid, _created, _modified, _deleted_at FROM ({}) d "
      "WHERE NOT EXISTS (SELECT 1 FROM {} m WHERE m._unid = d._unid AND m.table_name <> d.table_name AND "
      "m._version >= d._version)",
      union_of(std::move(selects)), database.quote_table(moves_table().name));
}

}  // namespace notestream::sinks
