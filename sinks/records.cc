#include "sinks/records.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "sinks/rules.h"

namespace notestream::sinks {
namespace {

// SQL Server takes 1,000.
constexpr std::size_t kRowsAtOnce = 500;

Table tables_record() {
  return {.name = "_notestream_tables",
          .columns = {{.name = "form"},
                      {.name = "kind"},
                      {.name = "part", .storage = Storage::kInteger},
                      {.name = "table_name"}}};
}

Table columns_record() {
  return {.name = "_notestream_columns",
          .columns = {{.name = "form"},
                      {.name = "item"},
                      {.name = "table_name"},
                      {.name = "column_name"},
                      {.name = "type"},
                      {.name = "date_column_name"},
                      {.name = "mime_table_name"},
                      {.name = "mime_column_name"},
                      {.name = "pinned", .storage = Storage::kInteger},
                      {.name = "other_column_name"},
                      {.name = "index_name"}}};
}

// A form's own rule has no item, and the row that stands for all_text has no kind.
Table mapping_record() {
  return {.name = "_notestream_mapping",
          .columns = {{.name = "form"},
                      {.name = "kind"},
                      {.name = "item"},
                      {.name = "kept", .storage = Storage::kInteger},
                      {.name = "name"},
                      {.name = "type"},
                      {.name = "indexed", .storage = Storage::kInteger},
                      {.name = "declared_type"}}};
}

void read_rows(Database& database, const Table& table, std::string_view order,
               const std::function<void(Row)>& visit) {
  std::vector<Storage> types;
  types.reserve(table.columns.size());
  for (const Column& column : table.columns) types.push_back(column.storage);
  database.query(fmt::format("SELECT {} FROM {}{}", database.column_list(table.columns),
                             database.quote_table(table.name), order),
                 types, visit);
}

void insert_rows(Database& database, const Table& table, std::span<const std::string> rows) {
  for (std::size_t first = 0; first < rows.size(); first += kRowsAtOnce) {
    database.execute(
        fmt::format("INSERT INTO {} ({}) VALUES ({})", database.quote_table(table.name),
                    database.column_list(table.columns),
                    fmt::join(rows.subspan(first, std::min(kRowsAtOnce, rows.size() - first)), "),(")));
  }
}

std::string optional_literal(const Database& database, const std::string& text) {
  return text.empty() ? "NULL" : database.literal(text);
}

[[noreturn]] void throw_damaged(std::string_view subject) {
  throw Error(
      "the records of {} in _notestream_tables, _notestream_columns and _notestream_mapping are damaged: "
      "restore them, or use a new target",
      subject);
}

Place::Kind parse_kind(std::string_view name, std::string_view subject) {
  for (int kind = Place::Kind_MIN; kind <= Place::Kind_MAX; ++kind) {
    if (kind_name(static_cast<Place::Kind>(kind)) == name) return static_cast<Place::Kind>(kind);
  }
  throw_damaged(subject);
}

std::optional<PinnedType> parse_pin(const Value& name) {
  return name.null() ? std::nullopt : std::optional(PinnedType::parse(name.text));
}

std::vector<std::string> mapping_rows(const Database& database, const Mapping& mapping) {
  const auto type = [](const std::optional<PinnedType>& pin) {
    return pin ? "'" + pin->name() + "'" : "NULL";
  };
  std::vector<std::string> rows;
  if (mapping.all_text) rows.emplace_back("NULL, NULL, NULL, 1, NULL, 'text', 0, NULL");
  for (const Mapping::FormRule& form : mapping.forms) {
    const std::string place =
        fmt::format("{}, '{}'", database.literal(form.place.form()), kind_name(form.place.kind()));
    rows.push_back(fmt::format("{}, NULL, {:d}, {}, NULL, 0, NULL", place, form.keep,
                               optional_literal(database, form.table)));
    for (const Mapping::ItemRule& item : form.items) {
      rows.push_back(fmt::format("{}, {}, {:d}, {}, {}, {:d}, {}", place, database.literal(item.item),
                                 item.keep, optional_literal(database, item.column), type(item.type),
                                 item.index, type(item.declared)));
    }
  }
  std::ranges::sort(rows);
  return rows;
}

}  // namespace

void create_records(Database& database) {
  for (const Table& table : {tables_record(), columns_record(), mapping_record()})
    database.create_table(table);
}

Layouts read_layouts(Database& database) {
  Layouts layouts;
  std::map<PlaceKey, Layout*> owners;
  std::map<std::string, std::pair<Layout*, std::size_t>, std::less<>> parts;
  read_rows(database, tables_record(), " ORDER BY part", [&](Row row) {
    const std::string_view table = row[3].text;
    Place place;
    place.set_kind(parse_kind(row[1].text, table));
    place.set_form(std::string(row[0].text));
    const auto known = parts.find(table);
    Layout*& layout = owners[key_of(place)];
    if (layout == nullptr) {
      layout = known == parts.end() ? &layouts.emplace_back() : known->second.first;
      layout->kind = place.kind();
      layout->forms.push_back(place.form());
    }
    if (known != parts.end()) return;
    parts.emplace(table, std::pair(layout, layout->tables.size()));
    layout->tables.emplace_back(table);
  });

  std::map<std::pair<std::string, std::string>, std::size_t> positions;
  read_rows(database, columns_record(), "", [&](Row row) {
    const auto text = [&row](std::size_t index) { return std::string(row[index].text); };
    const auto part = parts.find(row[2].text);
    const bool pinned = row[8].integer != 0;
    const std::optional<Type> type = pinned ? Type{} : Type::parse(row[4].text);
    if (part == parts.end() || !type) throw_damaged(row[2].text);
    Layout& layout = *part->second.first;
    const ItemColumn::Source source{.form = text(0), .item = text(1)};
    if (layout.forms.size() > 1) {
      const auto [known, is_new] = positions.try_emplace({text(2), text(3)}, layout.columns.size());
      if (!is_new) {
        layout.share(layout.columns[known->second], source);
        return;
      }
    }
    layout.add({.sources = {source},
                .part = part->second.second,
                .name = text(3),
                .date_name = text(5),
                .type = *type,
                .pin = pinned ? parse_pin(row[4]) : std::nullopt,
                .other_name = text(9),
                .index_name = text(10)});
    if (row[7].null()) return;
    const auto mime_part = parts.find(row[6].text);
    if (mime_part == parts.end()) throw_damaged(row[2].text);
    layout.add({.sources = {source}, .part = mime_part->second.second, .name = text(7), .is_mime = true});
  });
  return layouts;
}

Mapping read_mapping(Database& database) {
  const std::string origin = "the target's recorded mapping";
  Mapping mapping;
  std::map<PlaceKey, Mapping::FormRule> forms;
  read_rows(database, mapping_record(), "", [&](Row row) {
    if (row[1].null()) {
      mapping.all_text = true;
      return;
    }
    Place place;
    place.set_kind(parse_kind(row[1].text, row[0].text));
    place.set_form(std::string(row[0].text));
    Mapping::FormRule& form =
        forms.try_emplace(key_of(place), Mapping::FormRule{.place = place, .origin = origin}).first->second;
    if (row[2].null()) {
      form.keep = row[3].integer != 0;
      form.table = row[4].text;
      return;
    }
    form.items.push_back({.item = std::string(row[2].text),
                          .keep = row[3].integer != 0,
                          .column = std::string(row[4].text),
                          .type = parse_pin(row[5]),
                          .index = row[6].integer != 0,
                          .declared = parse_pin(row[7]),
                          .origin = origin});
  });
  for (auto& [key, form] : forms) mapping.forms.push_back(std::move(form));
  return mapping;
}

void record_table(Database& database, const Layout& layout, const std::string& form, std::size_t part) {
  const std::string row = fmt::format("{}, '{}', {}, {}", database.literal(form), kind_name(layout.kind),
                                      part + 1, database.literal(layout.tables[part]));
  insert_rows(database, tables_record(), {&row, 1});
}

void record_columns(Database& database, const Layout& layout, std::span<const ItemColumn> columns) {
  std::vector<std::string> rows;
  for (const ItemColumn& column : columns) {
    if (column.is_mime) continue;
    const ItemColumn* const mime = layout.mime_of(column);
    const std::string mime_names =
        mime == nullptr ? "NULL, NULL"
                        : database.literal(layout.tables[mime->part]) + ", " + database.literal(mime->name);
    for (const auto& [form, item] : column.sources) {
      rows.push_back(fmt::format(
          "{}, {}, {}, {}, '{}', {}, {}, {:d}, {}, {}", database.literal(form), database.literal(item),
          database.literal(layout.tables[column.part]), database.literal(column.name), column.type_name(),
          optional_literal(database, column.date_name), mime_names, column.pin.has_value(),
          optional_literal(database, column.other_name), optional_literal(database, column.index_name)));
    }
  }
  insert_rows(database, columns_record(), rows);
}

void record_column_again(Database& database, const Layout& layout, const ItemColumn& column) {
  database.execute(fmt::format("DELETE FROM {} WHERE table_name = {} AND column_name = {}",
                               database.quote_table(columns_record().name),
                               database.literal(layout.tables[column.part]), database.literal(column.name)));
  record_columns(database, layout, {&column, 1});
}

void record_layouts_again(Database& database, const Layouts& layouts) {
  database.execute("DELETE FROM " + database.quote_table(tables_record().name));
  database.execute("DELETE FROM " + database.quote_table(columns_record().name));
  for (const Layout& layout : layouts) {
    for (const std::string& form : layout.forms) {
      for (std::size_t part = 0; part < layout.tables.size(); ++part)
        record_table(database, layout, form, part);
    }
    record_columns(database, layout, layout.columns);
  }
}

void record_mapping(Database& database, const Mapping& mapping) {
  database.execute("DELETE FROM " + database.quote_table(mapping_record().name));
  insert_rows(database, mapping_record(), mapping_rows(database, mapping));
}

bool same_rules(const Database& database, const Mapping& a, const Mapping& b) {
  return mapping_rows(database, a) == mapping_rows(database, b);
}

}  // namespace notestream::sinks
