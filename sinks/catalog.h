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
#include "sinks/names.h"
#include "sinks/rules.h"

namespace notestream::sinks {

struct ItemColumn {
  std::string item;
  std::size_t part = 0;
  std::string name;
  std::string date_name;  // Of ITEM__date, while the type has one.
  Type type;
  // ITEM__mime takes as much of a row as an item. So it is placed as one, and can be in a later part.
  bool is_mime = false;
};

// Equal for the spellings of an item's name.
std::string column_key(std::string_view item, bool is_mime);

// The tables of one place: FORM, then FORM__2 and so on. All have the system columns and the same keys.
struct Layout {
  Place place;
  std::vector<std::string> tables;
  std::vector<ItemColumn> columns;
  std::unordered_map<std::string, std::size_t> by_key;  // See column_key().
};

// Which table each place has and which column each item, as recorded in _notestream_tables and
// _notestream_columns. It changes tables and records together, in the caller's transaction.
class Catalog {
 public:
  using Layouts = std::map<std::pair<Place::Kind, std::string>, Layout>;

  explicit Catalog(Database& database, bool change_tables = true)
      : database_(database), change_tables_(change_tables) {}

  // Before each change of shape. Throws Error, which starts with `lack`, unless tables may be changed.
  void require_right(const std::string& lack) const;

  void create();
  void load();
  const Layouts& layouts() const { return layouts_; }
  // Of a place that has its tables.
  const Layout& layout(const Place& place) const;

  struct Need {
    std::string_view item;
    Type type;
    bool is_mime = false;  // It follows its item's need.
  };
  // Creates and widens what it takes for the tables of `place` to hold these items.
  const Layout& provide(const Place& place, const std::vector<Need>& needs);
  // Whether provide() would change nothing.
  bool holds(const Place& place, const std::vector<Need>& needs) const;
  // Takes the tables that provide() has made into the view _documents.
  void update_view();
  // Whether provide() has changed anything since the last call.
  bool take_changed() { return std::exchange(changed_, false); }

 private:
  using Names = std::unordered_set<std::string>;

  void add_items(Layout& layout, std::span<const Need> needs);
  void add_table(Layout& layout, std::span<const Need> needs);
  std::vector<Column> enter_items(Layout& layout, std::span<const Need> needs, Names taken);
  std::optional<ItemColumn> adopt(const Layout& layout, const Need& need, const Names& existing);
  void record_mime(const Layout& layout, const ItemColumn& mime);
  void widen_item(const Layout& layout, ItemColumn& column, Type to);
  Names names_in(const std::string& table);
  std::string claim_name(const WantedName& wanted, Names& taken) const;
  std::string table_name(const Place& place, std::size_t part);

  Database& database_;
  bool change_tables_;
  Layouts layouts_;
  bool changed_ = false;
  bool view_outdated_ = false;
};

}  // namespace notestream::sinks
