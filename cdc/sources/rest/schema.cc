#include "cdc/sources/rest/schema.h"

#include <fmt/core.h>

#include <algorithm>

#include "cdc/notes/item_codes.h"
#include "cdc/notes/sha.h"
#include "proto/text.h"

namespace notestream::rest {
namespace {

namespace flag = notes::item_flag;

template <typename Map>
auto find_in_any_case(const Map& map, std::string_view name) {
  const auto found = map.find(name);
  return found != map.end() ? found : map.find(fold_name(name));
}

std::uint16_t flags_of(std::string_view word) {
  if (same_name(word, "readers")) return flag::kReaders | flag::kNames;
  if (same_name(word, "authors") || same_name(word, "readwriters")) return flag::kAuthors | flag::kNames;
  return same_name(word, "names") ? flag::kNames : 0;
}

Field field_of(Json declared) {
  Field field{.item_name = std::string(declared.is_text() ? declared.text() : declared["name"].text()),
              .is_list = declared["type"].text() == "array"};
  for (const Json level : {declared, declared["items"]}) {
    const std::string_view format = level["format"].text();
    field.is_time = field.is_time || format == "date" || format == "date-time";
    field.is_rich_text = field.is_rich_text || format == "richtext";
    field.flags |= flags_of(format);
    level["itemFlags"].each([&](Json word) { field.flags |= flags_of(word.text()); });
  }
  if (!field.is_rich_text) field.flags |= flag::kSummary;
  return field;
}

Json mode_of(Json form, std::string_view name) {
  Json found;
  form["formModes"].each([&](Json mode) {
    if (same_name(mode["modeName"].text(), name)) found = mode;
  });
  return found;
}

// Empty for one that admits every document.
std::string_view read_formula(Json mode) {
  const std::string_view formula = mode["readAccessFormula"]["formula"].text();
  return same_name(formula, "@True") || same_name(formula, "@All") ? "" : formula;
}

Item::Type type_of(const Field& field, Json declared) {
  if (field.is_rich_text) return Item::RICH_TEXT;
  if (field.is_time) return field.is_list ? Item::TIME_LIST : Item::TIME;
  const std::string_view type = (field.is_list ? declared["items"] : declared)["type"].text();
  if (type == "number" || type == "integer") return field.is_list ? Item::NUMBER_LIST : Item::NUMBER;
  return field.is_list ? Item::TEXT_LIST : Item::TEXT;
}

void add_field(Form& form, cdc::FormDesign& design, Json declared, std::vector<std::string>& shape) {
  if (declared["fieldAccess"].text() == "WO") return;
  const Field field = field_of(declared);
  std::string_view key = declared["externalName"].text();
  if (key.empty()) key = field.item_name;
  if (field.item_name != kFilesField && form.find(key) == nullptr) {
    design.fields.push_back({.name = field.item_name, .type = type_of(field, declared)});
  }
  form.fields.emplace(key, field);
  form.fields.emplace(fold_name(key), field);
  shape.push_back(fmt::format("field {}\n{}\n{}\n{}", form.name, field.item_name, key, field.flags));
  for (const Json level : {declared, declared["items"]}) {
    for (const char* trait : {"type", "format", "fieldGroup"}) (shape.back() += '\n') += level[trait].text();
  }
}

}  // namespace

const Field* Form::find(std::string_view key) const {
  const auto found = find_in_any_case(fields, key);
  return found == fields.end() ? nullptr : &found->second;
}

bool Form::has_item(std::string_view item_name) const {
  return std::ranges::any_of(fields,
                             [&](const auto& field) { return same_name(field.second.item_name, item_name); });
}

Schema::Schema(Json scope, std::string mode)
    : mode_(std::move(mode)), allows_queries_(scope["dqlAccess"].boolean().value_or(true)) {
  std::vector<std::string> shape = {"mode " + mode_, "queries " + scope["dqlFormula"].spelling(),
                                    "decryption " + scope["allowDecryption"].spelling()};
  scope["forms"].each([&](Json declared) {
    const Json read = mode_of(declared, mode_);
    Form form{.name = std::string(declared["formName"].text()),
              .has_mode = read.is_object(),
              .has_read_formula = !read_formula(read).empty()};
    std::vector<std::string> names = declared["alias"].texts();
    names.push_back(form.name);
    scope["formAliases"].each_member([&](std::string_view alias, Json target) {
      if (same_name(target.text(), form.name)) names.emplace_back(alias);
    });
    for (const std::string& name : names) {
      names_.emplace(name, forms_.size());
      names_.emplace(fold_name(name), forms_.size());
      if (form.has_mode) shape.push_back(fmt::format("name {}\n{}", form.name, name));
    }
    if (form.has_mode) {
      cdc::FormDesign& design = designs_.emplace_back(cdc::FormDesign{.names = names});
      std::erase(design.names, form.name);
      design.names.insert(design.names.begin(), form.name);
      for (const char* list : {"fields", "readAccessFields"})
        read[list].each([&](Json field) { add_field(form, design, field, shape); });
      shape.push_back(fmt::format("formulas {}\n{}\n{}", form.name, read_formula(read),
                                  read["onLoad"]["formula"].text()));
      const Json narrow = mode_of(declared, "dql");
      if (!narrow || (!read_formula(narrow).empty() && read_formula(narrow) != read_formula(read)))
        listing_mode_ = mode_;
    }
    forms_.push_back(std::move(form));
  });
  fingerprint_ = fingerprint_of(std::move(shape));
}

const Form* Schema::find(std::string_view name) const {
  const auto found = find_in_any_case(names_, name);
  return found == names_.end() ? nullptr : &forms_[found->second];
}

std::string fingerprint_of(std::vector<std::string> parts) {
  std::ranges::sort(parts);
  notes::Sha sha(notes::Sha::Kind::kSha256);
  for (const std::string& part : parts) sha.add({part.c_str(), part.size() + 1});
  return sha.hex().substr(0, 32);
}

}  // namespace notestream::rest
