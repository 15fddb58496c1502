#include "sinks/catalog.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "proto/text.h"
#include "sinks/documents_view.h"
#include "sinks/system_columns.h"
#include "sinks/widening.h"

namespace notestream::sinks {
namespace {

constexpr const char* kTables = "_notestream_tables";
constexpr const char* kColumns = "_notestream_columns";
constexpr const char* kDateEnding = "__date";

WantedName column_name(std::string_view item, std::string ending = "") {
  return {.stem = plain_name(item), .ending = std::move(ending), .origin = item};
}

void enter_column(Layout& layout, ItemColumn column) {
  layout.by_key.emplace(column_key(column.item, column.is_mime), layout.columns.size());
  layout.columns.push_back(std::move(column));
}

const ItemColumn& plain_column(const Layout& layout, std::string_view item) {
  return layout.columns[layout.by_key.at(column_key(item, false))];
}

std::string optional_literal(const Database& database, const std::string& text) {
  return text.empty() ? "NULL" : database.literal(text);
}

[[noreturn]] void throw_damaged(std::string_view table) {
  throw Error("the records of table {} in {} and {} are damaged: restore them, or use a new target", table,
              kTables, kColumns);
}

}  // namespace

// No name holds a NUL.
std::string column_key(std::string_view item, bool is_mime) {
  return fold_name(item).append(is_mime ? 1 : 0, '\0');
}

void Catalog::require_right(const std::string& lack) const {
  if (change_tables_) return;
  throw Error(
      "{}, and --no-ddl forbids the change: have an administrator run what `notestream analyze SOURCE --ddl "
      "URL` prints; the events wait in the log",
      lack);
}

void Catalog::create() {
  database_.create_table({.name = kTables,
                          .columns = {{.name = "form"},
                                      {.name = "kind"},
                                      {.name = "part", .storage = Storage::kInteger},
                                      {.name = "table_name"}}});
  database_.create_table({.name = kColumns,
                          .columns = {{.name = "form"},
                                      {.name = "item"},
                                      {.name = "table_name"},
                                      {.name = "column_name"},
                                      {.name = "type"},
                                      {.name = "date_column_name"},
                                      {.name = "mime_table_name"},
                                      {.name = "mime_column_name"}}});
  for (const Table& table :
       {deletions_table(), moves_table(), attachments_table(), unavailable_items_table()}) {
    database_.create_table(table);
  }
  database_.execute(fmt::format("CREATE VIEW {} AS {}", database_.quote_table(kDocumentsView),
                                documents_query(database_, {})));
}

void Catalog::update_view() {
  if (std::exchange(view_outdated_, false)) {
    database_.replace_view(kDocumentsView, documents_query(database_, layouts_));
  }
}

const Layout& Catalog::layout(const Place& place) const {
  return layouts_.at({place.kind(), fold_name(place.form())});
}

void Catalog::load() {
  layouts_.clear();
  std::map<std::string, std::pair<Layout*, std::size_t>, std::less<>> parts;
  const auto read_table = [&](Row row) {
    int number = Place::Kind_MIN;
    while (kind_name(static_cast<Place::Kind>(number)) != row[1].text) {
      if (++number > Place::Kind_MAX) throw_damaged(row[2].text);
    }
    const auto kind = static_cast<Place::Kind>(number);
    Layout& layout = layouts_[{kind, fold_name(row[0].text)}];
    layout.place.set_kind(kind);
    layout.place.set_form(std::string(row[0].text));
    parts.emplace(row[2].text, std::pair(&layout, layout.tables.size()));
    layout.tables.emplace_back(row[2].text);
  };
  database_.query(
      fmt::format("SELECT form, kind, table_name FROM {} ORDER BY part", database_.quote_table(kTables)),
      std::vector(3, Storage::kText), read_table);

  const auto read_column = [&](Row row) {
    const auto part = parts.find(row[0].text);
    const std::optional<Type> type = Type::parse(row[4].text);
    if (part == parts.end() || !type) throw_damaged(row[0].text);
    Layout& layout = *part->second.first;
    enter_column(layout, {.item = std::string(row[1].text),
                          .part = part->second.second,
                          .name = std::string(row[2].text),
                          .date_name = std::string(row[3].text),
                          .type = *type});
    if (row[6].null()) return;
    const auto mime_part = parts.find(row[5].text);
    if (mime_part == parts.end()) throw_damaged(row[0].text);
    enter_column(layout, {.item = std::string(row[1].text),
                          .part = mime_part->second.second,
                          .name = std::string(row[6].text),
                          .is_mime = true});
  };
  database_.query(
      fmt::format("SELECT table_name, item, column_name, date_column_name, type, mime_table_name, "
                  "mime_column_name FROM {}",
                  database_.quote_table(kColumns)),
      std::vector(7, Storage::kText), read_column);
}

const Layout& Catalog::provide(const Place& place, const std::vector<Need>& needs) {
  Layout& layout = layouts_[{place.kind(), fold_name(place.form())}];
  if (layout.tables.empty()) layout.place = place;
  std::vector<Need> missing;
  for (const Need& need : needs) {
    const auto found = layout.by_key.find(column_key(need.item, need.is_mime));
    if (found == layout.by_key.end()) {
      missing.push_back(need);
      continue;
    }
    ItemColumn& column = layout.columns[found->second];
    if (const Type wider = join(column.type, need.type); wider != column.type)
      widen_item(layout, column, wider);
  }
  if (layout.tables.empty() || !missing.empty()) add_items(layout, missing);
  return layout;
}

bool Catalog::holds(const Place& place, const std::vector<Need>& needs) const {
  const auto entry = layouts_.find({place.kind(), fold_name(place.form())});
  if (entry == layouts_.end()) return false;
  const Layout& layout = entry->second;
  return std::ranges::all_of(needs, [&layout](const Need& need) {
    const auto found = layout.by_key.find(column_key(need.item, need.is_mime));
    if (found == layout.by_key.end()) return false;
    const Type type = layout.columns[found->second].type;
    return join(type, need.type) == type;
  });
}

void Catalog::add_items(Layout& layout, std::span<const Need> needs) {
  changed_ = true;
  const std::size_t capacity = database_.limits().items_per_table;
  const auto take = [&needs](std::size_t room) {
    // A new item and its MIME go to the same table.
    if (room > 0 && room < needs.size() && needs[room].is_mime && needs[room].item == needs[room - 1].item)
      --room;
    const auto taken = needs.first(std::min(room, needs.size()));
    needs = needs.subspan(taken.size());
    return taken;
  };
  if (!layout.tables.empty()) {
    const std::string& table = layout.tables.back();
    const auto used = static_cast<std::size_t>(
        std::ranges::count(layout.columns, layout.tables.size() - 1, &ItemColumn::part));
    for (const Column& column :
         enter_items(layout, take(capacity - std::min(used, capacity)), names_in(table))) {
      require_right(
          fmt::format("table {} lacks the column {} {}", table, column.name, database_.column_type(column)));
      database_.add_column(table, column);
    }
  }
  while (layout.tables.empty() || !needs.empty()) add_table(layout, take(capacity));
}

void Catalog::add_table(Layout& layout, std::span<const Need> needs) {
  Table table{.name = table_name(layout.place, layout.tables.size()),
              .columns = system_columns(layout.place.kind())};
  require_right(fmt::format("table {} is lacking", table.name));
  const std::string system_list = database_.column_list(table.columns);
  layout.tables.push_back(table.name);
  std::ranges::move(enter_items(layout, needs, {}), std::back_inserter(table.columns));
  database_.create_table(table);
  database_.execute(fmt::format("INSERT INTO {} (form, kind, part, table_name) VALUES ({}, '{}', {}, {})",
                                database_.quote_table(kTables), database_.literal(layout.place.form()),
                                kind_name(layout.place.kind()), layout.tables.size(),
                                database_.literal(table.name)));
  if (layout.tables.size() > 1) {
    database_.execute(fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM {2}",
                                  database_.quote_table(table.name), system_list,
                                  database_.quote_table(layout.tables.front())));
  }
  view_outdated_ = view_outdated_ || layout.tables.size() == 1;
  log::debug("created table {}", table.name);
}

