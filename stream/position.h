#pragma once

#include <chrono>
#include <string_view>
#include <variant>
#include <vector>

#include "stream/log.h"

namespace notestream::stream {

// A place in a log, as a user names it. Log::locate() turns it into a bookmark.
struct Position {
  struct Beginning {};
  struct End {};
  // The partitions that are not named are at their end.
  using Offsets = std::map<Partition, Offset>;
  // The first record that was appended then or later.
  using Time = std::chrono::sys_time<std::chrono::milliseconds>;

  // A lone offset holds for every partition that reaches it.
  std::variant<Beginning, End, Offset, Offsets, Time> place;
};

// Throws UsageError.
Position parse_position(std::string_view text);

// For the logs: the offset in each partition of any position but a time, given each one's first offset and
// the one after its last. Throws Error for a position that the log lacks.
std::vector<std::int64_t> offsets_at(const Position& position, const std::vector<std::int64_t>& starts,
                                     const std::vector<std::int64_t>& ends);

// The earlier of the two in each partition of `a`. Both are in the same log.
Bookmark earlier(Bookmark a, const Bookmark& b);

// As partition:offset,...
std::string describe(const Bookmark& bookmark);

}  // namespace notestream::stream
