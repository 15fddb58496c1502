#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/tally.h"
#include "proto/unid.h"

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
  Changes changes;                                  // Those that the log acknowledged.
  std::uint64_t failed = 0;                         // Documents that the last run could not read.
  std::vector<Unid> failed_unids;                   // The first of them.
  std::optional<std::chrono::days> purge_interval;  // As the last run found it.
  Tally tally;
};

}  // namespace notestream::cdc
