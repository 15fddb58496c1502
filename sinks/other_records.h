#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/time.h"
#include "sinks/database.h"
#include "stream/log.h"

namespace notestream::sinks {

// The rows of _notestream_dead_letters.
std::uint64_t count_dead_letters(Database& database);

// A batch's records that change no document: dead letters and heartbeats.
class OtherRecords {
 public:
  static void create_tables(Database& database);

  void add_dead_letter(const stream::Record& record, std::string_view reason);
  void add_heartbeat(const v1::Heartbeat& heartbeat);
  // In the transaction that moves the offsets past them.
  void write(Database& database, const std::string& source, const std::string& log_id) const;

  bool empty() const { return letters_.empty() && !read_at_; }
  std::size_t dead_letters() const { return letters_.size(); }
  std::size_t bytes() const { return bytes_; }

 private:
  struct Letter {
    std::int64_t partition = 0;
    std::int64_t offset = 0;
    std::string key;
    std::string reason;
    std::string value;
  };

  void write_letters(Database& database, const std::string& log_id) const;

  std::vector<Letter> letters_;
  std::size_t bytes_ = 0;
  std::optional<Instant> read_at_;
  std::optional<Instant> since_;
};

}  // namespace notestream::sinks
