#include "tests/support/domino/rest_schema.h"

#include <algorithm>

#include "proto/text.h"

namespace notestream::testing {
namespace {

using Kind = RestField::Kind;

Kind widen(Kind a, Kind b) {
  if (a > b) std::swap(a, b);
  if (a == b || a == Kind::kUnknown || b == Kind::kRichText || a == Kind::kDate) return b;
  return Kind::kText;
}

Kind kind_of(const Item& item) {
  if (item.type() == Item::RICH_TEXT) return Kind::kRichText;
  if (item.number_ranges_size() + item.time_ranges_size() > 0) return Kind::kText;
  if (item.numbers_size() > 0) return Kind::kNumber;
  Kind kind = Kind::kUnknown;
  for (const std::string& text : item.texts()) kind = text.empty() ? kind : Kind::kText;
  for (const std::string& text : item.times()) {
    const Time time = Time::parse(text).value_or(Time());
    if (time.date) kind = widen(kind, time.clock ? Kind::kInstant : Kind::kDate);
    if (!time.date && time.clock) kind = Kind::kText;
  }
  return kind;
}

bool names(const std::set<std::string>& set, std::string_view name) {
  return std::ranges::any_of(set, [name](const std::string& one) { return same_name(one, name); });
}

}  // namespace

bool has_json_form(const Item& item) {
  return item.type() <= Item::TIME_LIST || item.type() == Item::RICH_TEXT;
}

std::string form_of(const Document& document) {
  if (document.place().kind() != Place::PROFILE) return document.place().form();
  const Item* form = find_item(document, "Form");
  return form != nullptr && form->texts_size() > 0 && !form->texts(0).empty() ? form->texts(0) : "Profile";
}

void RestSchema::update(const NotesModel& model, const RestOptions& options, bool options_changed) {
  const std::pair present(model.clock, model.notes.size());
  if (clock_and_size_ == present && !options_changed) return;
  clock_and_size_ = present;
  for (const auto& [unid, stored] : model.notes) {
    const auto [entry, fresh] =
        seen_.try_emplace(unid, Seen{.note_id = static_cast<std::uint32_t>(2294 + (4 * seen_.size()))});
    if (!fresh && entry->second.modified_in_file == stored.note.modified_in_file) continue;
    entry->second.modified_in_file = stored.note.modified_in_file;
    learn(stored.document);
  }
  apply(options);
}

void RestSchema::learn(const Document& document) {
  const std::string name = form_of(document);
  if (name.empty()) return;
  Learnt& form = learnt_.try_emplace(fold_name(name), Learnt{.name = name}).first->second;
  for (const Item& item : document.items()) {
    if (!has_json_form(item)) continue;
    RestField& field = form.fields[fold_name(item.name())];
    if (field.name.empty()) field.name = item.name();
    field.kind = widen(field.kind, kind_of(item));
    field.list =
        field.kind != Kind::kRichText && (field.list || item.type() == Item::TEXT_LIST ||
                                          item.type() == Item::NUMBER_LIST || item.type() == Item::TIME_LIST);
    if (item.names() && field.role.empty()) field.role = "names";
    if (item.authors() && field.role != "readers") field.role = "authors";
    if (item.readers()) field.role = "readers";
  }
}

void RestSchema::apply(const RestOptions& options) {
  forms_.clear();
  for (auto [key, learnt] : learnt_) {
    if (names(options.hidden_forms, key)) continue;
    learnt.fields[fold_name("Form")] = {.name = "Form"};
    learnt.fields[fold_name("$Conflict")] = {.name = "$Conflict"};
    if (options.lists_files)
      learnt.fields[fold_name("$FILES")] = {.name = "$FILES", .kind = Kind::kFiles, .list = true};
    const std::set<std::string>* modes = &options.modes;
    for (const auto& [name, own] : options.modes_of_form) modes = same_name(name, key) ? &own : modes;
    RestForm& form = forms_[key] = {.name = learnt.name};
    for (const auto& [name, field] : learnt.fields) {
      if (!name.starts_with('$') && field.name != "Form") form.design.push_back(field);
    }
    for (const std::string& mode : *modes) {
      std::vector<RestField>& fields = form.modes[mode];
      const auto only = options.fields_of_mode.find(mode);
      for (const auto& [name, field] : learnt.fields) {
        if (names(options.hidden_fields, name)) continue;
        if (only != options.fields_of_mode.end() && !names(only->second, name)) continue;
        fields.push_back(field);
        if (names(options.single_valued_fields, name)) fields.back().list = false;
      }
    }
  }
}

const RestForm* RestSchema::form(const Document& document) const {
  const auto found = forms_.find(fold_name(form_of(document)));
  return found == forms_.end() ? nullptr : &found->second;
}

std::uint32_t RestSchema::note_id(const Unid& unid) const {
  const auto found = seen_.find(unid);
  return found == seen_.end() ? 0 : found->second.note_id;
}

}  // namespace notestream::testing
