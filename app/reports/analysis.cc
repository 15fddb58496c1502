#include "app/reports/analysis.h"

#include <xxhash.h>

#include <algorithm>
#include <set>

#include "app/agent/designs.h"
#include "app/agent/mapping_file.h"
#include "base/log.h"
#include "cdc/detector/read_selected.h"
#include "proto/text.h"
#include "sinks/names.h"

namespace notestream::app {
namespace {

bool is_empty(const Item& item) {
  if (item.type() == Item::UNAVAILABLE || !item.raw().empty() || !item.mime().empty()) return false;
  // To Notes, a list of one empty text is the empty text.
  const bool has_text = item.texts_size() > 1 || (item.texts_size() == 1 && !item.texts(0).empty());
  return !has_text && item.numbers_size() + item.number_ranges_size() + item.time_ranges_size() == 0 &&
         std::ranges::all_of(item.times(), &std::string::empty);
}

ItemAnalysis::Digest digest_of(const Item& item) {
  std::string bytes(1, static_cast<char>(item.type()));
  for (int i = 0; i < value_count(item); ++i) {
    append_value(bytes, item, i);
    bytes += '\0';
  }
  bytes.append(item.raw()).append(item.mime());
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

std::uint64_t characters(const std::string& text) {
  return static_cast<std::uint64_t>(
      std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80; }));
}

void count(const Item& item, std::uint64_t document, ItemAnalysis& counts) {
  if (std::exchange(counts.last_seen, document) != document) ++counts.documents;
  if (is_empty(item)) return;
  if (item.type() == Item::UNAVAILABLE) {
    counts.only_value.reset();
  } else if (counts.filled == 0) {
    counts.only_value = digest_of(item);
  } else if (counts.only_value && counts.only_value != digest_of(item)) {
    counts.only_value.reset();
  }
  if (std::exchange(counts.last_filled, document) != document) {
    ++counts.filled;
    ++counts.by_type.at(item.type());
  }
  counts.most_values = std::max(counts.most_values, static_cast<std::uint64_t>(value_count(item)));
  for (const std::string& text : item.texts()) {
    if (text.size() > counts.greatest_length) {
      counts.greatest_length = std::max(counts.greatest_length, characters(text));
    }
  }
}

std::string wanted_name(const std::string& mapped, std::string_view notes_name) {
  return mapped.empty() ? sinks::plain_name(notes_name) : fold_name(mapped);
}

// A name that two items want is left to the sink: spelt out, it would put both in one column.
void spell_out_columns(const std::vector<FormAnalysis*>& forms) {
  std::map<std::string, std::set<std::string>> wanted_by;
  for (const FormAnalysis* form : forms) {
    for (const auto& [key, item] : form->items) wanted_by[wanted_name(item.rule.column, key)].insert(key);
  }
  for (FormAnalysis* form : forms) {
    for (auto& [key, item] : form->items) {
      const std::string name = sinks::plain_name(key);
      if (item.rule.column.empty() && item.planned && item.planned->column == name &&
          wanted_by[name].size() == 1) {
        item.rule.column = name;
      }
    }
  }
}

bool same_in_all(const std::vector<FormAnalysis*>& forms, const std::string& key, const ItemAnalysis& item) {
  return std::ranges::all_of(forms, [&](const FormAnalysis* form) {
    const auto other = form->items.find(key);
    return other != form->items.end() && form->always_same(other->second) &&
           other->second.only_value == item.only_value;
  });
}

// What is left out of a form's documents is also left out of the conflicts and profiles of that name.
bool differs_in_followers(const Analysis::Forms& forms, const Place& place, const std::string& key,
                          const ItemAnalysis& item) {
  if (place.kind() != Place::DOCUMENT) return false;
  return std::ranges::any_of(std::array{Place::CONFLICT, Place::PROFILE}, [&](Place::Kind kind) {
    const auto form = forms.find({fold_name(place.form()), kind});
    if (form == forms.end()) return false;
    const auto other = form->second.items.find(key);
    return other != form->second.items.end() && other->second.filled > 0 &&
           (item.filled == 0 || other->second.only_value != item.only_value);
  });
}

}  // namespace

ItemAnalysis& FormAnalysis::item(const std::string& name) {
  if (const auto known = by_spelling.find(name); known != by_spelling.end()) return *known->second;
  const auto [entry, is_new] = items.try_emplace(fold_name(name));
  if (is_new) entry->second.rule.item = name;
  by_spelling.emplace(name, &entry->second);
  return entry->second;
}

