#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "stream/log.h"

namespace notestream::stream {

// Turns a log's records into whole events. Keep one for the life of its Reader, which must outlive it.
class EventReader {
 public:
  explicit EventReader(Reader& records) : records_(records) {}

  struct Entry {
    enum class Kind : std::uint8_t { kChange, kHeartbeat, kUndecodable };
    Kind kind = Kind::kChange;
    // Valid until the next call.
    Record record;
    std::string_view problem;  // Of an undecodable record.
  };
  // Fills `event`, unless the record is undecodable. Nothing once the reader has no more. Throws Error for an
  // event of a newer format.
  std::optional<Entry> next(Event& event);

  // Reading on from here gives every event that next() has not given.
  Bookmark bookmark() const { return records_.bookmark(); }
  Reader& records() const { return records_; }

 private:
  Reader& records_;
};

}  // namespace notestream::stream
