#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "stream/log.h"
#include "stream/pieces.h"

namespace notestream::stream {

// Turns a log's records into whole events. Keep one for the life of its Reader, which must outlive it.
//
// An event with pieces is given when its last piece is read. One that lacks a piece is passed over: its
// writer died or was refused, or compaction took the piece, and in each case a later event of the document
// follows.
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
  Bookmark bookmark() const;
  // Drops what was read of an unfinished event, for a partition that the Reader has given up or moved in.
  void forget(Partition partition) { unfinished_.erase(partition); }
  // `visit` sees each event that has pieces as it is in the log, whether or not they all follow.
  void on_split_event(std::function<void(Event&)> visit) { on_split_event_ = std::move(visit); }
  Reader& records() const { return records_; }

 private:
  struct Unfinished {
    Bookmark::Next start;  // Its offset, with the history of its own record.
    std::string record;
    std::string unid;
    std::uint64_t version;
    Assembly assembly;
  };
  void start(const Record& record, Event& event);
  void add_piece(Partition partition, const Event& piece);
  std::optional<Entry> finish(Partition partition, Event& event);

  Reader& records_;
  std::map<Partition, Unfinished> unfinished_;
  std::function<void(Event&)> on_split_event_;
  std::string finished_record_;  // Not empty just after an event with pieces was given.
};

}  // namespace notestream::stream
