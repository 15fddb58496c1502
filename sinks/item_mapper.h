#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/tally.h"
#include "proto/event.h"
#include "sinks/database.h"
#include "sinks/value.h"

namespace notestream::sinks {

// What an item's name says about its column.
enum class ItemRole : std::uint8_t { kOrdinary, kAlwaysList, kBookkeeping, kParentReference, kLeftOut };
ItemRole role_of(std::string_view item_name);

// With U+FFFD for each NUL, which PostgreSQL refuses and at which SQLite's functions stop.
std::string without_nul(std::string_view text);

struct TypedValue {
  Type type;
  Value value;
};

// Turns Notes values into SQL values of the narrowest type, and counts what SQL cannot hold as it is. The
// text of a result lives until the next call, and no longer than the argument.
class ItemMapper {
 public:
  ItemMapper(Limits limits, Tally& tally) : limits_(std::move(limits)), tally_(tally) {}

  // Nothing stands for NULL, which gives a column no type.
  std::optional<TypedValue> map(const Item& item, ItemRole role, const Document& document);
  std::optional<TypedValue> text(std::string_view text);
  std::optional<TypedValue> readers(const Document& document);

 private:
  std::optional<TypedValue> time(const std::string& spelling);
  std::optional<TypedValue> list(const Item& item);
  std::optional<Element> list_element(const Item& item);
  double storable(double number);
  std::string_view storable(std::string_view text);

  Limits limits_;
  Tally& tally_;
  std::string json_;
  std::string element_;
  std::string replaced_;
};

}  // namespace notestream::sinks
