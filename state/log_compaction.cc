#include "state/log_compaction.h"

#include <algorithm>
#include <memory_resource>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "base/log.h"

// As in Kafka: a pass notes the last offset of each key in a stretch that was never compacted, and then
// rewrites the log up to the end of that stretch. It goes from old to new, and each step is atomic, so after
// a crash no record is left whose tombstone is gone.
namespace notestream::state {
namespace {

constexpr std::size_t kMostPacksMerged = 16'384;

class Pass {
 public:
  Pass(LogStore& store, const Task& task) : store_(store), task_(task) {}

  // Returns the offset after the stretch.
  std::int64_t note_keys(std::int64_t offset, std::int64_t end, AppendTime cutoff, std::size_t most_keys) {
    for (; offset < end && last_.size() < most_keys; offset = read_.end) {
      load(offset);
      if (read_.latest > cutoff) break;
      for (PackCursor cursor(read_); const auto record = cursor.next();) note(*record);
    }
    return offset;
  }

  // Returns the weight of what is kept.
  std::int64_t rewrite(std::int64_t end) {
    std::vector<PackedRecord> kept;
    for (std::int64_t offset = 0; offset < end; offset = read_.end) {
      load(offset);
      kept.clear();
      std::size_t size = 0;
      bool dropped = false;
      for (PackCursor cursor(read_); const auto record = cursor.next();) {
        const auto last = last_.find(record->key);
        if (record->value && (last == last_.end() || last->second <= record->offset)) {
          kept.push_back(*record);
          size += record->key.size() + record->value->size();
        } else {
          dropped = true;
        }
      }
      if (merged_.bytes.size() + size > kPackSize || ends_.size() == kMostPacksMerged) store_merged();
      if (ends_.empty()) merged_.start(read_.first, read_.earliest);
      for (const PackedRecord& record : kept) merged_.add(record);
      ends_.push_back(read_.end);
      latest_ = read_.latest;
      differs_ = dropped || ends_.size() > 1;
    }
    store_merged();
    if (first_changed_) store_.free_space(*first_changed_, end, task_);
    task_.throw_if_stopped();
    return weight_;
  }

 private:
  void load(std::int64_t offset) {
    task_.throw_if_stopped();
    if (!store_.read(offset, read_)) throw Error("{} lacks offset {}", store_.folder().string(), offset);
  }

  void note(const PackedRecord& record) {
    if (const auto known = last_.find(record.key); known != last_.end()) {
      known->second = record.offset;
      return;
    }
    auto* key = static_cast<char*>(memory_.allocate(record.key.size() + 1, 1));
    std::ranges::copy(record.key, key);
    last_.emplace(std::string_view(key, record.key.size()), record.offset);
  }

  void store_merged() {
    if (ends_.empty()) return;
    merged_.end = ends_.back();
    merged_.latest = latest_;
    weight_ += LogStore::weight(merged_);
    if (differs_) {
      store_.replace(ends_, merged_);
      if (!first_changed_) first_changed_ = merged_.first;
    }
    ends_.clear();
    merged_.clear_bytes();
  }

  LogStore& store_;
  const Task& task_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<std::string_view, std::int64_t> last_{&memory_};
  Pack read_;

  Pack merged_;
  // Of the stored packs that `merged_` stands for.
  std::vector<std::int64_t> ends_;
  AppendTime latest_;
  bool differs_ = false;

  std::optional<std::int64_t> first_changed_;
  std::int64_t weight_ = 0;
};

}  // namespace

void compact_if_due(LogStore& store, AppendTime cutoff, const Task& task, std::size_t keys_in_one_pass) {
  try {
    for (auto due = store.due_compaction(cutoff); due; due = store.due_compaction(cutoff)) {
      Pass pass(store, task);
      const std::int64_t end = pass.note_keys(due->first, due->second, cutoff, keys_in_one_pass);
      if (end == due->first) return;
      store.note_compacted(end, pass.rewrite(end));
      log::debug("compacted {} up to offset {}", store.folder().string(), end);
    }
  } catch (const Stopped&) {
    log::debug("the next run goes on compacting {}", store.folder().string());
  }
}

}  // namespace notestream::state
