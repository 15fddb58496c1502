#pragma once

#include <cstdint>
#include <string>

namespace notestream {

// One line of what `check` reports.
struct Finding {
  enum class Level : std::uint8_t { kFine, kWarning, kFault };

  std::string name;  // In snake_case, like a tally's.
  std::string value;
  Level level = Level::kFine;
  std::string advice;  // What to change, unless it is fine.
};

}  // namespace notestream
