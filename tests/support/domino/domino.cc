#include "tests/support/domino/domino.h"

namespace notestream::testing {

bool Domino::can_read(const Document& document) const {
  if (access_level < 2) return false;
  bool restricted = false;
  for (const Item& item : document.items()) {
    if (!item.readers() && !item.authors()) continue;
    for (const std::string& name : item.texts()) {
      if (name == user || roles.contains(name)) return true;
      restricted = restricted || (item.readers() && !name.empty());
    }
  }
  return !restricted;
}

}  // namespace notestream::testing
