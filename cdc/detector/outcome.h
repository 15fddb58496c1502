#pragma once

#include <cstdint>

#include "base/tally.h"

namespace notestream::cdc {

struct Changes {
  std::uint64_t created = 0;
  std::uint64_t updated = 0;
  std::uint64_t deleted = 0;

  std::uint64_t total() const { return created + updated + deleted; }

  Changes& operator+=(const Changes& other) {
    created += other.created;
    updated += other.updated;
    deleted += other.deleted;
    return *this;
  }
};

// What runs have done, failed ones too.
struct Outcome {
  Changes changes;           // Those that the log acknowledged.
  std::uint64_t failed = 0;  // Documents that the last run could not read.
  Tally tally;
};

}  // namespace notestream::cdc
