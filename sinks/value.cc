#include "sinks/value.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iterator>

#include "base/error.h"
#include "proto/text.h"

namespace notestream::sinks {
namespace {

struct ElementInfo {
  std::string_view name;
  Storage storage;
};

// In the order of Element.
constexpr std::array<ElementInfo, 6> kElements{{{.name = "number", .storage = Storage::kNumber},
                                                {.name = "instant", .storage = Storage::kInstant},
                                                {.name = "date", .storage = Storage::kDate},
                                                {.name = "instant or date", .storage = Storage::kInstant},
                                                {.name = "time", .storage = Storage::kTime},
                                                {.name = "text", .storage = Storage::kText}}};
constexpr std::string_view kListSuffix = " list";

bool has_day(Element element) {
  return element == Element::kInstant || element == Element::kDate || element == Element::kInstantOrDate;
}

void append_as_text(std::string& out, const Value& value) {
  if (value.storage == Storage::kNumber) {
    append_number(out, value.number);
  } else {
    value.time().append_to(out);
  }
}

// A database may respell the numbers in JSON (1e+30 as 31 digits), so each is read and rendered again.
void append_numbers_as_texts(std::string& out, std::string_view json) {
  constexpr std::string_view kPunctuation = "[], \"";
  out += '[';
  for (std::size_t at = json.find_first_not_of(kPunctuation); at != std::string_view::npos;) {
    double number = 0;
    const auto [end, error] = std::from_chars(&json[at], std::to_address(json.end()), number);
    if (error != std::errc()) throw Error("a stored list of numbers holds something else");
    out += out.back() == '[' ? "\"" : ",\"";
    append_number(out, number);
    out += '"';
    at = json.find_first_not_of(kPunctuation, static_cast<std::size_t>(end - json.data()));
  }
  out += ']';
}

void append_as_list(std::string& out, const Value& value, Element element) {
  out += '[';
  if (element == Element::kNumber) {
    append_json_number(out, value.number);
  } else if (value.storage == Storage::kText) {
    append_json_string(out, value.text);
  } else {
    out += '"';
    append_as_text(out, value);
    out += '"';
  }
  out += ']';
}

}  // namespace

Storage Type::storage() const {
  return list ? Storage::kJson : kElements[static_cast<std::size_t>(element)].storage;
}

std::string Type::name() const {
  return std::string(kElements[static_cast<std::size_t>(element)].name).append(list ? kListSuffix : "");
}

std::optional<Type> Type::parse(std::string_view name) {
  const bool is_list = name.ends_with(kListSuffix);
  if (is_list) name.remove_suffix(kListSuffix.size());
  const auto index = std::ranges::find(kElements, name, &ElementInfo::name) - kElements.begin();
  if (index == std::ssize(kElements)) return std::nullopt;
  return Type{.element = static_cast<Element>(index), .list = is_list};
}

Type join(Type a, Type b) {
  Type joined{.element = a.element, .list = a.list || b.list};
  if (a.element != b.element) {
    joined.element = has_day(a.element) && has_day(b.element) ? Element::kInstantOrDate : Element::kText;
  }
  return joined;
}

Value Value::of(const Time& time) {
  if (!time.date && !time.clock) return {};
  const Storage with_date = time.clock ? Storage::kInstant : Storage::kDate;
  return {.storage = time.date ? with_date : Storage::kTime,
          .integer = time.instant().time_since_epoch().count()};
}

Time Value::time() const {
  Time time = Time::of(Instant(Hundredths(integer)));
  if (storage == Storage::kDate) time.clock.reset();
  if (storage == Storage::kTime) time.date.reset();
  return time;
}

Value widen(const Value& value, Type from, Type to, std::string& scratch) {
  if (to.has_date_column()) return {.storage = Storage::kInstant, .integer = value.integer};
  // Lists of anything but numbers are lists of strings already.
  if (from == to || (from.list && from.element != Element::kNumber)) return value;
  scratch.clear();
  if (from.list) {
    append_numbers_as_texts(scratch, value.text);
  } else if (to.list) {
    append_as_list(scratch, value, to.element);
  } else {
    append_as_text(scratch, value);
  }
  return {.storage = to.storage(), .text = scratch};
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  std::size_t copied = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto c = static_cast<unsigned char>(text[i]);
    if (c >= ' ' && c != '"' && c != '\\') continue;
    out.append(text, copied, i - copied);
    copied = i + 1;
    if (c == '\n') {
      out += "\\n";
    } else if (c < ' ') {
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", c);
    } else {
      out.append(1, '\\').append(1, text[i]);
    }
  }
  out.append(text, copied) += '"';
}

void append_json_number(std::string& out, double number) {
  const bool quoted = !std::isfinite(number);
  if (quoted) out += '"';
  append_number(out, number);
  if (quoted) out += '"';
}

}  // namespace notestream::sinks
