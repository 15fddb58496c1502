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
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/task.h"
#include "state/pack.h"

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

  struct History {
    std::int64_t first = 0;
    std::string name;
  };

  explicit LogStore(std::filesystem::path folder);
  ~LogStore();

  // Creates the log unless it exists. Costs nothing after the first call.
  void open_to_write();
  // Gives the pack, whose records all have one time, the next offsets and the time `now`, or the last pack's
  // if the clock went back.
  void append(Pack& pack, AppendTime now);
  // Makes every record durable, and only then visible.
  Head sync();

  // Nothing when the log does not exist.
  std::optional<Head> head();
  // The same, once the head differs from `known`, `longest` has passed or the task is stopped.
  std::optional<Head> wait(const Head& known, std::chrono::milliseconds longest, const Task& task);
  // Replaces `pack` with the one that holds `offset`. False when there is none.
  // `histories` gets those from the record before `offset` to the pack's last.
  bool read(std::int64_t offset, Pack& pack, std::vector<History>* histories = nullptr);
  // Of the first record that was appended at `time` or later, and `end` at most.
  std::int64_t offset_at(AppendTime time, std::int64_t end);
  // Names the history of the records before `offset`: a restored folder gives the offsets that it reuses
  // another name. Empty for offset 0, and nothing past the last record.
  std::optional<std::string> history(std::int64_t offset) const;

  // For compaction, by the writer. What a pack costs to go through, in bytes.
  static std::int64_t weight(const Pack& pack);
  // The durable offsets that were never compacted, once those appended up to `cutoff` outweigh the others.
  std::optional<std::pair<std::int64_t, std::int64_t>> due_compaction(AppendTime cutoff);
  // Atomically puts `pack` in place of those with these ends.
  void replace(std::span<const std::int64_t> ends, const Pack& pack);
  // Removes from the disk what was replaced between the two offsets.
  void free_space(std::int64_t first, std::int64_t end, const Task& task);
  void note_compacted(std::int64_t end, std::int64_t kept_weight);

  const std::filesystem::path& folder() const { return folder_; }

 private:
  // When the next compaction is worth its cost.
  struct Schedule {
    std::int64_t compacted_end = 0;
    // The weight that is still to be appended. Once none is, `reached` is when the last of it was.
    std::int64_t lacking = 0;
    AppendTime reached;

    void count(const Pack& pack);
    std::string bytes(AppendTime last_time) const;
  };

  bool read_once(std::int64_t offset, Pack& pack, std::vector<History>* histories) const;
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
  AppendTime last_time_;
  Schedule schedule_;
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