// Names and records the items as part of the layout's last table, and returns the columns to create there.
std::vector<Column> Catalog::enter_items(Layout& layout, std::span<const Need> needs, Names taken) {
  const Names existing = taken;
  // An item keeps a name of its own across all parts, so that they can be joined.
  for (const ItemColumn& column : layout.columns) taken.insert(column.name);
  taken.insert(database_.limits().reserved_columns.begin(), database_.limits().reserved_columns.end());
  std::vector<Column> created;
  std::string records;
  const std::size_t first_new = layout.columns.size();
  for (const Need& need : needs) {
    WantedName wanted = column_name(need.item, need.is_mime ? "__mime" : "");
    if (need.is_mime) wanted.stem = plain_column(layout, need.item).name;
    const std::optional<ItemColumn> adopted = adopt(layout, need, existing);
    ItemColumn column = adopted ? *adopted
                                : ItemColumn{.item = std::string(need.item),
                                             .part = layout.tables.size() - 1,
                                             .name = claim_name(wanted, taken),
                                             .type = need.type,
                                             .is_mime = need.is_mime};
    if (!adopted) created.push_back({.name = column.name, .storage = need.type.storage()});
    if (column.type.has_date_column()) {
      column.date_name = claim_name(column_name(need.item, kDateEnding), taken);
      created.push_back({.name = column.date_name, .storage = Storage::kDate});
    }
    if (!need.is_mime) {
      records += fmt::format("{}({}, {}, {}, {}, '{}', {})", records.empty() ? "" : ",",
                             database_.literal(layout.place.form()), database_.literal(column.item),
                             database_.literal(layout.tables.back()), database_.literal(column.name),
                             column.type.name(), optional_literal(database_, column.date_name));
    }
    enter_column(layout, std::move(column));
  }
  if (!records.empty()) {
    database_.execute(
        fmt::format("INSERT INTO {} (form, item, table_name, column_name, type, date_column_name) VALUES {}",
                    database_.quote_table(kColumns), records));
  }
  for (const ItemColumn& column : std::span(layout.columns).subspan(first_new)) {
    if (column.is_mime) record_mime(layout, column);
  }
  return created;
}

