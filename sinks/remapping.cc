#include <algorithm>
#include <set>

#include "base/error.h"
#include "proto/text.h"
#include "sinks/catalog.h"
#include "sinks/fitting.h"
#include "sinks/item_mapper.h"
#include "sinks/left_out.h"
#include "sinks/system_columns.h"
#include "sinks/widening.h"

namespace notestream::sinks {
namespace {

constexpr const char* kUseNewTarget = "undo that, or apply the mapping to a new target";

struct Rename {
  std::size_t part = 0;
  std::string from;
  std::string to;
};

// A name that another takes over is given up first, so that two can be swapped.
void rename_all(std::vector<Rename> renames, const std::function<void(const Rename&)>& rename) {
  std::erase_if(renames, [](const Rename& one) { return one.from == one.to; });
  std::set<std::string> wanted;
  for (const Rename& one : renames) wanted.insert(fold_name(one.to));
  for (std::size_t i = 0; i < renames.size(); ++i) {
    if (!wanted.contains(fold_name(renames[i].from))) continue;
    const std::string interim = fmt::format("_notestream_renaming_{}", i);
    rename({.part = renames[i].part, .from = std::exchange(renames[i].from, interim), .to = interim});
  }
  std::ranges::for_each(renames, rename);
}

const Rules::Form& rule_of(const Rules& rules, const Layout& layout) {
  return rules.form(layout.place(layout.forms.front()));
}

}  // namespace

// Takes the tables from the rules that made them to the catalogue's present ones. Every refusal comes before
// the first change, since not every dialect can roll one back.
class Remapping {
 public:
  Remapping(Catalog& catalog, const Rules& before)
      : catalog_(catalog), database_(catalog.database_), before_(before), rules_(*catalog.rules_) {}

  void check(bool from_start) {
    if (!from_start) check_nothing_returns();
    for (Layout& layout : catalog_.layouts_) check_members(layout);
    for (Layout& layout : catalog_.layouts_) {
      if (!leaving_.contains(&layout)) check_columns(layout);
    }
    for (const auto& [key, form] : rules_.forms()) {
      if (form.keep) check_names(form);
    }
  }

  void carry_out() {
    Layouts gone;
    for (auto layout = catalog_.layouts_.begin(); layout != catalog_.layouts_.end();) {
      const auto current = layout++;
      if (leaving_.contains(&*current)) gone.splice(gone.end(), catalog_.layouts_, current);
    }
    if (!gone.empty()) refresh_view();
    std::vector<std::string> last;
    for (const Layout& layout : gone)
      std::ranges::move(set_tables_aside(database_, layout, name_aside()), std::back_inserter(last));
    catalog_.index_layouts();
    for (Layout& layout : catalog_.layouts_) {
      remove_columns(layout);
      change_columns(layout);
      rename_columns(layout);
    }
    rename_tables();
    for (Layout& layout : catalog_.layouts_) {
      update_form_column(layout);
      for (ItemColumn& column : layout.columns) {
        if (!column.is_mime) catalog_.update_index(layout, column);
      }
    }
    if (!gone.empty() || !catalog_.layouts_.empty()) record_layouts_again(database_, catalog_.layouts_);
    record_mapping(database_, rules_.mapping());
    declare_items();
    catalog_.update_view();
    for (const std::string& sql : last) database_.execute(sql);
  }

 private:
  Rules::Column rule_for(const Layout& layout, const ItemColumn& column) const {
    return catalog_.rule_for(layout, column.sources.front());
  }

  bool is_renamed(const Layout& layout) const {
    const Rules::Form& was = rule_of(before_, layout);
    const Rules::Form& is = rule_of(rules_, layout);
    return was.table + was.ending != is.table + is.ending;
  }

  bool is_renamed(const Layout& layout, const ItemColumn& column) const {
    const auto& [form, item] = column.sources.front();
    return before_.column(before_.form(layout.place(form)), item).name != rule_for(layout, column).name;
  }

