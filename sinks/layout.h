#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "proto/event.h"
#include "sinks/database.h"
#include "sinks/mapping.h"

namespace notestream::sinks {

// In the tables of merged forms, after the other system columns.
inline constexpr const char* kFormColumn = "_form";

struct ItemColumn {
  struct Source {
    std::string form;
    std::string item;
  };

  std::vector<Source> sources;  // One, or in a merged table at most one of each form.
  std::size_t part = 0;
  std::string name;
  std::string date_name;  // Of ITEM__date, while the type has one.
  Type type;              // Unless it is pinned.
  // ITEM__mime takes as much of a row as an item. So it is placed as one, and can be in a later part.
  bool is_mime = false;
  std::optional<PinnedType> pin;
  std::string other_name;  // Of ITEM__other, unless every value fits the column.
  std::string index_name;

  const std::string& item() const { return sources.front().item; }
  Column definition() const;
  // The column itself, and then its ITEM__date or ITEM__other.
  std::vector<Column> definitions() const;
  // As _notestream_columns spells it.
  std::string type_name() const { return pin ? pin->name() : type.name(); }
};

// Equal for the spellings of an item's name.
std::string column_key(std::string_view item, bool is_mime);

// The tables of one place, or of merged ones: FORM, then FORM__2 and so on. All have the system columns and
// the same keys.
struct Layout {
  Place::Kind kind = Place::DOCUMENT;
  std::vector<std::string> forms;  // Those that have arrived.
  bool merged = false;
  std::vector<std::string> tables;
  std::vector<ItemColumn> columns;

  Place place(std::string_view form) const;
  // As `forms` spells it, or null.
  const std::string* find_form(std::string_view form) const;
  std::vector<Column> leading_columns() const;

  // Null for an item that has no column.
  const ItemColumn* find(std::string_view form, std::string_view item, bool is_mime = false) const;
  ItemColumn* find(std::string_view form, std::string_view item, bool is_mime = false);
  ItemColumn* mime_of(const ItemColumn& column);
  const ItemColumn* mime_of(const ItemColumn& column) const;

  // Only these may change the number of columns or their sources.
  void add(ItemColumn column);
  void share(ItemColumn& column, const ItemColumn::Source& source);
  void remove(const ItemColumn& column);

  std::unordered_map<std::string, std::size_t> by_source;
};

}  // namespace notestream::sinks
