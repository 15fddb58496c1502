#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>

#include "base/task.h"

namespace notestream::state {

class Store;

// The records of an embedded log, in packs of consecutive offsets. Thread-safe. It reads beside a writer in
// another process until open_to_write() makes this one the writer.
class LogStore {
 public:
  struct Head {
    std::string log_id;
    std::int64_t end = 0;  // The offset after the last durable record.
    std::string history;   // Before `end`. Known to the writer only.
    // Grows whenever the folder is opened again, after which it may hold another history.
    std::uint64_t opening = 0;
  };

  struct Pack {
    std::int64_t first = 0;
    std::chrono::sys_time<std::chrono::milliseconds> appended;
    std::string history;
    std::string bytes;
  };

  explicit LogStore(std::filesystem::path folder);
  ~LogStore();

  // Creates the log unless it exists. Costs nothing after the first call.
  void open_to_write();
  // Stores `bytes` as the next `count` records.
  void append(std::string_view bytes, std::uint32_t count);
  // Makes every record durable, and only then visible.
  Head sync();

  // Nothing when the log does not exist.
  std::optional<Head> head();
  // The same, once the head differs from `known`, `longest` has passed or the task is stopped.
  std::optional<Head> wait(const Head& known, std::chrono::milliseconds longest, const Task& task);
  // Replaces `pack` with the one that holds `offset`. False when there is none.
  bool read(std::int64_t offset, Pack& pack) const;
  // Names the history of the records before `offset`: a restored folder gives the offsets that it reuses
  // another name. Empty for offset 0, and nothing past the last record.
  std::optional<std::string> history(std::int64_t offset) const;

  const std::filesystem::path& folder() const { return folder_; }

 private:
  void follow_writer();
  void publish(Head head);
  Head published() const;

  const std::filesystem::path folder_;

  // Held by whoever writes, catches up or opens. Taken before the other two.
  std::mutex change_mutex_;
  std::string identity_;
  std::string history_;
  std::int64_t history_start_ = 0;
  std::int64_t appended_end_ = 0;
  std::string value_;

  // Replacing `store_` takes this and `change_mutex_`, so either is enough to use it.
  mutable std::shared_mutex store_mutex_;
  std::unique_ptr<Store> store_;

  mutable std::mutex head_mutex_;
  std::condition_variable_any head_changed_;
  Head head_;
  std::atomic<bool> writing_ = false;
};

}  // namespace notestream::state
