#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/time.h"

// The types of columns, their values, and how a value is rendered in a wider type.
namespace notestream::sinks {

// What a dialect has an SQL type for. kKey is text that sorts by its bytes. A kDecimal value is text: -12.50.
enum class Storage : std::uint8_t {
  kNull,
  kKey,
  kInteger,
  kNumber,
  kInstant,
  kDate,
  kTime,
  kDecimal,
  kText,
  kJson,
  kBytes
};

enum class Element : std::uint8_t { kNumber, kInstant, kDate, kInstantOrDate, kTime, kText };

// The type of an item's column, or of one value.
struct Type {
  Element element = Element::kText;
  bool list = false;

  Storage storage() const;
  // Whether the column has ITEM__date beside it.
  bool has_date_column() const { return element == Element::kInstantOrDate && !list; }

  // As _notestream_columns spells it.
  std::string name() const;
  static std::optional<Type> parse(std::string_view name);

  bool operator==(const Type&) const = default;
};

// The narrowest type that holds both. Commutative and associative, so the order of events cannot matter.
Type join(Type a, Type b);

// One cell. It does not own its text.
struct Value {
  Storage storage = Storage::kNull;
  // Also a time, in hundredths: since 1970 for kInstant and kDate, and since midnight for kTime.
  std::int64_t integer = 0;
  double number = 0;
  std::string_view text;

  static Value of(std::int64_t integer) { return {.storage = Storage::kInteger, .integer = integer}; }
  static Value of(double number) { return {.storage = Storage::kNumber, .number = number}; }
  static Value of(std::string_view text) { return {.storage = Storage::kText, .text = text}; }
  static Value of(const Time& time);

  bool null() const { return storage == Storage::kNull; }
  Time time() const;
};

// `value`, of type `from`, as a column of the wider type `to` holds it. Both new and stored values go through
// here. The result can point into `scratch`.
Value widen(const Value& value, Type from, Type to, std::string& scratch);

void append_json_string(std::string& out, std::string_view text);
// JSON has no NaN and no infinity, so these become strings.
void append_json_number(std::string& out, double number);

}  // namespace notestream::sinks