  // The rule by which the column's items no longer belong together, or nothing.
  std::optional<Rules::Column> dissent(const Layout& layout, const ItemColumn& column) const {
    const Rules::Column first = rule_for(layout, column);
    for (const ItemColumn::Source& source : column.sources) {
      const Rules::Column other = catalog_.rule_for(layout, source);
      if (other.keep != first.keep || other.key != first.key) return first.keep ? other : first;
    }
    return std::nullopt;
  }

  bool leaves(const Layout& layout, const ItemColumn& column) const {
    return !rule_for(layout, column).keep || dissent(layout, column);
  }

  void check_nothing_returns() const {
    const auto refuse = [](const std::string& origin, const std::string& what) {
      throw Error(
          "{}: {} was left out, so the tables lack its values: leave it out again, or take it back in with "
          "`notestream replay --from beginning` and this mapping",
          origin, what);
    };
    for (const auto& [key, was] : before_.forms()) {
      const Rules::Form& is = rules_.form(was.place);
      if (!is.keep) continue;
      if (!was.keep) refuse(is.origin, "form " + was.place.form());
      for (const auto& [name, item] : was.items) {
        if (const Rules::Column column = rules_.column(is, name); column.keep && !item.keep) {
          refuse(column.origin, fmt::format("item {} of form {}", item.item, was.place.form()));
        }
      }
    }
  }

  // A table without rows is given up where it is in the way, and comes anew with its next document.
  void check_members(Layout& layout) {
    const Rules::Form& first = rule_of(rules_, layout);
    const std::string& table = layout.tables.front();
    const auto give_up = [this](const Layout& empty) {
      const std::string& name = empty.tables.front();
      return (!database_.name_taken(name) || !has_rows(database_, name)) && leaving_.insert(&empty).second;
    };
    for (const std::string& form : std::span(layout.forms).subspan(1)) {
      const Rules::Form& other = rules_.form(layout.place(form));
      if (other.keep == first.keep &&
          (!first.keep || (first.merged && other.table_key() == first.table_key()))) {
        continue;
      }
      if (give_up(layout)) return;
      throw Error(
          "{}: forms {} and {} share the table {}, which holds rows and cannot be split: {}",
          (first.keep && first.table_key() == rule_of(before_, layout).table_key() ? other : first).origin,
          layout.forms.front(), form, table, kUseNewTarget);
    }
    if (!first.keep) leaving_.insert(&layout);
    if (!first.keep || first.table.empty()) return;
    const auto [holder, is_new] = holders_.emplace(first.table_key(), &layout);
    if (is_new || give_up(layout)) return;
    if (!give_up(*holder->second)) {
      throw Error("{}: the tables {} and {} both hold rows, and cannot be merged: {}",
                  (is_renamed(layout) ? first : rule_of(rules_, *holder->second)).origin,
                  holder->second->tables.front(), table, kUseNewTarget);
    }
    holder->second = &layout;
  }

  void check_columns(const Layout& layout) {
    std::map<std::string, const ItemColumn*> named;
    for (const ItemColumn& column : layout.columns) {
      const std::string& table = layout.tables[column.part];
      const auto filled = [&](const Column& one) {
        return has_rows(database_, table, database_.quote(one.name) + " IS NOT NULL");
      };
      if (const auto other = dissent(layout, column);
          other && std::ranges::any_of(column.definitions(), filled)) {
        throw Error("{}: column {}.{} holds the values of several forms, and cannot be split: {}",
                    other->origin, table, column.name, kUseNewTarget);
      }
      if (leaves(layout, column)) continue;
      const Rules::Column rule = column.is_mime ? Rules::Column{} : rule_for(layout, column);
      if (rule.name.empty()) continue;
      if (const auto [other, is_new] = named.emplace(fold_name(rule.name), &column); !is_new) {
        throw Error("{}: the columns {} and {} of table {} both exist, and cannot be merged: {}", rule.origin,
                    other->second->name, column.name, table, kUseNewTarget);
      }
    }
  }

  void check_length(const std::string& name, const std::string& origin) const {
    if (const std::size_t most = database_.limits().name_bytes; name.size() > most) {
      throw Error("{}: the name {} is longer than this database's {} bytes: shorten it", origin, name, most);
    }
  }

