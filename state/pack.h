#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The embedded log stores its records in packs, since RocksDB has a cost for each value.
namespace notestream::state {

using AppendTime = std::chrono::sys_time<std::chrono::milliseconds>;

// Large enough to hide that cost, and small enough for the processor's cache.
inline constexpr std::size_t kPackSize = 256U << 10U;

struct PackedRecord {
  std::int64_t offset = 0;
  AppendTime appended;
  std::string_view key;
  std::optional<std::string_view> value;  // Nothing in a tombstone.
};

// What remains of the records from `first` to `end` - 1. Offsets and times only grow.
struct Pack {
  std::int64_t first = 0;
  std::int64_t end = 0;
  AppendTime earliest;  // No record is older.
  AppendTime latest;    // Nor newer.
  std::string bytes;

  // Empties it. Give it its records next, in order.
  void start(std::int64_t offset, AppendTime time);
  void add(const PackedRecord& record);
  void clear_bytes();
};

// Goes through a pack, which must outlive it unchanged.
class PackCursor {
 public:
  PackCursor() = default;
  explicit PackCursor(const Pack& pack) : unread_(pack.bytes), offset_(pack.first), time_(pack.earliest) {}

  // Throws Error for a damaged pack.
  std::optional<PackedRecord> next();

 private:
  std::string_view unread_;
  std::int64_t offset_ = 0;
  AppendTime time_;
};

}  // namespace notestream::state
