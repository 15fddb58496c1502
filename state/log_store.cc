#include "state/log_store.h"

#include <lz4.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <numeric>
#include <random>
#include <thread>

#include "base/error.h"
#include "state/store.h"

// Numbers have 8 bytes and are big-endian.
//
//   'p' end      A pack, under the offset after its last: the first offset, the earliest and the latest time
//                of appending in milliseconds since 1970, the size before compression, and an LZ4 block.
//   'q'          The three numbers of the schedule of compaction, and the last time of appending.
//   'r' first    The random name of the history from this offset on. Each process that appends starts one.
//   's'          The offset after the last durable record. Another process sees writes before they are
//                synced, so this is written only afterwards, and readers stop at it.
//   't'          The log's ID.
//
// The packs sort first, so that a new table file overlaps only the last of the old ones, and compaction
// leaves the others alone.
namespace notestream::state {
namespace {

using std::chrono::milliseconds;

constexpr std::uint32_t kFormat = 1;
constexpr char kPack = 'p';
constexpr char kHistory = 'r';
constexpr std::string_view kScheduleKey = "q";
constexpr std::string_view kDurableEndKey = "s";
constexpr std::string_view kIdKey = "t";
constexpr std::size_t kNumberSize = 8;
constexpr std::size_t kPackHeaderSize = 4 * kNumberSize;
constexpr std::int64_t kWeightOfEmptyPack = 512;
constexpr std::int64_t kLeastWeightToCompact = 4096;
constexpr std::size_t kKeptBufferSize = 4U << 20U;
constexpr milliseconds kPollInterval(10);

void put_number(std::string& out, std::int64_t number) {
  for (unsigned shift = 64; shift > 0; shift -= 8) {
    out += static_cast<char>(static_cast<std::uint64_t>(number) >> (shift - 8));
  }
}

std::int64_t take_number(std::string_view& in) {
  std::uint64_t number = 0;
  const std::string_view bytes = in.substr(0, kNumberSize);
  for (const char byte : bytes) number = (number << 8U) | static_cast<std::uint8_t>(byte);
  in.remove_prefix(bytes.size());
  return static_cast<std::int64_t>(number);
}

void put_time(std::string& out, AppendTime time) { put_number(out, time.time_since_epoch().count()); }

AppendTime take_time(std::string_view& in) { return AppendTime(milliseconds(take_number(in))); }

void encode(const Pack& pack, std::string& value) {
  const int size = static_cast<int>(pack.bytes.size());
  const int bound = LZ4_compressBound(size);
  value.clear();
  put_number(value, pack.first);
  put_time(value, pack.earliest);
  put_time(value, pack.latest);
  put_number(value, size);
  value.resize(kPackHeaderSize + bound);
  value.resize(kPackHeaderSize +
               LZ4_compress_default(pack.bytes.data(), &value[kPackHeaderSize], size, bound));
}

std::int64_t offset_of(const rocksdb::Iterator& entry) {
  std::string_view number = entry.key().ToStringView().substr(1);
  return take_number(number);
}

void decode(const Store& store, const rocksdb::Iterator& entry, Pack& pack) {
  std::string_view value = entry.value().ToStringView();
  pack.first = take_number(value);
  pack.end = offset_of(entry);
  pack.earliest = take_time(value);
  pack.latest = take_time(value);
  const std::int64_t size = take_number(value);
  const bool plausible = size >= 0 && size <= LZ4_MAX_INPUT_SIZE;
  pack.clear_bytes();
  if (plausible) pack.bytes.resize(size);
  if (!plausible || LZ4_decompress_safe(value.data(), pack.bytes.data(), static_cast<int>(value.size()),
                                        static_cast<int>(size)) != size) {
    store.check(rocksdb::Status::Corruption(fmt::format("at offset {}", pack.first)));
  }
}

std::string key(char kind, std::int64_t offset) {
  std::string out(1, kind);
  put_number(out, offset);
  return out;
}

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

rocksdb::Options log_options() {
  rocksdb::Options options = Store::default_options();
  options.write_buffer_size = 8U << 20U;
  // Few files, because a reader in another process keeps them all open.
  options.target_file_size_base = 128U << 20U;
  options.max_bytes_for_level_base = 1U << 30U;
  rocksdb::BlockBasedTableOptions table;
  table.no_block_cache = true;
  // Keeps a search for a small key from reading the pack that precedes it.
  table.block_size_deviation = 100;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

enum class Seek : std::uint8_t { kAtOrAfter, kAtOrBefore };

// An iterator on the nearest entry of that kind, or null.
std::unique_ptr<rocksdb::Iterator> find(const Store& store, char kind, Seek seek, std::int64_t offset) {
  std::unique_ptr<rocksdb::Iterator> entry(store.db().NewIterator({}));
  if (seek == Seek::kAtOrAfter) {
    entry->Seek(key(kind, offset));
  } else {
    entry->SeekForPrev(key(kind, offset));
  }
  store.check(entry->status());
  if (!entry->Valid() || entry->key()[0] != kind) entry.reset();
  return entry;
}

std::int64_t stored_end(const Store& store) {
  const auto last = find(store, kPack, Seek::kAtOrBefore, std::numeric_limits<std::int64_t>::max());
  return last ? offset_of(*last) : 0;
}

std::optional<std::string> history_before(const Store& store, std::int64_t offset) {
  if (offset == 0) return "";
  const auto entry = find(store, kHistory, Seek::kAtOrBefore, offset - 1);
  if (!entry) return std::nullopt;
  return entry->value().ToString();
}

std::int64_t durable_end(const Store& store) {
  std::string value;
  if (!store.get(kDurableEndKey, value)) return 0;
  std::string_view number = value;
  return take_number(number);
}

void set_durable_end(Store& store, std::int64_t end) {
  std::string value;
  put_number(value, end);
  rocksdb::WriteBatch batch;
  store.check(batch.Put(kDurableEndKey, value));
  store.write(batch);
}

}  // namespace

void LogStore::Schedule::count(const Pack& pack) {
  if (lacking <= 0) return;
  lacking -= weight(pack);
  reached = pack.latest;
}

std::string LogStore::Schedule::bytes(AppendTime last_time) const {
  std::string out;
  put_number(out, compacted_end);
  put_number(out, lacking);
  put_time(out, reached);
  put_time(out, last_time);
  return out;
}

LogStore::LogStore(std::filesystem::path folder) : folder_(std::move(folder)) {}

LogStore::~LogStore() = default;

void LogStore::open_to_write() {
  const std::lock_guard changing(change_mutex_);
  if (writing_ && !store_->failed()) return;
  {
    const std::lock_guard replacing(store_mutex_);
    // A first opening that failed half-way has left its store here too.
    if (store_ && store_->failed()) {
      store_->reopen();
    } else {
      store_ = std::make_unique<Store>(folder_, Store::Access::kWrite, kFormat, log_options());
    }
  }
  // Opening has put whatever the last writer left into synced files.
  Head head{.end = stored_end(*store_), .opening = published().opening + 1};
  head.history = history_before(*store_, head.end).value_or("");
  if (!store_->get(kIdKey, head.log_id)) {
    head.log_id = random_id();
    rocksdb::WriteBatch batch;
    store_->check(batch.Put(kIdKey, head.log_id));
    store_->write(batch);
  }
  if (durable_end(*store_) != head.end) set_durable_end(*store_, head.end);

  schedule_ = {.lacking = kLeastWeightToCompact};
  if (store_->get(kScheduleKey, value_)) {
    std::string_view in = value_;
    schedule_ = {.compacted_end = take_number(in), .lacking = take_number(in), .reached = take_time(in)};
    last_time_ = take_time(in);
  }

  history_ = random_id();
  history_start_ = head.end;
  appended_end_ = head.end;
  publish(std::move(head));
  writing_ = true;
}

void LogStore::append(Pack& pack, AppendTime now) {
  if (pack.bytes.size() > LZ4_MAX_INPUT_SIZE) {
    throw Error("an event of {} bytes is too large for the log in {}", pack.bytes.size(), folder_.string());
  }
  const std::lock_guard changing(change_mutex_);
  pack.end += appended_end_ - pack.first;
  pack.first = appended_end_;
  pack.earliest = pack.latest = last_time_ = std::max(now, last_time_);
  encode(pack, value_);
  Schedule schedule = schedule_;
  schedule.count(pack);

  rocksdb::WriteBatch batch;
  if (appended_end_ == history_start_) store_->check(batch.Put(key(kHistory, history_start_), history_));
  store_->check(batch.Put(key(kPack, pack.end), value_));
  store_->check(batch.Put(kScheduleKey, schedule.bytes(last_time_)));
  if (value_.capacity() > kKeptBufferSize) std::string().swap(value_);
  store_->write_unsynced(batch);
  appended_end_ = pack.end;
  schedule_ = schedule;
}

LogStore::Head LogStore::sync() {
  const std::lock_guard changing(change_mutex_);
  store_->throw_if_replaced();
  Head head = published();
  if (head.end == appended_end_) return head;
  store_->sync();
  head.end = appended_end_;
  head.history = history_;
  publish(head);
  set_durable_end(*store_, head.end);
  return head;
}

std::optional<LogStore::Head> LogStore::head() {
  if (!writing_) {
    const std::lock_guard changing(change_mutex_);
    // The writer can remove a file between RocksDB's listing and opening it.
    for (int tries_left = 20; !writing_; --tries_left) {
      try {
        follow_writer();
        break;
      } catch (const Error&) {
        identity_.clear();
        if (tries_left == 0) throw;
        std::this_thread::sleep_for(kPollInterval);
      }
    }
  }
  Head head = published();
  if (head.log_id.empty()) return std::nullopt;
  return head;
}

void LogStore::follow_writer() {
  Head head = published();
  std::string identity = Store::identity_of(folder_ / "CURRENT");
  if (identity.empty()) {
    identity_.clear();
    publish({.opening = head.opening + 1});
    return;
  }
  const std::lock_guard replacing(store_mutex_);
  if (identity != identity_) {
    store_ = std::make_unique<Store>(folder_, Store::Access::kRead, kFormat, log_options());
    identity_ = std::move(identity);
    head = {.opening = head.opening + 1};
  } else {
    store_->catch_up();
  }
  if (const std::int64_t end = durable_end(*store_); end > head.end || head.log_id.empty()) {
    // One pass misses what the writer moves from its journal to a table file meanwhile. A second has it.
    store_->catch_up();
    head.end = end;
    store_->get(kIdKey, head.log_id);
  }
  publish(std::move(head));
}

std::optional<LogStore::Head> LogStore::wait(const Head& known, milliseconds longest, const Task& task) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + longest;
  const auto differs = [&](const Head& head) {
    return head.end != known.end || head.opening != known.opening;
  };
  for (;;) {
    std::optional<Head> now = head();
    if (!now || differs(*now) || task.stop_requested() || Clock::now() >= deadline) return now;
    const auto until = writing_ ? deadline : std::min(deadline, Clock::now() + kPollInterval);
    std::unique_lock lock(head_mutex_);
    head_changed_.wait_until(lock, task.stop_token(), until, [&] { return differs(head_); });
  }
}

bool LogStore::read(std::int64_t offset, Pack& pack, std::vector<History>* histories) {
  if (read_once(offset, pack, histories)) return true;
  if (writing_) return false;
  // Catching up beside a compaction can leave a view that has some packs from before it and some from after.
  {
    const std::lock_guard changing(change_mutex_);
    if (!writing_) identity_.clear();
  }
  return head() && read_once(offset, pack, histories);
}

bool LogStore::read_once(std::int64_t offset, Pack& pack, std::vector<History>* histories) const {
  const std::shared_lock reading(store_mutex_);
  auto entry = find(*store_, kPack, Seek::kAtOrAfter, offset + 1);
  if (!entry) return false;
  decode(*store_, *entry, pack);
  if (histories != nullptr) {
    histories->clear();
    entry->SeekForPrev(key(kHistory, std::max<std::int64_t>(offset - 1, 0)));
    for (; entry->Valid() && entry->key()[0] == kHistory && offset_of(*entry) < pack.end; entry->Next()) {
      histories->push_back({.first = offset_of(*entry), .name = entry->value().ToString()});
    }
    store_->check(entry->status());
    if (histories->empty()) return false;
  }
  return pack.first <= offset;
}

std::int64_t LogStore::offset_at(AppendTime time, std::int64_t end) {
  Pack pack;
  // Every record before `low` is older, and none from `high` on.
  std::int64_t low = 0;
  for (std::int64_t high = end; low < high;) {
    if (!read(std::midpoint(low, high), pack)) throw Error("{} changed while it was read", folder_.string());
    if (pack.latest < time) {
      low = pack.end;
    } else if (pack.earliest >= time) {
      high = pack.first;
    } else {
      for (PackCursor cursor(pack); const auto record = cursor.next();) {
        if (record->appended >= time) return std::min(record->offset, end);
      }
      return std::min(pack.end, end);
    }
  }
  return std::min(low, end);
}

std::optional<std::string> LogStore::history(std::int64_t offset) const {
  const bool visible = offset <= published().end;
  const std::shared_lock reading(store_mutex_);
  // A crash can lose the mark of the durable end after a reader has seen it.
  if (offset < 0 || (!visible && offset > stored_end(*store_))) return std::nullopt;
  return history_before(*store_, offset);
}

std::int64_t LogStore::weight(const Pack& pack) { return kWeightOfEmptyPack + std::ssize(pack.bytes); }

std::optional<std::pair<std::int64_t, std::int64_t>> LogStore::due_compaction(AppendTime cutoff) {
  const std::lock_guard changing(change_mutex_);
  if (schedule_.lacking > 0 || schedule_.reached > cutoff) return std::nullopt;
  return std::pair(schedule_.compacted_end, published().end);
}

void LogStore::replace(std::span<const std::int64_t> ends, const Pack& pack) {
  std::string value;
  encode(pack, value);
  rocksdb::WriteBatch batch;
  for (const std::int64_t end : ends.first(ends.size() - 1)) store_->check(batch.Delete(key(kPack, end)));
  store_->check(batch.Put(key(kPack, pack.end), value));
  store_->write_unsynced(batch);
}

void LogStore::free_space(std::int64_t first, std::int64_t end, const Task& task) {
  std::atomic<bool> canceled = false;
  const std::stop_callback on_stop(task.stop_token(), [&canceled] { canceled = true; });
  rocksdb::CompactRangeOptions options;
  options.canceled = &canceled;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  const std::string low = key(kPack, first);
  const std::string high = key(kPack, end);
  const rocksdb::Slice from(low);
  const rocksdb::Slice to(high);
  const rocksdb::Status status = store_->db().CompactRange(options, &from, &to);
  if (!canceled) store_->check(status);
}

void LogStore::note_compacted(std::int64_t end, std::int64_t kept_weight) {
  const std::lock_guard changing(change_mutex_);
  Schedule schedule{.compacted_end = end, .lacking = std::max(kept_weight, kLeastWeightToCompact)};
  for (Pack pack{.end = end}; schedule.lacking > 0 && read_once(pack.end, pack, nullptr);)
    schedule.count(pack);
  rocksdb::WriteBatch batch;
  store_->check(batch.Put(kScheduleKey, schedule.bytes(last_time_)));
  store_->write(batch);
  schedule_ = schedule;
}

void LogStore::publish(Head head) {
  {
    const std::lock_guard lock(head_mutex_);
    head_ = std::move(head);
  }
  head_changed_.notify_all();
}

LogStore::Head LogStore::published() const {
  const std::lock_guard lock(head_mutex_);
  return head_;
}

}  // namespace notestream::state