  void check_names(const Rules::Form& form) {
    const auto owner = catalog_.owners_.find(key_of(form.place));
    const Layout* layout = owner == catalog_.owners_.end() ? nullptr : owner->second;
    if (const auto holder = holders_.find(form.table_key()); holder != holders_.end())
      layout = holder->second;
    if (leaving_.contains(layout)) layout = nullptr;
    if (!form.table.empty() && form.ending.empty()) check_table_name(form);

    Catalog::Names taken(database_.limits().reserved_columns.begin(),
                         database_.limits().reserved_columns.end());
    if (layout != nullptr && !form.items.empty()) {
      taken.merge(lasting_names(*layout));
      for (const ItemColumn& column : layout->columns) {
        if (!column.is_mime)
          taken.erase(fold_name(is_renamed(*layout, column) ? "" : rule_for(*layout, column).name));
      }
    }
    for (const auto& [key, item] : form.items) {
      if (!item.keep || item.column.empty()) continue;
      check_length(item.column, item.origin);
      if (taken.contains(fold_name(item.column))) {
        throw Error("{}: the column name {} is taken: choose another, or rename the column that has it",
                    item.origin, item.column);
      }
    }
  }

  void check_table_name(const Rules::Form& form) {
    check_length(form.table, form.origin);
    const std::string_view reserved = database_.limits().reserved_table_prefix;
    const auto gives_it_up = [&](const Layout& layout) {
      return (leaving_.contains(&layout) || is_renamed(layout)) &&
             std::ranges::any_of(layout.tables,
                                 [&](const std::string& name) { return same_name(name, form.table); });
    };
    if ((!reserved.empty() && form.table_key().starts_with(reserved)) ||
        (!before_.names_table(form.table) && catalog_.name_in_use(form.table) &&
         std::ranges::none_of(catalog_.layouts_, gives_it_up))) {
      throw Error("{}: the table name {} is taken: choose another, or rename the table that has it",
                  form.origin, form.table);
    }
  }

  // Those of a user's columns, and of ours that neither go nor are named anew.
  Catalog::Names lasting_names(const Layout& layout) {
    Catalog::Names names;
    for (const std::string& table : layout.tables) names.merge(catalog_.names_in(table));
    for (const ItemColumn& column : layout.columns) {
      if (!leaves(layout, column) && !is_renamed(layout, column)) continue;
      for (const Column& definition : column.definitions()) names.erase(fold_name(definition.name));
    }
    return names;
  }

  NameAside name_aside() {
    return [this](const std::string& stem) {
      return catalog_.claim_in_schema({.stem = stem, .ending = "__left_out", .origin = stem});
    };
  }

  void refresh_view() {
    catalog_.view_outdated_ = true;
    catalog_.update_view();
  }

  void remove_columns(Layout& layout) {
    std::map<std::size_t, std::vector<ItemColumn>> by_part;
    for (const ItemColumn& column : layout.columns) {
      if (leaves(layout, column)) by_part[column.part].push_back(column);
    }
    for (const auto& [part, columns] : by_part) {
      set_columns_aside(database_, layout.tables[part], columns, name_aside());
      for (const ItemColumn& column : columns) {
        if (!column.is_mime) layout.remove(*layout.find(column.sources.front().form, column.item()));
      }
    }
  }

  void change_columns(Layout& layout) {
    for (ItemColumn& column : layout.columns) {
      const Rules::Column rule = rule_for(layout, column);
      if (column.is_mime || rule.pin == column.pin) continue;
      const Type type = rule.pin ? Type{} : unpinned_type(database_, layout.tables[column.part], column);
      catalog_.change_type(layout, column, type, rule.pin);
    }
  }

  // An item comes before its MIME, whose name follows from its own.
  void rename_columns(Layout& layout) {
    const auto renamed = [&](const ItemColumn& column) { return is_renamed(layout, column); };
    if (std::ranges::none_of(layout.columns, renamed)) return;
    Catalog::Names taken = lasting_names(layout);
    taken.merge(catalog_.reserved_names(layout));
    std::vector<Rename> renames;
    for (ItemColumn& column : layout.columns) {
      if (!renamed(column)) continue;
      const std::vector<Column> was = column.definitions();
      if (!column.is_mime) taken.erase(fold_name(rule_for(layout, column).name));
      column.date_name.clear();
      column.other_name.clear();
      catalog_.name_column(layout, column, taken);
      catalog_.name_companion(layout, column, taken);
      const std::vector<Column> is = column.definitions();
      for (std::size_t i = 0; i < is.size(); ++i) renames.push_back({column.part, was[i].name, is[i].name});
    }
    rename_all(std::move(renames), [&](const Rename& one) {
      database_.rename_column(layout.tables[one.part], one.from, one.to);
    });
  }