// A column that a user has prepared for the item. One with values is the user's own, and they would be lost.
std::optional<ItemColumn> Catalog::adopt(const Layout& layout, const Need& need, const Names& existing) {
  const std::string name = plain_name(need.item);
  if (need.is_mime || !existing.contains(name) ||
      std::ranges::count(layout.columns, name, &ItemColumn::name) > 0) {
    return std::nullopt;
  }
  const std::string& table = layout.tables.back();
  const std::string declared = database_.plain_column_type(table, name);
  for (const Type type :
       {need.type, join(need.type, {.element = Element::kText}),
        join(need.type, {.element = Element::kInstant}), Type{.element = need.type.element, .list = true}}) {
    if (database_.type_name(type.storage()) != declared) continue;
    std::int64_t values = 0;
    database_.query(
        fmt::format("SELECT count({}) FROM {}", database_.quote(name), database_.quote_table(table)),
        {Storage::kInteger}, [&values](Row row) { values = row[0].integer; });
    if (values > 0) break;
    log::info("using the existing column {}.{} for item {}", table, name, need.item);
    return ItemColumn{
        .item = std::string(need.item), .part = layout.tables.size() - 1, .name = name, .type = type};
  }
  return std::nullopt;
}

void Catalog::record_mime(const Layout& layout, const ItemColumn& mime) {
  const ItemColumn& plain = plain_column(layout, mime.item);
  database_.execute(fmt::format(
      "UPDATE {} SET mime_table_name = {}, mime_column_name = {} WHERE table_name = {} AND column_name = {}",
      database_.quote_table(kColumns), database_.literal(layout.tables[mime.part]),
      database_.literal(mime.name), database_.literal(layout.tables[plain.part]),
      database_.literal(plain.name)));
}

void Catalog::widen_item(const Layout& layout, ItemColumn& column, Type to) {
  changed_ = true;
  const std::string& table = layout.tables[column.part];
  ItemColumn wider = column;
  wider.type = to;
  wider.date_name.clear();
  if (to.has_date_column()) {
    Names taken = names_in(table);
    wider.date_name = claim_name(column_name(column.item, kDateEnding), taken);
  }
  require_right(fmt::format("column {}.{} must be widened from {} to {}", table, column.name,
                            column.type.name(), to.name()));
  log::info("widening {}.{} from {} to {}", table, column.name, column.type.name(), to.name());
  widen_column(database_, table, column, wider);
  column = std::move(wider);
  database_.execute(fmt::format(
      "UPDATE {} SET type = '{}', date_column_name = {} WHERE table_name = {} AND column_name = {}",
      database_.quote_table(kColumns), to.name(), optional_literal(database_, column.date_name),
      database_.literal(table), database_.literal(column.name)));
}

// From the database, since a user may have added columns.
Catalog::Names Catalog::names_in(const std::string& table) {
  const std::vector<std::string> names = database_.column_names(table);
  return {names.begin(), names.end()};
}

std::string Catalog::claim_name(const WantedName& wanted, Names& taken) const {
  return *taken
              .insert(free_name(wanted, database_.limits().name_bytes,
                                [&taken](const std::string& name) { return taken.contains(name); }))
              .first;
}

std::string Catalog::table_name(const Place& place, std::size_t part) {
  WantedName wanted{.stem = place.form().empty() ? "_no_form" : plain_name(place.form()),
                    .origin = place.form()};
  if (place.kind() != Place::DOCUMENT) wanted.ending = "__" + kind_name(place.kind());
  if (part > 0) wanted.ending += fmt::format("__{}", part + 1);
  const std::string_view reserved = database_.limits().reserved_table_prefix;
  if (!reserved.empty() && (wanted.stem + '_').starts_with(reserved)) wanted.stem.insert(0, "form_");
  // A table that a user dropped keeps its name, or two places would come to share it.
  const auto recorded = [this](const std::string& name) {
    return std::ranges::any_of(
        layouts_, [&name](const auto& entry) { return std::ranges::count(entry.second.tables, name) > 0; });
  };
  return free_name(wanted, database_.limits().name_bytes,
                   [&](const std::string& name) { return recorded(name) || database_.name_taken(name); });
}

}  // namespace notestream::sinks
