#include "app/agent/mapping_file.h"

#include <algorithm>
#include <map>

#include "app/agent/mapping_rows.h"
#include "app/agent/values.h"
#include "sinks/names.h"
#include "sinks/rules.h"

namespace notestream::app {
namespace {

using sinks::Mapping;
using sinks::PinnedType;
using ItemRule = Mapping::ItemRule;

template <typename Parse>
auto parse_cell(const MappingRow& row, std::string_view header, const std::string& text, Parse parse) {
  try {
    return text.empty() ? std::nullopt : std::optional(parse(text));
  } catch (const UsageError& error) {
    throw UsageError("{}: {}: {}", row.origin, header, error.what());
  }
}

bool parse_yes(const std::string& text) {
  const auto is = [&text](std::string_view word) { return same_name(word, text); };
  if (std::ranges::any_of(std::array{"yes", "y", "true", "1", "x", "ja", "wahr"}, is)) return true;
  if (std::ranges::any_of(std::array{"no", "n", "false", "0", "nein", "falsch"}, is)) return false;
  throw UsageError("'{}' is neither yes nor no", text);
}

Place::Kind parse_kind(const std::string& text) {
  return parse_choice<Place::Kind>(
      text, {{"document", Place::DOCUMENT}, {"conflict", Place::CONFLICT}, {"profile", Place::PROFILE}});
}

// Also with the suffix of a name that was taken, or too long for some target.
bool is_usual(const std::string& name, const sinks::WantedName& wanted) {
  const std::string plain = wanted.stem + wanted.ending;
  if (same_name(name, plain)) return true;
  const std::string suffixed = sinks::free_name(
      wanted, std::string::npos, [&plain](const std::string& other) { return other == plain; });
  const std::size_t tail = suffixed.size() - suffixed.rfind('_', suffixed.size() - wanted.ending.size() - 1);
  if (name.size() <= tail) return false;
  const std::size_t stem = name.size() - tail;
  return same_name(name, suffixed.substr(0, stem) + suffixed.substr(suffixed.size() - tail));
}

bool is_usual_table(const std::string& name, const Place& place) {
  return is_usual(name, sinks::usual_table_name(place.kind(), place.form()));
}

bool is_usual_column(const ItemRule& rule) {
  return is_usual(rule.column, {.stem = sinks::plain_name(rule.item), .ending = "", .origin = rule.item});
}

[[noreturn]] void contradiction(const std::string& origin, std::string_view header,
                                const std::string& earlier) {
  throw UsageError("{}: {} contradicts {}; make them agree", origin, header,
                   std::string_view(earlier).substr(earlier.rfind("row ")));
}

// The rows of one form, wherever they stand in the file.
class FormRows {
 public:
  FormRows(Place place, const std::string& origin) {
    rule_.place = std::move(place);
    rule_.origin = origin;
  }

  void add(const MappingRow& row) {
    const bool keep = parse_cell(row, "Keep", row.keep, parse_yes).value_or(true);
    ItemRule item{.item = row.item,
                  .keep = keep,
                  .column = row.column,
                  .type = parse_cell(row, "Pin type", row.pin_type, PinnedType::parse),
                  .index = parse_cell(row, "Index", row.index, parse_yes).value_or(false),
                  .declared = parse_cell(row, "Design type", row.design_type, PinnedType::parse),
                  .origin = row.origin};
    if (!row.item.empty()) {
      if (!row.table.empty()) repeated_tables_.try_emplace(fold_name(row.table), row.table, row.origin);
      add_item(std::move(item));
      return;
    }
    if (!item.column.empty() || item.type || item.index || item.declared) {
      throw UsageError("{}: Item is empty, but Column, Pin type, Index and Design type are for items",
                       row.origin);
    }
    if (has_own_row_ && keep != rule_.keep) contradiction(row.origin, "Keep", rule_.origin);
    if (has_own_row_ && !same_table(row.table, rule_.table)) contradiction(row.origin, "Table", rule_.origin);
    has_own_row_ = true;
    rule_.keep = keep;
    rule_.table = row.table;
    rule_.origin = row.origin;
  }

