#include "stream/embedded_log.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>

#include "state/log_store.h"

// The bytes of a pack are its records, each after its length as a varint.
namespace notestream::stream {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;
using state::LogStore;

constexpr Partition kOnlyPartition{0};
// Large enough to hide RocksDB's cost for each value, and small enough for the processor's cache.
constexpr std::size_t kPackSize = 256U << 10U;

Bookmark bookmark_at(const std::string& log_id, std::int64_t offset, const std::string& history) {
  return {.log_id = log_id, .partitions = {{kOnlyPartition, {Offset(offset), history}}}};
}

class EmbeddedWriter final : public Writer {
 public:
  explicit EmbeddedWriter(LogStore& store) : store_(store) { store_.open_to_write(); }

  void append(const EventBatch& events) override {
    std::uint32_t count = 0;
    for (std::size_t i = 0; i < events.size(); ++i) {
      add_record(events[i].bytes);
      ++count;
      if (pack_.size() >= kPackSize || i + 1 == events.size()) {
        store_.append(pack_, std::exchange(count, 0));
        pack_.clear();
      }
    }
    if (pack_.capacity() > 4 * kPackSize) pack_.shrink_to_fit();
  }

  Bookmark flush() override {
    const LogStore::Head head = store_.sync();
    return bookmark_at(head.log_id, head.end, head.history);
  }

 private:
  void add_record(std::string_view bytes) {
    std::array<std::uint8_t, 5> length{};
    const auto* end = CodedOutputStream::WriteVarint32ToArray(bytes.size(), length.data());
    pack_.append(reinterpret_cast<const char*>(length.data()), end - length.data());
    pack_ += bytes;
  }

  LogStore& store_;
  std::string pack_;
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
    if (offset_ >= head_.end) return std::nullopt;
    if (unread_.empty()) load_pack();
    const std::string_view value = take_record();
    return Record{.partition = kOnlyPartition, .offset = Offset(offset_++), .value = value};
  }

  void wait(std::chrono::milliseconds longest) override {
    move_head(pending() > 0 ? store_.head() : store_.wait(head_, longest, task_));
  }

  Bookmark bookmark() const override { return bookmark_at(log_id_, offset_, history_); }

  std::uint64_t pending() const override { return std::max<std::int64_t>(head_.end - offset_, 0); }

 private:
  void move_head(std::optional<LogStore::Head> head) {
    if (!head) {
      throw TransientError(
          "there is no log in {}: run `capture` first, or pass --brokers if the log is in Kafka",
          store_.folder().string());
    }
    if (head->opening != head_.opening) {
      if (log_id_.empty()) log_id_ = head->log_id;
      if (head->log_id != log_id_) {
        throw LogMismatch("the log in {} is not the one that was read before", store_.folder().string());
      }
      if (store_.history(offset_) != history_) fail_as_restored();
      unread_ = {};
    }
    head_ = std::move(*head);
  }

  void load_pack() {
    if (!store_.read(offset_, pack_)) fail_as_restored();
    // Another reader may have opened the folder again since the head was checked.
    if (pack_.history != history_ && store_.history(offset_) != history_) fail_as_restored();
    history_ = pack_.history;
    unread_ = pack_.bytes;
    for (std::int64_t skipped = pack_.first; skipped < offset_; ++skipped) take_record();
  }

  std::string_view take_record() {
    CodedInputStream input(reinterpret_cast<const std::uint8_t*>(unread_.data()),
                           static_cast<int>(unread_.size()));
    std::uint32_t length = 0;
    if (!input.ReadVarint32(&length) || length > unread_.size() - input.CurrentPosition()) {
      throw Error("{} is damaged at offset {}: delete that folder and run the command again",
                  store_.folder().string(), offset_);
    }
    const std::string_view record = unread_.substr(input.CurrentPosition(), length);
    unread_.remove_prefix(input.CurrentPosition() + length);
    return record;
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
  LogStore::Pack pack_;
  std::string_view unread_;  // Of `pack_`, from `offset_` on.
};

class EmbeddedLog final : public Log {
 public:
  explicit EmbeddedLog(const std::filesystem::path& folder) : store_(folder) {}

  std::unique_ptr<Writer> writer(const Task& /*task*/) override {
    return std::make_unique<EmbeddedWriter>(store_);
  }

  std::unique_ptr<Reader> reader(const Bookmark& from, const Task& task) override {
    return std::make_unique<EmbeddedReader>(store_, from, task);
  }

 private:
  LogStore store_;
};

}  // namespace

std::unique_ptr<Log> open_embedded_log(const LogOptions& options) {
  return std::make_unique<EmbeddedLog>(options.folder);
}

}  // namespace notestream::stream
