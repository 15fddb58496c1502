#pragma once

#include <string_view>

#include "cdc/formula/tree.h"
#include "cdc/formula/zone.h"

namespace notestream::formula {

// Throws UsageError with the place of the first fault.
Tree parse(std::string_view source, const Zone& zone, Arena& constants);

}  // namespace notestream::formula
