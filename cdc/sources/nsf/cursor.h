#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/time.h"

namespace notestream::cdc::nsf {

// What a scan remembers of a file, so that the next one reads only the buckets that changed.
struct Cursor {
  // Neighbouring summary buckets: one, unless the file has so many that the cursor would grow large.
  struct Group {
    std::uint64_t digest = 0;  // Of the buckets' descriptors.
    std::uint32_t live_notes = 0;
    std::uint32_t ids = 0;  // The group's share of the ID table's fingerprint, cut to 32 bits.
  };

  // Nothing for bytes that encode() did not give.
  static std::optional<Cursor> decode(std::string_view bytes);
  std::string encode() const;

  std::string file_stamp;
  std::string database_id;
  // For a closed file the since-timestamp that the scan gave out; for an open one, that which it was given.
  std::optional<Instant> since;
  std::uint32_t group_size = 1;
  std::vector<Group> groups;  // Empty for an open file, whose descriptors lag.
};

}  // namespace notestream::cdc::nsf
