#include "stream/embedded_log.h"

#include <algorithm>

#include "base/log.h"
#include "state/log_compaction.h"
#include "stream/position.h"

namespace notestream::stream {
namespace {

using state::LogStore;

constexpr Partition kOnlyPartition{0};

state::AppendTime clock_time() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
}

LogStore::Head existing_head(std::optional<LogStore::Head> head, const LogStore& store) {
  if (!head) {
    throw TransientError(
        "there is no log in {}: run `capture` first, or pass --brokers if the log is in Kafka",
        store.folder().string());
  }
  return std::move(*head);
}

Bookmark bookmark_at(const std::string& log_id, std::int64_t offset, const std::string& history) {
  return {.log_id = log_id, .partitions = {{kOnlyPartition, {Offset(offset), history}}}};
}

// What the writers of one log share.
struct Compaction {
  std::chrono::milliseconds after;
  std::mutex running = {};
};

class EmbeddedWriter final : public Writer {
 public:
  EmbeddedWriter(LogStore& store, Compaction& compaction, const Task& task)
      : store_(store), compaction_(compaction), task_(task) {
    store_.open_to_write();
  }

  void append(const EventBatch& events) override {
    for (std::size_t i = 0; i < events.size(); ++i) add_record(events[i]);
    store_pack();
  }

  Bookmark flush() override {
    const LogStore::Head head = store_.sync();
    compact();
    return bookmark_at(head.log_id, head.end, head.history);
  }

 private:
  void add_record(const EventBatch::Entry& entry) {
    pack_.add({.offset = pack_.end,
               .key = entry.key,
               .value = entry.tombstone ? std::nullopt : std::optional(entry.bytes)});
    if (pack_.bytes.size() >= state::kPackSize) store_pack();
  }

  void store_pack() {
    if (pack_.bytes.empty()) return;
    store_.append(pack_, clock_time());
    pack_.start(0, {});
  }

  void compact() {
    const std::unique_lock lock(compaction_.running, std::try_to_lock);
    try {
      if (lock) state::compact_if_due(store_, clock_time() - compaction_.after, task_);
    } catch (const Error& error) {
      // The events are durable, and must not count as failed.
      log::warn("the log was not compacted: {}", error.what());
    }
  }

  LogStore& store_;
  Compaction& compaction_;
  const Task& task_;
  state::Pack pack_;
};

class EmbeddedReader final : public Reader {
 public:
  EmbeddedReader(LogStore& store, const Bookmark& from, const Task& task)
      : store_(store), task_(task), log_id_(from.log_id) {
    if (const auto found = from.partitions.find(kOnlyPartition); found != from.partitions.end()) {
      offset_ = static_cast<std::int64_t>(found->second.offset);
      history_ = found->second.history;
    }
    move_head(store_.head());
  }

  std::optional<Record> next() override {
    while (offset_ < head_.end) {
      if (!cursor_) load_pack();
      const auto record = cursor_->next();
      if (!record || record->offset >= head_.end) {
        move_to(std::min(pack_.end, head_.end));
        cursor_.reset();
      } else if (record->offset >= offset_) {
        move_to(record->offset + 1);
        if (!record->value) continue;
        return Record{.partition = kOnlyPartition, .offset = Offset(record->offset), .value = *record->value};
      }
    }
    return std::nullopt;
  }

  void wait(std::chrono::milliseconds longest) override {
    move_head(pending() > 0 ? store_.head() : store_.wait(head_, longest, task_));
  }

  Bookmark bookmark() const override { return bookmark_at(log_id_, offset_, history_); }

  std::uint64_t pending() const override { return std::max<std::int64_t>(head_.end - offset_, 0); }

 private:
  void move_head(std::optional<LogStore::Head> found) {
    LogStore::Head head = existing_head(std::move(found), store_);
    if (head.opening != head_.opening) {
      if (log_id_.empty()) log_id_ = head.log_id;
      if (head.log_id != log_id_) {
        throw LogMismatch("the log in {} is not the one that was read before", store_.folder().string());
      }
      const std::optional<std::string> history = store_.history(offset_);
      // A bookmark that was set back to an unfinished event names the history of that record, which proves
      // as much.
      if (!history || (history != history_ && store_.history(offset_ + 1) != history_)) fail_as_restored();
      history_ = *history;
      cursor_.reset();
    }
    head_ = std::move(head);
  }

  void load_pack() {
    if (!store_.read(offset_, pack_, &histories_)) fail_as_restored();
    // The folder may have been opened again since the head was checked.
    if (offset_ > 0 && histories_.front().name != history_) fail_as_restored();
    histories_entered_ = 0;
    cursor_.emplace(pack_);
  }

  // Within the pack.
  void move_to(std::int64_t offset) {
    offset_ = offset;
    while (histories_entered_ < histories_.size() && histories_[histories_entered_].first < offset_) {
      history_ = histories_[histories_entered_++].name;
    }
  }

  [[noreturn]] void fail_as_restored() const {
    throw LogMismatch("the log in {} lacks the records that were read up to offset {}, as after a restore",
                      store_.folder().string(), offset_);
  }

  LogStore& store_;
  const Task& task_;
  std::string log_id_;
  std::int64_t offset_ = 0;
  std::string history_;
  LogStore::Head head_;
  state::Pack pack_;
  std::optional<state::PackCursor> cursor_;
  std::vector<LogStore::History> histories_;  // Of `pack_`.
  std::size_t histories_entered_ = 0;
};

class EmbeddedLog final : public Log {
 public:
  explicit EmbeddedLog(const LogOptions& options)
      : store_(options.folder), compaction_{.after = options.compact_after} {}

  std::unique_ptr<Writer> writer(const Task& task) override {
    return std::make_unique<EmbeddedWriter>(store_, compaction_, task);
  }

  std::unique_ptr<Reader> reader(const Bookmark& from, const Task& task) override {
    return std::make_unique<EmbeddedReader>(store_, from, task);
  }

  Bookmark locate(const Position& position, const Task& /*task*/) override {
    const LogStore::Head head = existing_head(store_.head(), store_);
    const auto* time = std::get_if<Position::Time>(&position.place);
    const std::int64_t offset =
        time != nullptr ? store_.offset_at(*time, head.end) : offsets_at(position, {0}, {head.end}).front();
    return bookmark_at(head.log_id, offset, store_.history(offset).value_or(""));
  }

 private:
  LogStore store_;
  Compaction compaction_;
};

}  // namespace

std::unique_ptr<Log> open_embedded_log(const LogOptions& options) {
  return std::make_unique<EmbeddedLog>(options);
}

}  // namespace notestream::stream
