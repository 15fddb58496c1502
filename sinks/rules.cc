#include "sinks/rules.h"

#include <algorithm>

#include "base/error.h"
#include "proto/text.h"
#include "sinks/names.h"

namespace notestream::sinks {
namespace {

std::string column_key_of(std::string_view item, std::string_view name) {
  const std::string key = fold_name(name.empty() ? plain_name(item) : name);
  return key.empty() ? fold_name(item) : key;
}

void check_name(const std::string& name, const std::string& origin) {
  if (name.starts_with(' ') || name.ends_with(' ') ||
      std::ranges::any_of(name, [](unsigned char c) { return c < ' '; })) {
    throw UsageError("{}: a name cannot hold a line break or control character, or start or end with a space",
                     origin);
  }
  if (name.starts_with('_') && !name.starts_with("_no_form")) {
    throw UsageError("{}: names that start with _, as {} does, are notestream's own: choose another", origin,
                     name);
  }
}

}  // namespace

PlaceKey key_of(const Place& place) { return {place.kind(), fold_name(place.form())}; }

std::string kind_name(Place::Kind kind) { return fold_name(Place::Kind_Name(kind)); }

WantedName usual_table_name(Place::Kind kind, std::string_view form) {
  return {.stem = form.empty() ? "_no_form" : plain_name(form),
          .ending = kind == Place::DOCUMENT ? "" : "__" + kind_name(kind),
          .origin = form};
}

std::string Rules::Form::table_key() const { return fold_name(table + ending); }

Rules::Rules(Mapping mapping) : mapping_(std::move(mapping)) {
  std::set<std::string> named;
  for (const Mapping::FormRule& rule : mapping_.forms) {
    add_form(rule);
    if (rule.keep && rule.place.kind() == Place::DOCUMENT) named.insert(fold_name(rule.table));
  }
  for (auto& [key, form] : forms_) {
    if (key.first != Place::DOCUMENT) continue;
    // Another form joins this one under its usual name.
    if (const std::string usual = plain_name(key.second); form.table.empty() && named.contains(usual)) {
      form.table = usual;
    }
    follow(form, Place::CONFLICT);
    follow(form, Place::PROFILE);
  }
  for (const auto& [key, form] : forms_) {
    if (form.keep) enter(form);
  }
  for (auto& [key, form] : forms_) {
    form.merged = form.keep && !form.table.empty() && tables_.at(form.table_key()).forms > 1;
  }
}

void Rules::add_form(const Mapping::FormRule& rule) {
  const auto [entry, is_new] = forms_.try_emplace(
      key_of(rule.place),
      Form{.place = rule.place, .keep = rule.keep, .table = rule.table, .origin = rule.origin});
  Form& form = entry->second;
  if (!is_new) {
    throw UsageError("{}: form {} has a rule already ({}): remove one", rule.origin, rule.place.form(),
                     form.origin);
  }
  check_name(rule.table, rule.origin);
  for (const Mapping::ItemRule& item : rule.items) {
    if (item.item.empty()) throw UsageError("{}: the rule names no item", item.origin);
    check_name(item.column, item.origin);
    if (const auto [other, added] = form.items.emplace(fold_name(item.item), item); !added) {
      throw UsageError("{}: item {} has a rule already ({}): remove one", item.origin, item.item,
                       other->second.origin);
    }
  }
}

// A conflict is a copy of a document, so what is left out of the one must not turn up in the other. A profile
// with a rule of its own has no more than its name in common with the form.
void Rules::follow(const Form& documents, Place::Kind kind) {
  Place place = documents.place;
  place.set_kind(kind);
  const auto [entry, is_new] =
      forms_.try_emplace(key_of(place), Form{.place = place, .origin = documents.origin});
  Form& form = entry->second;
  if (form.table.empty() && !documents.table.empty()) {
    form.table = documents.table;
    form.ending = "__" + kind_name(kind);
  }
  if (!is_new && kind == Place::PROFILE) return;
  form.keep = form.keep && documents.keep;
  for (const auto& [name, inherited] : documents.items) {
    const auto [found, added] = form.items.emplace(name, inherited);
    Mapping::ItemRule& item = found->second;
    if (added) item.declared.reset();
    item.keep = item.keep && inherited.keep;
    if (item.column.empty()) item.column = inherited.column;
    if (!item.type) item.type = inherited.type;
  }
}

void Rules::enter(const Form& form) {
  Table unnamed;
  Table& table = form.table.empty() ? unnamed : tables_[form.table_key()];
  if (table.forms++ > 0 && table.kind != form.place.kind()) {
    throw UsageError("{}: table {} cannot hold both {}s and {}s: choose another name", form.origin,
                     form.table + form.ending, kind_name(table.kind), kind_name(form.place.kind()));
  }
  table.kind = form.place.kind();
  std::map<std::string, const Mapping::ItemRule*> own;
  for (const auto& [name, item] : form.items) {
    if (!item.keep) continue;
    const std::string key = column_key_of(item.item, item.column);
    if (const auto [other, added] = own.emplace(key, &item); !added) {
      if (item.column.empty() || other->second->column.empty()) continue;
      throw UsageError("{}: item {} has the column {} already ({}): choose another name", item.origin,
                       other->second->item, item.column, other->second->origin);
    }
    Column& column = table.columns[key];
    if (column.pin && item.type && column.pin != item.type) {
      throw UsageError(
          "{}: column {} of the merged table {} is {} here and {} elsewhere ({}): choose one type",
          item.origin, key, form.table, item.type->name(), column.pin->name(), column.origin);
    }
    if (item.type || column.origin.empty()) column.origin = item.origin;
    if (item.type) column.pin = item.type;
    if (column.name.empty()) column.name = item.column;
    column.index = column.index || item.index;
  }
}

const Rules::Form& Rules::form(const Place& place) const {
  static const Form kUsual{.origin = "the mapping"};
  const auto found = forms_.empty() ? forms_.end() : forms_.find(key_of(place));
  return found == forms_.end() ? kUsual : found->second;
}

Rules::Column Rules::column(const Form& form, std::string_view item) const {
  Column column{.origin = form.origin};
  if (const auto found = form.items.find(fold_name(item)); found != form.items.end()) {
    const Mapping::ItemRule& rule = found->second;
    column = {
        .keep = rule.keep, .name = rule.column, .pin = rule.type, .index = rule.index, .origin = rule.origin};
  }
  if (form.merged && column.keep) {
    column.key = column_key_of(item, column.name);
    const auto& shared = tables_.at(form.table_key()).columns;
    // An item whose usual name the mapping gives to another of its own form gets a column of its own.
    const auto takes_name = [&column](const auto& other) {
      return other.second.keep && fold_name(other.second.column) == column.key;
    };
    if (column.name.empty() && std::ranges::any_of(form.items, takes_name)) {
      column.key += ' ';
    } else if (const auto found = shared.find(column.key); found != shared.end()) {
      column.name = found->second.name;
      column.pin = found->second.pin;
      column.index = found->second.index;
    }
  }
  if (!column.pin && mapping_.all_text) column.pin = PinnedType{};
  return column;
}

std::set<std::string> Rules::column_names(const Form& form) const {
  std::set<std::string> names;
  for (const auto& [key, item] : form.items) {
    if (item.keep) names.insert(fold_name(item.column));
  }
  if (form.merged) {
    for (const auto& [key, column] : tables_.at(form.table_key()).columns)
      names.insert(fold_name(column.name));
  }
  names.erase("");
  return names;
}

bool Rules::names_table(std::string_view name) const { return tables_.contains(fold_name(name)); }

}  // namespace notestream::sinks
