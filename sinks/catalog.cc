#include "sinks/catalog.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "proto/text.h"
#include "sinks/documents_view.h"
#include "sinks/fitting.h"
#include "sinks/system_columns.h"
#include "sinks/widening.h"

namespace notestream::sinks {

void Catalog::require_right(const std::string& lack) const {
  if (change_tables_) return;
  throw Error(
      "{}, and --no-ddl forbids the change: have an administrator run what `notestream analyze SOURCE --ddl "
      "URL` prints; the events wait in the log",
      lack);
}

void Catalog::create() {
  create_records(database_);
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

void Catalog::load() {
  if (Mapping recorded = read_mapping(database_); !same_rules(database_, recorded, rules_->mapping())) {
    rules_ = std::make_shared<Rules>(std::move(recorded));
  }
  layouts_ = read_layouts(database_);
  for (Layout& layout : layouts_) layout.merged = rules_->form(layout.place(layout.forms.front())).merged;
  index_layouts();
}

void Catalog::index_layouts() {
  owners_.clear();
  schema_names_.clear();
  for (Layout& layout : layouts_) {
    for (const std::string& form : layout.forms) owners_[key_of(layout.place(form))] = &layout;
    for (const std::string& table : layout.tables) schema_names_.insert(fold_name(table));
    for (const ItemColumn& column : layout.columns) schema_names_.insert(fold_name(column.index_name));
  }
}

const Layout& Catalog::provide(const Place& place, const std::vector<Need>& needs) {
  Layout& layout = enter_place(place);
  const std::string& form = *layout.find_form(place.form());
  std::vector<Need> missing;
  for (const Need& need : needs) {
    ItemColumn* column = layout.find(form, need.item, need.is_mime);
    if (column == nullptr) column = share_column(layout, form, need);
    if (column == nullptr) {
      missing.push_back(need);
    } else if (const Type wider = join(column->type, need.type); !column->pin && wider != column->type) {
      require_right(fmt::format("column {}.{} must be widened from {} to {}", layout.tables[column->part],
                                column->name, column->type.name(), wider.name()));
      change_type(layout, *column, wider, std::nullopt);
    }
  }
  if (layout.tables.empty() || !missing.empty()) add_items(layout, form, missing);
  return layout;
}

bool Catalog::holds(const Place& place, const std::vector<Need>& needs) const {
  const auto owner = owners_.find(key_of(place));
  return owner != owners_.end() && std::ranges::all_of(needs, [&](const Need& need) {
           const ItemColumn* const column = owner->second->find(place.form(), need.item, need.is_mime);
           return column != nullptr && (column->pin || join(column->type, need.type) == column->type);
         });
}

Layout& Catalog::enter_place(const Place& place) {
  Layout*& layout = owners_[key_of(place)];
  if (layout != nullptr) return *layout;
  changed_ = true;
  const Rules::Form& rule = rules_->form(place);
  const auto shared =
      !rule.merged ? layouts_.end() : std::ranges::find_if(layouts_, [&](const Layout& other) {
        return rules_->form(other.place(other.forms.front())).table_key() == rule.table_key();
      });
  layout = shared == layouts_.end() ? &layouts_.emplace_back() : &*shared;
  layout->kind = place.kind();
  layout->merged = rule.merged;
  layout->forms.push_back(place.form());
  for (std::size_t part = 0; part < layout->tables.size(); ++part) {
    record_table(database_, *layout, place.form(), part);
  }
  return *layout;
}

// The column that another of the merged forms has brought, or null.
ItemColumn* Catalog::share_column(Layout& layout, const std::string& form, const Need& need) {
  if (layout.forms.size() == 1 || need.is_mime) return nullptr;
  const ItemColumn::Source source{.form = form, .item = std::string(need.item)};
  const std::string key = rule_for(layout, source).key;
  const auto shared = std::ranges::find_if(layout.columns, [&](const ItemColumn& column) {
    return !column.is_mime && std::ranges::count(column.sources, form, &ItemColumn::Source::form) == 0 &&
           rule_for(layout, column.sources.front()).key == key;
  });
  if (shared == layout.columns.end()) return nullptr;
  changed_ = true;
  layout.share(*shared, source);
  record_column_again(database_, layout, *shared);
  return &*shared;
}

Rules::Column Catalog::rule_for(const Layout& layout, const ItemColumn::Source& source) const {
  return rules_->column(rules_->form(layout.place(source.form)), source.item);
}

void Catalog::add_items(Layout& layout, const std::string& form, std::span<const Need> needs) {
  changed_ = true;
  const std::size_t capacity = database_.limits().items_per_table;
  const auto take_fitting = [&](std::size_t used) {
    std::size_t count = std::min(needs.size(), capacity - std::min(used, capacity));
    // A new item and its MIME go to the same table.
    if (count > 0 && count < needs.size() && needs[count].is_mime &&
        needs[count].item == needs[count - 1].item)
      --count;
    return std::exchange(needs, needs.subspan(count)).first(count);
  };
  const std::size_t first_new = layout.columns.size();
  if (!layout.tables.empty()) {
    const std::string& table = layout.tables.back();
    const auto used = static_cast<std::size_t>(
        std::ranges::count(layout.columns, layout.tables.size() - 1, &ItemColumn::part));
    for (const Column& column : enter_items(layout, form, take_fitting(used), names_in(table))) {
      require_right(
          fmt::format("table {} lacks the column {} {}", table, column.name, database_.column_type(column)));
      database_.add_column(table, column);
    }
  }
  while (layout.tables.empty() || !needs.empty()) add_table(layout, form, take_fitting(0));

  const auto added = std::span(layout.columns).subspan(first_new);
  for (ItemColumn& column : added) {
    if (!column.is_mime) {
      update_index(layout, column);
    } else if (const ItemColumn* const plain = layout.find(column.sources.front().form, column.item());
               plain < added.data()) {
      record_column_again(database_, layout, *plain);
    }
  }
  record_columns(database_, layout, added);
}

void Catalog::add_table(Layout& layout, const std::string& form, std::span<const Need> needs) {
  Table table{.name = claim_in_schema(wanted_table(layout, layout.tables.size())),
              .columns = layout.leading_columns()};
  require_right(fmt::format("table {} is lacking", table.name));
  const std::string system_list = database_.column_list(table.columns);
  layout.tables.push_back(table.name);
  std::ranges::move(enter_items(layout, form, needs, {}), std::back_inserter(table.columns));
  database_.create_table(table);
  for (const std::string& member : layout.forms)
    record_table(database_, layout, member, layout.tables.size() - 1);
  if (layout.tables.size() > 1) {
    database_.execute(fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM {2}",
                                  database_.quote_table(table.name), system_list,
                                  database_.quote_table(layout.tables.front())));
  }
  view_outdated_ = view_outdated_ || layout.tables.size() == 1;
  log::debug("created table {}", table.name);
}

// Names the items as part of the layout's last table, and returns the columns to create there.
std::vector<Column> Catalog::enter_items(Layout& layout, const std::string& form, std::span<const Need> needs,
                                         const Names& existing) {
  Names taken = reserved_names(layout);
  taken.insert(existing.begin(), existing.end());
  // An item keeps a name of its own across all parts, so that they can be joined.
  for (const ItemColumn& column : layout.columns) taken.insert(fold_name(column.name));
  std::vector<Column> created;
  for (const Need& need : needs) {
    ItemColumn column{.sources = {{form, std::string(need.item)}},
                      .part = layout.tables.size() - 1,
                      .type = need.type,
                      .is_mime = need.is_mime};
    const Rules::Column rule = rule_for(layout, column.sources.front());
    if (need.is_mime) column.sources = layout.find(form, need.item)->sources;
    if (!need.is_mime) column.pin = rule.pin;
    const bool usual = !need.is_mime && !rule.pin && rule.name.empty();
    const std::optional<Type> adopted = usual ? adopt(layout, need, existing) : std::nullopt;
    if (adopted) {
      column.name = plain_name(need.item);
      column.type = *adopted;
    } else {
      if (!existing.contains(fold_name(rule.name)) && !need.is_mime) taken.erase(fold_name(rule.name));
      name_column(layout, column, taken);
    }
    name_companion(layout, column, taken);
    const std::vector<Column> definitions = column.definitions();
    created.insert(created.end(), definitions.begin() + (adopted ? 1 : 0), definitions.end());
    layout.add(std::move(column));
  }
  return created;
}

// A column that a user has prepared for the item. One with values is the user's own, and they would be lost.
std::optional<Type> Catalog::adopt(const Layout& layout, const Need& need, const Names& existing) {
  const std::string name = plain_name(need.item);
  if (!existing.contains(fold_name(name)) ||
      std::ranges::any_of(layout.columns,
                          [&](const ItemColumn& column) { return same_name(column.name, name); })) {
    return std::nullopt;
  }
  const std::string& table = layout.tables.back();
  const std::string declared = database_.plain_column_type(table, name);
  for (const Type type :
       {need.type, join(need.type, {.element = Element::kText}),
        join(need.type, {.element = Element::kInstant}), Type{.element = need.type.element, .list = true}}) {
    if (database_.type_name(type.storage()) != declared) continue;
    if (has_rows(database_, table, database_.quote(name) + " IS NOT NULL")) break;
    log::info("using the existing column {}.{} for item {}", table, name, need.item);
    return type;
  }
  return std::nullopt;
}

void Catalog::change_type(const Layout& layout, ItemColumn& column, Type type,
                          const std::optional<PinnedType>& pin) {
  changed_ = true;
  const std::string& table = layout.tables[column.part];
  ItemColumn next = column;
  next.type = type;
  next.pin = pin;
  Names taken = names_in(table);
  taken.merge(reserved_names(layout));
  name_companion(layout, next, taken);
  log::info("changing {}.{} from {} to {}", table, column.name, column.type_name(), next.type_name());
  // The new type may need another kind of index, and not every dialect can change a column that has one.
  if (!next.index_name.empty()) {
    database_.drop_index(table, next.index_name);
    schema_names_.erase(fold_name(std::exchange(next.index_name, {})));
  }
  rewrite_column(database_, table, column, next);
  column = std::move(next);
  update_index(layout, column);
  record_column_again(database_, layout, column);
}

void Catalog::update_index(const Layout& layout, ItemColumn& column) {
  const std::string& table = layout.tables[column.part];
  const bool wanted = rule_for(layout, column.sources.front()).index;
  if (!wanted && !column.index_name.empty())
    database_.drop_index(table, std::exchange(column.index_name, {}));
  if (!wanted || !column.index_name.empty()) return;
  const std::string origin = table + '.' + column.name;
  const std::string name =
      claim_in_schema({.stem = plain_name(origin), .ending = "__index", .origin = origin});
  if (!database_.create_index(table, name, column.definition())) {
    log::warn("{} gets no index, which this database cannot have on {}: pin a type such as text(200)", origin,
              column.type_name());
    return;
  }
  column.index_name = name;
}

// From the database, since a user may have added columns.
Catalog::Names Catalog::names_in(const std::string& table) {
  Names names;
  // A script's tables do not exist yet.
  if (database_.recording() && !database_.name_taken(table)) return names;
  for (const std::string& name : database_.column_names(table)) names.insert(fold_name(name));
  return names;
}

// A name that the mapping gives waits for its item.
Catalog::Names Catalog::reserved_names(const Layout& layout) const {
  Names names(database_.limits().reserved_columns.begin(), database_.limits().reserved_columns.end());
  for (const std::string& name : rules_->column_names(rules_->form(layout.place(layout.forms.front())))) {
    names.insert(name);
  }
  return names;
}

std::string Catalog::claim_name(const WantedName& wanted, Names& taken) const {
  std::string name = free_name(wanted, database_.limits().name_bytes, [&taken](const std::string& tried) {
    return taken.contains(fold_name(tried));
  });
  taken.insert(fold_name(name));
  return name;
}

void Catalog::name_column(const Layout& layout, ItemColumn& column, Names& taken) const {
  WantedName wanted{.stem = rule_for(layout, column.sources.front()).name, .origin = column.item()};
  if (column.is_mime) {
    wanted.stem = layout.find(column.sources.front().form, column.item())->name;
    wanted.ending = "__mime";
  } else if (wanted.stem.empty()) {
    wanted.stem = plain_name(column.item());
  }
  column.name = claim_name(wanted, taken);
}

// Gives it the ITEM__date or ITEM__other that its type has, and no other.
void Catalog::name_companion(const Layout& layout, ItemColumn& column, Names& taken) const {
  const auto update = [&](std::string& name, bool wanted, const char* ending) {
    if (!wanted) name.clear();
    if (!wanted || !name.empty()) return;
    const bool usual = rule_for(layout, column.sources.front()).name.empty();
    name = claim_name(
        {.stem = usual ? plain_name(column.item()) : column.name, .ending = ending, .origin = column.item()},
        taken);
  };
  update(column.date_name, !column.pin && column.type.has_date_column(), "__date");
  update(column.other_name, column.pin && !fits_all(*column.pin), "__other");
}

WantedName Catalog::wanted_table(const Layout& layout, std::size_t part) const {
  const std::string& form = layout.forms.front();
  const Rules::Form& rule = rules_->form(layout.place(form));
  WantedName wanted{.stem = rule.table, .ending = rule.ending, .origin = rule.table};
  if (rule.table.empty()) {
    wanted = usual_table_name(layout.kind, form);
    const std::string_view reserved = database_.limits().reserved_table_prefix;
    if (!reserved.empty() && (wanted.stem + '_').starts_with(reserved)) wanted.stem.insert(0, "form_");
  }
  if (part > 0) wanted.ending += fmt::format("__{}", part + 1);
  wanted.given = part == 0 && !rule.table.empty();
  return wanted;
}

bool Catalog::name_in_use(const std::string& name) {
  return schema_names_.contains(fold_name(name)) || database_.name_taken(name);
}

std::string Catalog::claim_in_schema(const WantedName& wanted) {
  std::string name = free_name(wanted, database_.limits().name_bytes, [&](const std::string& tried) {
    return name_in_use(tried) || (!wanted.given && rules_->names_table(tried));
  });
  schema_names_.insert(fold_name(name));
  return name;
}

}  // namespace notestream::sinks