Analysis::Analysis(const sinks::Mapping& mapping) {
  for (const sinks::Mapping::FormRule& rule : mapping.forms) {
    FormAnalysis& entry = form(rule.place);
    entry.rule = {.place = rule.place, .keep = rule.keep, .table = rule.table};
    for (const sinks::Mapping::ItemRule& item : rule.items) entry.item(item.item).rule = item;
  }
}

FormAnalysis& Analysis::form(const Place& place) {
  const auto [entry, is_new] = forms_.try_emplace({fold_name(place.form()), place.kind()});
  if (is_new) entry->second.rule.place = place;
  return entry->second;
}

void Analysis::add(const Document& document) {
  FormAnalysis& entry = form(document.place());
  ++entry.documents;
  for (const Item& item : document.items()) count(item, entry.documents, entry.item(item.name()));
}

void Analysis::enter(sinks::Plan plan) {
  // An existing target can have tables and columns of which the source knows nothing.
  const auto find = [this](const Place& place) {
    const auto found = forms_.find({fold_name(place.form()), place.kind()});
    return found == forms_.end() ? nullptr : &found->second;
  };
  for (const sinks::Plan::Table& table : plan.tables) {
    if (FormAnalysis* entry = find(table.place)) entry->planned_table = table.table;
  }
  for (sinks::Plan::Column& column : plan.columns) {
    FormAnalysis* entry = find(column.place);
    if (entry == nullptr) continue;
    const auto item = entry->items.find(fold_name(column.item));
    if (item != entry->items.end()) item->second.planned = std::move(column);
  }
  statements_ = std::move(plan.statements);
  spell_out_tables();
  for (const std::vector<FormAnalysis*>& forms : by_table()) spell_out_columns(forms);
}

// A name that two forms want is left to the sink: spelt out, it would merge them.
void Analysis::spell_out_tables() {
  std::map<std::string, int> wanted;
  for (const auto& [key, entry] : forms_) {
    if (key.second == Place::DOCUMENT) ++wanted[wanted_name(entry.rule.table, key.first)];
  }
  for (auto& [key, entry] : forms_) {
    const std::string name = sinks::plain_name(key.first);
    if (entry.rule.table.empty() && entry.planned_table == name && wanted[name] == 1) {
      entry.rule.table = name;
    }
  }
}

std::vector<std::vector<FormAnalysis*>> Analysis::by_table() {
  std::vector<std::vector<FormAnalysis*>> groups;
  std::map<std::string, std::size_t> positions;
  for (auto& [key, entry] : forms_) {
    const std::string& table = entry.planned_table;
    const std::size_t position =
        table.empty() ? groups.size() : positions.emplace(table, groups.size()).first->second;
    if (position == groups.size()) groups.emplace_back();
    groups[position].push_back(&entry);
  }
  return groups;
}

std::uint64_t Analysis::drop_constant() {
  std::uint64_t dropped = 0;
  for (const std::vector<FormAnalysis*>& forms : by_table()) {
    for (FormAnalysis* entry : forms) {
      if (entry->documents < 2) continue;
      for (auto& [key, item] : entry->items) {
        if (!item.rule.keep || (forms.size() > 1 && key == "form")) continue;
        if (item.filled > 0 && !same_in_all(forms, key, item)) continue;
        if (differs_in_followers(forms_, entry->rule.place, key, item)) continue;
        item.rule.keep = item.rule.index = false;
        item.planned.reset();
        ++dropped;
      }
    }
  }
  return dropped;
}

Analysis analyze(Settings settings, Task& task) {
  cdc::Filter filter(settings.filter);
  const auto source = open_with_designs(settings, task);
  settings.sink.url = settings.analyze.target.empty() ? "sqlite:" : settings.analyze.target;
  sinks::Planner planner(settings.sink);
  Analysis analysis(copy_of(settings.sink.mapping));

  const auto read = [&](Document& document) {
    analysis.add(document);
    planner.add(document);
  };
  const auto unreadable = [&analysis](const Unid& unid, std::string_view reason) {
    ++analysis.failed;
    log::error("cannot read document {}: {}", unid.text(), reason);
  };
  analysis.tally = cdc::read_selected(*source, filter, {.read = read, .unreadable = unreadable}, task).tally;
  analysis.enter(planner.finish());
  if (settings.analyze.drop_constant) analysis.tally.add("constant_items_dropped", analysis.drop_constant());
  return analysis;
}

std::string type_text(std::size_t item_type) {
  return fold_name(Item::Type_Name(static_cast<Item::Type>(item_type)));
}

}  // namespace notestream::app
