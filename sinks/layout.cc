#include "sinks/layout.h"

#include <algorithm>
#include <utility>

#include "proto/text.h"
#include "sinks/fitting.h"
#include "sinks/system_columns.h"

namespace notestream::sinks {
namespace {

std::string source_key(std::string_view form, std::string_view item, bool is_mime) {
  return fold_name(form).append(1, '\0').append(column_key(item, is_mime));
}

}  // namespace

Column ItemColumn::definition() const {
  if (!pin) return {.name = name, .storage = type.storage()};
  return {.name = name, .storage = storage_of(*pin), .size = pin->size, .scale = pin->scale};
}

std::vector<Column> ItemColumn::definitions() const {
  std::vector<Column> all{definition()};
  if (!date_name.empty()) all.push_back({.name = date_name, .storage = Storage::kDate});
  if (!other_name.empty()) all.push_back({.name = other_name});
  return all;
}

// No name holds a NUL.
std::string column_key(std::string_view item, bool is_mime) {
  return fold_name(item).append(is_mime ? 1 : 0, '\0');
}

Place Layout::place(std::string_view form) const {
  Place result;
  result.set_kind(kind);
  result.set_form(std::string(form));
  return result;
}

const std::string* Layout::find_form(std::string_view form) const {
  const auto found =
      std::ranges::find_if(forms, [form](const std::string& own) { return same_name(own, form); });
  return found == forms.end() ? nullptr : &*found;
}

std::vector<Column> Layout::leading_columns() const {
  std::vector<Column> leading = system_columns(kind);
  if (merged) leading.push_back({.name = kFormColumn});
  return leading;
}

const ItemColumn* Layout::find(std::string_view form, std::string_view item, bool is_mime) const {
  const auto found = by_source.find(source_key(form, item, is_mime));
  return found == by_source.end() ? nullptr : &columns[found->second];
}

ItemColumn* Layout::find(std::string_view form, std::string_view item, bool is_mime) {
  const auto found = by_source.find(source_key(form, item, is_mime));
  return found == by_source.end() ? nullptr : &columns[found->second];
}

ItemColumn* Layout::mime_of(const ItemColumn& column) {
  return find(column.sources.front().form, column.item(), true);
}

const ItemColumn* Layout::mime_of(const ItemColumn& column) const {
  return find(column.sources.front().form, column.item(), true);
}

void Layout::add(ItemColumn column) {
  for (const auto& [form, item] : column.sources) {
    by_source.emplace(source_key(form, item, column.is_mime), columns.size());
  }
  columns.push_back(std::move(column));
}

void Layout::share(ItemColumn& column, const ItemColumn::Source& source) {
  for (ItemColumn* const shared : {&column, mime_of(column)}) {
    if (shared == nullptr) continue;
    shared->sources.push_back(source);
    by_source.emplace(source_key(source.form, source.item, shared->is_mime), shared - columns.data());
  }
}

void Layout::remove(const ItemColumn& column) {
  const ItemColumn* const mime = mime_of(column);
  by_source.clear();
  for (ItemColumn& other : std::exchange(columns, {})) {
    if (&other != &column && &other != mime) add(std::move(other));
  }
}

}  // namespace notestream::sinks
