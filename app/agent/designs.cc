#include "app/agent/designs.h"

#include <algorithm>
#include <unordered_map>

#include "app/agent/mapping_file.h"
#include "base/log.h"
#include "proto/text.h"

namespace notestream::app {
namespace {

using sinks::Mapping;
using sinks::PinnedType;

PinnedType::Kind kind_of(Item::Type type) {
  using enum PinnedType::Kind;
  if (type == Item::TEXT_LIST || type == Item::NUMBER_LIST || type == Item::TIME_LIST) return kList;
  if (type == Item::NUMBER) return kNumber;
  return type == Item::TIME ? kInstant : kText;
}

void declare(const cdc::FormDesign& design, Mapping::FormRule& form) {
  std::unordered_map<std::string, std::size_t> known;
  for (std::size_t i = 0; i < form.items.size(); ++i) known.emplace(fold_name(form.items[i].item), i);
  for (const cdc::FormDesign::Field& field : design.fields) {
    const auto [entry, is_new] = known.emplace(fold_name(field.name), form.items.size());
    if (is_new) form.items.push_back({.item = field.name, .origin = "the design of " + form.place.form()});
    std::optional<PinnedType>& declared = form.items[entry->second].declared;
    if (!declared) declared = PinnedType{.kind = kind_of(field.type)};
  }
}

}  // namespace

void declare_fields(const std::vector<cdc::FormDesign>& designs, Mapping& mapping) {
  for (const cdc::FormDesign& design : designs) {
    for (const std::string& name : design.names) {
      Place place;
      place.set_form(name);
      const auto rule = std::ranges::find_if(
          mapping.forms, [&place](const Mapping::FormRule& form) { return same_place(form.place, place); });
      if (rule != mapping.forms.end()) {
        declare(design, *rule);
      } else if (&name == &design.names.back()) {
        // Notes saves documents under the last name. A table for each other one would mostly stay empty.
        mapping.forms.push_back({.place = place, .origin = "the design of " + name});
        declare(design, mapping.forms.back());
      }
    }
  }
}

std::unique_ptr<cdc::Source> open_with_designs(Settings& settings, Task& task) {
  cdc::SourceOptions options = settings.source;
  options.scratch = std::filesystem::temp_directory_path();
  auto source = cdc::make_source(options);
  source->open();
  if (!settings.design_columns) return source;
  auto designs = source->designs(task);
  if (!designs || designs->empty()) {
    log::warn("--design-columns adds nothing: {} {}", settings.name,
              designs ? "holds no form designs" : "is a kind of source that cannot read designs");
    return source;
  }
  cdc::Filter filter(settings.filter);
  for (cdc::FormDesign& design : *designs) {
    std::erase_if(design.names,
                  [&, last = design.names.empty() ? "" : design.names.back()](const auto& name) {
                    return filter.excludes_form(name) || filter.excludes_form(last);
                  });
    std::erase_if(design.fields, [&filter](const auto& field) { return filter.excludes_item(field.name); });
  }
  sinks::Mapping mapping = copy_of(settings.sink.mapping);
  declare_fields(*designs, mapping);
  settings.sink.mapping = std::make_shared<sinks::Mapping>(std::move(mapping));
  return source;
}

}  // namespace notestream::app
