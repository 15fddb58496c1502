#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "proto/event.h"
#include "sinks/database.h"
#include "sinks/layout.h"
#include "sinks/names.h"
#include "sinks/records.h"
#include "sinks/rules.h"

namespace notestream::sinks {

// Which table each place has and which column each item, and the mapping that decides it. It changes tables
// and records together, in the caller's transaction.
class Catalog {
 public:
  explicit Catalog(Database& database, bool change_tables = true)
      : database_(database), change_tables_(change_tables) {}

  // Before each change of shape. Throws Error, which starts with `lack`, unless tables may be changed.
  void require_right(const std::string& lack) const;

  void create();
  void load();
  const Layouts& layouts() const { return layouts_; }
  // Of a place that has its tables. Layout::find() then gives an item's column.
  const Layout& layout(const Place& place) const { return *owners_.at(key_of(place)); }

  // Null for a place that has none.
  const Layout* find_layout(const Place& place) const {
    const auto owner = owners_.find(key_of(place));
    return owner == owners_.end() ? nullptr : owner->second;
  }

  // The same object for as long as the mapping is the same. A Batch must be filled by these.
  const std::shared_ptr<const Rules>& rules() const { return rules_; }
  // Records the mapping and makes the tables follow it, or throws Error before it changes anything. What was
  // left out can only come back `from_start`: when every event of the log is still to be applied.
  void take(const Mapping& mapping, bool from_start);

  struct Need {
    std::string_view item;
    Type type;
    bool is_mime = false;  // It follows its item's need.
  };
  // Creates and widens what it takes for the tables of `place` to hold these items, none of which is left
  // out.
  const Layout& provide(const Place& place, const std::vector<Need>& needs);
  // Whether provide() would change nothing.
  bool holds(const Place& place, const std::vector<Need>& needs) const;
  // Takes the tables that provide() has made into the view _documents.
  void update_view();
  // Whether anything has changed since the last call.
  bool take_changed() { return std::exchange(changed_, false); }

 private:
  friend class Remapping;
  using Names = std::unordered_set<std::string>;  // Folded.

  void index_layouts();
  Layout& enter_place(const Place& place);
  ItemColumn* share_column(Layout& layout, const std::string& form, const Need& need);
  Rules::Column rule_for(const Layout& layout, const ItemColumn::Source& source) const;
  void add_items(Layout& layout, const std::string& form, std::span<const Need> needs);
  void add_table(Layout& layout, const std::string& form, std::span<const Need> needs);
  std::vector<Column> enter_items(Layout& layout, const std::string& form, std::span<const Need> needs,
                                  const Names& existing);
  std::optional<Type> adopt(const Layout& layout, const Need& need, const Names& existing);
  void change_type(const Layout& layout, ItemColumn& column, Type type, const std::optional<PinnedType>& pin);
  void update_index(const Layout& layout, ItemColumn& column);

  Names names_in(const std::string& table);
  Names reserved_names(const Layout& layout) const;
  std::string claim_name(const WantedName& wanted, Names& taken) const;
  void name_column(const Layout& layout, ItemColumn& column, Names& taken) const;
  void name_companion(const Layout& layout, ItemColumn& column, Names& taken) const;
  WantedName wanted_table(const Layout& layout, std::size_t part) const;
  bool name_in_use(const std::string& name);
  std::string claim_in_schema(const WantedName& wanted);

  Database& database_;
  bool change_tables_;
  std::shared_ptr<const Rules> rules_ = std::make_shared<Rules>();
  Layouts layouts_;
  std::map<PlaceKey, Layout*> owners_;
  // Of tables and indexes. One that a user dropped keeps its name, or two places would come to share it.
  Names schema_names_;
  bool changed_ = false;
  bool view_outdated_ = false;
};

}  // namespace notestream::sinks
