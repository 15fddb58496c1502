#pragma once

#include <string>
#include <string_view>

#include "sinks/database.h"
#include "sinks/mapping.h"
#include "sinks/value.h"

// Values in pinned columns.
namespace notestream::sinks {

// In Applied::tally: the values that went to an ITEM__other.
inline constexpr std::string_view kMisfits = "values_kept_beside_pinned_columns";

Storage storage_of(const PinnedType& pin);
// Whether a column of that type needs no ITEM__other.
bool fits_all(const PinnedType& pin);
// The nearest type that widens.
Type loose_type(const PinnedType& pin);

// One of the two is NULL.
struct Fitted {
  Value value;
  Value other;
};

// The value exactly in the pinned type, or else as text. Both new and stored values go through here. The
// result can point into `scratch`.
Fitted fit(const Value& value, Type from, const PinnedType& pin, const Limits& limits, std::string& scratch);

}  // namespace notestream::sinks
