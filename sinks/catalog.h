#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "proto/event.h"
#include "sinks/database.h"

namespace notestream::sinks {

struct ItemColumn {
  std::string item;
  std::size_t part = 0;
  std::string name;
  std::string date_name;  // Of ITEM__date, while the type has one.
  Type type;
};

// The tables of one place: FORM, then FORM__2 and so on. All have the system columns and the same keys.
struct Layout {
  Place place;
  std::vector<std::string> tables;
  std::vector<ItemColumn> columns;
  std::unordered_map<std::string, std::size_t> by_folded_item;
};

// Which table each place has and which column each item, as recorded in _notestream_tables and
// _notestream_columns. It changes tables and records together, in the caller's transaction.
class Catalog {
 public:
  using Layouts = std::map<std::pair<Place::Kind, std::string>, Layout>;

  explicit Catalog(Database& database) : database_(database) {}

  void create();
  void load();
  const Layouts& layouts() const { return layouts_; }

  struct Need {
    std::string_view item;
    Type type;
  };
  // Creates and widens what it takes for the tables of `place` to hold these items.
  const Layout& provide(const Place& place, const std::vector<Need>& needs);
  // Whether provide() has changed anything since the last call.
  bool take_changed() { return std::exchange(changed_, false); }

 private:
  using Names = std::unordered_set<std::string>;

  void add_items(Layout& layout, std::span<const Need> needs);
  void add_table(Layout& layout, std::span<const Need> needs);
  std::vector<Column> enter_items(Layout& layout, std::span<const Need> needs, Names taken);
  void widen_item(const Layout& layout, ItemColumn& column, Type to);
  Names names_in(const std::string& table);
  std::string claim_name(std::string_view item, std::string ending, Names& taken) const;
  std::string table_name(const Place& place, std::size_t part);

  Database& database_;
  Layouts layouts_;
  bool changed_ = false;
};

}  // namespace notestream::sinks