  void rename_tables() {
    Catalog::Names vacant;
    for (const Layout& layout : catalog_.layouts_) {
      for (const std::string& table : layout.tables) {
        if (is_renamed(layout)) vacant.insert(fold_name(table));
      }
    }
    std::vector<Rename> renames;
    for (Layout& layout : catalog_.layouts_) {
      for (std::size_t part = 0; is_renamed(layout) && part < layout.tables.size(); ++part) {
        const WantedName wanted = catalog_.wanted_table(layout, part);
        const std::string name =
            free_name(wanted, database_.limits().name_bytes, [&](const std::string& tried) {
              return (!wanted.given && rules_.names_table(tried)) ||
                     (!vacant.contains(fold_name(tried)) && catalog_.name_in_use(tried));
            });
        vacant.erase(fold_name(name));
        catalog_.schema_names_.insert(fold_name(name));
        renames.push_back({part, std::exchange(layout.tables[part], name), name});
      }
    }
    rename_all(std::move(renames), [this](const Rename& one) {
      database_.rename_table(one.from, one.to);
      if (one.part > 0) return;
      catalog_.view_outdated_ = true;
      for (const Table& records : {deletions_table(), moves_table()}) {
        database_.execute(fmt::format("UPDATE {} SET table_name = {} WHERE table_name = {}",
                                      database_.quote_table(records.name), database_.literal(one.to),
                                      database_.literal(one.from)));
      }
    });
    catalog_.index_layouts();
    // SQLite drops no column while a view names a table that is gone.
    catalog_.update_view();
  }

  void update_form_column(Layout& layout) {
    if (layout.merged == rule_of(rules_, layout).merged) return;
    layout.merged = !layout.merged;
    if (!layout.merged) refresh_view();
    catalog_.view_outdated_ = true;
    for (const std::string& table : layout.tables) {
      if (!layout.merged) {
        database_.drop_column(table, kFormColumn);
        continue;
      }
      database_.add_column(table, {.name = kFormColumn});
      database_.execute(fmt::format("UPDATE {} SET {} = {}", database_.quote_table(table), kFormColumn,
                                    database_.literal(layout.forms.front())));
    }
  }

  void declare_items() {
    for (const Mapping::FormRule& form : rules_.mapping().forms) {
      const Rules::Form& rule = rules_.form(form.place);
      const auto owner = catalog_.owners_.find(key_of(form.place));
      std::vector<Catalog::Need> needs;
      for (const Mapping::ItemRule& item : form.items) {
        if (!item.declared || !rules_.column(rule, item.item).keep ||
            role_of(item.item) == ItemRole::kBookkeeping) {
          continue;
        }
        // What the values have made of a column counts for more than the design.
        if (owner != catalog_.owners_.end() && owner->second->find(form.place.form(), item.item) != nullptr)
          continue;
        needs.push_back({.item = item.item, .type = loose_type(*item.declared)});
      }
      if (rule.keep && !needs.empty()) catalog_.provide(form.place, needs);
    }
  }

  Catalog& catalog_;
  Database& database_;
  const Rules& before_;
  const Rules& rules_;
  std::set<const Layout*> leaving_;
  std::map<std::string, const Layout*> holders_;  // Of the tables that the mapping names, by their keys.
};

void Catalog::take(const Mapping& mapping, bool from_start) {
  if (same_rules(database_, mapping, rules_->mapping())) return;
  const std::shared_ptr<const Rules> before = std::exchange(rules_, std::make_shared<Rules>(mapping));
  Remapping remapping(*this, *before);
  remapping.check(from_start);
  require_right("the target records another mapping");
  changed_ = true;
  remapping.carry_out();
}

}  // namespace notestream::sinks
