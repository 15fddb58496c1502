#include "sinks/item_mapper.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_set>

#include "proto/text.h"

namespace notestream::sinks {
namespace {

Element element_of(const Time& time) {
  if (time.is_instant()) return Element::kInstant;
  return time.date ? Element::kDate : Element::kTime;
}

TypedValue json_list(Element element, std::string_view json) {
  return {.type = {.element = element, .list = true}, .value = {.storage = Storage::kJson, .text = json}};
}

void separate(std::string& json) {
  if (json.size() > 1) json += ',';
}

bool is_list(const Item& item) {
  return item.type() == Item::TEXT_LIST || item.type() == Item::NUMBER_LIST || item.type() == Item::TIME_LIST;
}

bool is_unreadable(const Item& item) {
  return item.type() == Item::OPAQUE || item.type() == Item::ERROR || item.type() == Item::UNAVAILABLE;
}

bool repeats_parent(const Item& item, const Document& document) {
  return item.type() == Item::REFERENCE ||
         (item.texts_size() == 1 && item.texts(0) == document.parent_unid());
}

}  // namespace

ItemRole role_of(std::string_view item_name) {
  if (!item_name.starts_with('$')) return ItemRole::kOrdinary;
  const std::string name = fold_name(item_name);
  if (name == "$updatedby" || name == "$revisions") return ItemRole::kAlwaysList;
  if (name == "$file" || name == "$fonts" || name == "$signature") return ItemRole::kBookkeeping;
  return name == "$ref" ? ItemRole::kParentReference : ItemRole::kOrdinary;
}

std::string without_nul(std::string_view text) {
  std::string out;
  for (const char& c : text) out += c == '\0' ? std::string_view("\uFFFD") : std::string_view(&c, 1);
  return out;
}

std::optional<TypedValue> ItemMapper::map(const Item& item, ItemRole role, const Document& document) {
  if (item.type() == Item::ERROR) {
    tally_.add("error_values");
    return std::nullopt;
  }
  if (item.type() == Item::OPAQUE || item.type() > Item::Type_MAX) {
    tally_.add("opaque_items");
    return std::nullopt;
  }
  if (role == ItemRole::kBookkeeping || item.type() == Item::UNAVAILABLE) return std::nullopt;
  if (role == ItemRole::kParentReference && repeats_parent(item, document)) return std::nullopt;
  if (role != ItemRole::kAlwaysList && !is_list(item) && value_count(item) == 1) {
    if (item.texts_size() == 1) return text(item.texts(0));
    if (item.times_size() == 1) return time(item.times(0));
    if (item.numbers_size() == 1) {
      if ((limits_.finite_numbers_only && !std::isfinite(item.numbers(0))) ||
          (limits_.no_subnormal_numbers && std::fpclassify(item.numbers(0)) == FP_SUBNORMAL)) {
        tally_.add("numbers_stored_as_text");
        element_.clear();
        append_number(element_, storable(item.numbers(0)));
        return text(element_);
      }
      return TypedValue{.type = {.element = Element::kNumber}, .value = Value::of(storable(item.numbers(0)))};
    }
  }
  return list(item);
}

std::optional<TypedValue> ItemMapper::text(std::string_view text) {
  if (text.empty()) return std::nullopt;
  return TypedValue{.value = Value::of(storable(text))};
}

std::optional<TypedValue> ItemMapper::readers(const Document& document) {
  if (document.readers_unknown()) return json_list(Element::kText, "[]");
  const auto restricts = [](const Item& item) {
    return item.readers() && (is_unreadable(item) || !std::ranges::all_of(item.texts(), &std::string::empty));
  };
  if (std::ranges::none_of(document.items(), restricts)) return std::nullopt;
  std::unordered_set<std::string_view> listed;
  json_ = "[";
  for (const Item& item : document.items()) {
    if (item.readers() && is_unreadable(item)) return json_list(Element::kText, "[]");
    if (!item.readers() && !item.authors()) continue;
    for (const std::string& name : item.texts()) {
      if (name.empty() || !listed.insert(name).second) continue;
      separate(json_);
      append_json_string(json_, storable(name));
    }
  }
  return json_list(Element::kText, json_ += ']');
}

std::optional<TypedValue> ItemMapper::time(const std::string& spelling) {
  if (spelling.empty()) {
    tally_.add("zero_dates");
    return std::nullopt;
  }
  const std::optional<Time> parsed = Time::parse(spelling);
  if (!parsed || parsed->instant() < limits_.earliest || parsed->instant() > limits_.latest) {
    tally_.add("times_stored_as_text");
    return text(spelling);
  }
  return TypedValue{.type = {.element = element_of(*parsed)}, .value = Value::of(*parsed)};
}

std::optional<Element> ItemMapper::list_element(const Item& item) {
  std::optional<Type> type;
  const auto include = [&type](Type other) { type = join(type.value_or(other), other); };
  // To Notes, a list of one empty text is the empty text.
  const bool has_text = item.texts_size() > 1 || (item.texts_size() == 1 && !item.texts(0).empty());
  if (has_text || item.number_ranges_size() + item.time_ranges_size() > 0) include({});
  if (item.numbers_size() > 0) include({.element = Element::kNumber});
  for (const std::string& spelling : item.times()) {
    if (const auto mapped = time(spelling)) include(mapped->type);
  }
  return type ? std::optional(type->element) : std::nullopt;
}

std::optional<TypedValue> ItemMapper::list(const Item& item) {
  const std::optional<Element> element = list_element(item);
  if (!element) return std::nullopt;
  json_ = "[";
  const int count = value_count(item);
  for (int i = 0; i < count; ++i) {
    separate(json_);
    const int number = i - item.texts_size();
    if (number < 0) {
      append_json_string(json_, storable(item.texts(i)));
    } else if (element == Element::kNumber) {
      append_json_number(json_, storable(item.numbers(number)));
    } else if (number < item.numbers_size()) {
      append_number(json_ += '"', storable(item.numbers(number)));
      json_ += '"';
    } else {
      element_.clear();
      append_value(element_, item, i);
      if (element_.empty()) json_ += "null";  // A zero date.
      if (!element_.empty()) append_json_string(json_, storable(element_));
    }
  }
  return json_list(*element, json_ += ']');
}

// Neither SQLite nor jsonb keeps the sign of a zero or of a NaN. Were it kept anywhere, the text that a
// widening gives would depend on the types that the column has been through.
double ItemMapper::storable(double number) {
  if (std::isnan(number)) return std::numeric_limits<double>::quiet_NaN();
  if (number != 0 || !std::signbit(number)) return number;
  tally_.add("negative_zeros_stored_as_zero");
  return 0;
}

std::string_view ItemMapper::storable(std::string_view text) {
  if (text.find('\0') == std::string_view::npos) return text;
  tally_.add("texts_with_nul_replaced");
  return replaced_ = without_nul(text);
}

}  // namespace notestream::sinks