  // The rule with its table as written, and with the items that ask for something.
  Mapping::FormRule finish() {
    // Who renames a table in the form's own row need not do so in each item's.
    const bool renamed = !same_table(rule_.table, "");
    for (const auto& [key, named] : repeated_tables_) {
      const auto& [table, origin] = named;
      if (renamed && same_table(table, "")) continue;
      if (rule_.table.empty()) std::tie(rule_.table, rule_.origin) = named;
      if (!same_table(table, rule_.table)) contradiction(origin, "Table", rule_.origin);
    }
    // A usual name that another item asks for too must reach check_mapping.
    std::map<std::string, int> uses;
    for (const ItemRule& item : rule_.items) uses[fold_name(item.column)] += item.keep ? 1 : 0;
    for (ItemRule& item : rule_.items) {
      if (is_usual_column(item) && (!item.keep || uses[fold_name(item.column)] < 2)) item.column.clear();
    }
    std::erase_if(rule_.items, [](const ItemRule& item) {
      return item.keep && item.column.empty() && !item.type && !item.index && !item.declared;
    });
    return std::move(rule_);
  }

 private:
  bool same_table(const std::string& a, const std::string& b) const {
    const auto usual = [this](const std::string& name) {
      return name.empty() || is_usual_table(name, rule_.place);
    };
    return same_name(a, b) || (usual(a) && usual(b));
  }

  void add_item(ItemRule item) {
    const auto [entry, is_new] = positions_.try_emplace(fold_name(item.item), rule_.items.size());
    if (is_new) {
      rule_.items.push_back(std::move(item));
      return;
    }
    const ItemRule& first = rule_.items[entry->second];
    const auto column = [](const ItemRule& rule) {
      return is_usual_column(rule) ? "" : fold_name(rule.column);
    };
    if (item.keep != first.keep) contradiction(item.origin, "Keep", first.origin);
    if (column(item) != column(first)) contradiction(item.origin, "Column", first.origin);
    if (item.type != first.type) contradiction(item.origin, "Pin type", first.origin);
    if (item.index != first.index) contradiction(item.origin, "Index", first.origin);
    if (item.declared != first.declared) contradiction(item.origin, "Design type", first.origin);
  }

  Mapping::FormRule rule_;
  bool has_own_row_ = false;
  std::map<std::string, std::size_t> positions_;  // In rule_.items, by folded name.
  // What item rows have under Table, and where first.
  std::map<std::string, std::pair<std::string, std::string>> repeated_tables_;
};

Mapping read_rules(const std::filesystem::path& path) {
  std::vector<FormRows> forms;
  std::map<std::pair<Place::Kind, std::string>, std::size_t> positions;
  const auto add = [&](const MappingRow& row) {
    Place place;
    place.set_kind(parse_cell(row, "Kind", row.kind, parse_kind).value_or(Place::DOCUMENT));
    place.set_form(row.form);
    const auto [entry, is_new] = positions.try_emplace({place.kind(), fold_name(row.form)}, forms.size());
    if (is_new) forms.emplace_back(std::move(place), row.origin);
    forms[entry->second].add(row);
  };
  read_mapping_rows(path, [&](const MappingRow& row) {
    add(row);
    if (row.exact_form == row.form && row.exact_item == row.item) return;
    if (row.keep.empty() || parse_yes(row.keep)) return;
    // Space around a name is most often a slip, but Notes allows it, and what is left out must stay out.
    MappingRow exact;
    exact.origin = row.origin;
    exact.kind = row.kind;
    exact.keep = row.keep;
    exact.form = row.exact_form;
    if (!row.item.empty()) exact.item = row.exact_item;
    add(exact);
  });

  Mapping mapping;
  // A usual name that another form asks for too is a rule: it merges the two.
  std::map<std::string, int> uses;
  for (FormRows& rows : forms) {
    const Mapping::FormRule& form = mapping.forms.emplace_back(rows.finish());
    uses[fold_name(form.table)] += form.keep ? 1 : 0;
  }
  for (Mapping::FormRule& form : mapping.forms) {
    if (is_usual_table(form.table, form.place) && (!form.keep || uses[fold_name(form.table)] < 2))
      form.table.clear();
  }
  std::erase_if(mapping.forms, [](const Mapping::FormRule& form) {
    return form.keep && form.table.empty() && form.items.empty();
  });
  return mapping;
}

}  // namespace

Mapping read_mapping(const std::filesystem::path& path) {
  try {
    Mapping mapping = read_rules(path);
    sinks::check_mapping(mapping);
    return mapping;
  } catch (const Error& error) {
    throw UsageError("{}", error.what());
  }
}

}  // namespace notestream::app
