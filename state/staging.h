#pragma once

#include <google/protobuf/message_lite.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/unid.h"

// What spares the ledger most calls into RocksDB.
namespace notestream::state {

// Encoded entries that wait for a commit, the last one of each UNID. It keeps its memory when cleared.
class Staging {
 public:
  void put(const Unid& unid, const google::protobuf::MessageLite& entry);
  std::optional<std::string_view> find(const Unid& unid) const;
  // Each UNID's bytes with its entry, in rising order.
  std::vector<std::pair<std::string_view, std::string_view>> sorted() const;
  std::size_t size() const { return spans_.size(); }
  std::size_t bytes() const { return buffer_.size(); }
  void clear();

 private:
  struct Span {
    Unid unid;
    std::size_t start;
    std::size_t size;
  };
  std::size_t slot_of(const Unid& unid) const;
  std::string_view entry_at(const Span& span) const { return {&buffer_[span.start], span.size}; }

  std::string buffer_;
  std::vector<Span> spans_;
  // A hash table with linear probing, at most half full: 0, or one more than an index into `spans_`.
  std::vector<std::uint32_t> slots_;
};

// A Bloom filter that grows with its UNIDs. It stays below 9 MB, so beyond 3 million it errs more often.
class UnidFilter {
 public:
  void add(const Unid& unid);
  // Never false for one that was added.
  bool may_hold(const Unid& unid) const;

 private:
  // Each is larger than the one before, and the last takes the new UNIDs. One word has all the bits of a
  // UNID.
  std::vector<std::vector<std::uint64_t>> parts_;
  std::size_t in_last_part_ = 0;
};

}  // namespace notestream::state
