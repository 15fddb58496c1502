#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/event.h"

namespace notestream::sinks {

// A column type that the user has fixed. A value that does not fit it is kept beside the column.
struct PinnedType {
  enum class Kind : std::uint8_t { kInteger, kDecimal, kNumber, kText, kInstant, kDate, kTime, kList };

  Kind kind = Kind::kText;
  int size = 0;   // Of kText in characters, with 0 for any length; of kDecimal in digits.
  int scale = 0;  // Of kDecimal.

  // Takes name()'s spellings and SQL's usual ones, in any case. Throws UsageError, which lists the former.
  static PinnedType parse(std::string_view text);
  // integer, decimal(12,2), number, text, text(40), instant, date, time, list
  std::string name() const;

  bool operator==(const PinnedType&) const = default;
};

// What a user has decided about tables and columns. What it does not name is mapped as usual. Forms and items
// match in any case.
struct Mapping {
  struct ItemRule {
    std::string item;
    bool keep = true;
    std::string column;  // Empty for the usual name.
    std::optional<PinnedType> type;
    bool index = false;
    // A field of the form's design, with the type that it has there. Its column exists before any value.
    std::optional<PinnedType> declared;
    std::string origin;  // For messages: "mapping.xlsx, sheet Items, row 12".
  };

  struct FormRule {
    Place place;
    bool keep = true;
    std::string table;  // Empty for the usual name. Forms with one table are merged.
    std::vector<ItemRule> items;
    std::string origin;
  };

  std::vector<FormRule> forms;
  // Every item without a pinned type is text.
  bool all_text = false;
};

// Throws UsageError, with the origin, for rules that contradict each other or name what no table can have.
void check_mapping(const Mapping& mapping);

}  // namespace notestream::sinks
