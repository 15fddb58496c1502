#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cdc/sources/source.h"

namespace notestream::notes {

// What one design note says of a form's fields, before the notes that it refers to are known.
struct DesignNote {
  enum class Kind : std::uint8_t { kForm, kSubform, kSharedField, kOther };
  struct Part {
    enum class Kind : std::uint8_t { kField, kDisplayOnly, kSharedField, kSubform };
    Kind kind = Kind::kField;
    std::string name;
    Item::Type type = Item::TEXT;
  };

  // Takes "Name | Alias" apart.
  void add_names(std::string_view title);
  // $Flags tells forms from the subforms, pages, images and files that share their class.
  void set_flags(std::string_view flags);
  // An item as Notes stores it, but for `name`, which is UTF-8. Throws Malformed.
  void add_stored(std::string_view name, std::uint16_t type, std::string_view value);

  Kind kind = Kind::kForm;
  std::vector<std::string> names;
  std::vector<Part> parts;
};

// The forms among `notes`, each with the fields of its subforms and with its shared fields, and each name
// once.
std::vector<cdc::FormDesign> resolve_designs(const std::vector<DesignNote>& notes);

}  // namespace notestream::notes
