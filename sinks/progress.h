#pragma once

#include <cstdint>
#include <string>

#include "sinks/database.h"
#include "stream/log.h"

namespace notestream::sinks {

inline constexpr std::int64_t kTablesFormat = 1;

// Whose the tables are and how far they have come: _notestream_source and _notestream_offsets.
struct Progress {
  std::string replica_id;
  // Grows with each change to the catalogue, which tells other sinks to read it again.
  std::int64_t catalog_version = 0;
  stream::Bookmark bookmark;
};

bool has_progress(Database& database);
void create_progress(Database& database, const std::string& source);
// 16 hex digits that no other target has.
std::string read_target_id(Database& database);
// Throws Error for tables of a newer format or of another source.
Progress read_progress(Database& database, const std::string& source);
// Makes running sinks read the catalogue again.
void raise_catalog_version(Database& database);
// Writes what differs from `stored`, which was read in this transaction.
void write_progress(Database& database, const Progress& stored, const Progress& next);

// `stored`, with the partitions moved that differ between `from` and `to`. Throws Contention if one of
// them is no longer at `from`, since another sink has then applied these events.
stream::Bookmark advance(stream::Bookmark stored, const stream::Bookmark& from, const stream::Bookmark& to);

}  // namespace notestream::sinks
