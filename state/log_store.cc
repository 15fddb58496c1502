#include "state/log_store.h"

#include <lz4.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>
#include <sys/stat.h>

#include <random>
#include <thread>

#include "base/error.h"
#include "state/store.h"

// Numbers have 8 bytes and are big-endian.
//
//   'p' end      A pack, under the offset after its last record: the first offset, the time of appending in
//                milliseconds since 1970, the size before compression, its history's name, and an LZ4 block.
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
constexpr std::string_view kDurableEndKey = "s";
constexpr std::string_view kIdKey = "t";
constexpr std::size_t kNumberSize = 8;
constexpr std::size_t kIdSize = 24;
constexpr std::size_t kPackHeaderSize = (3 * kNumberSize) + kIdSize;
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

std::string key(char kind, std::int64_t offset) {
  std::string out(1, kind);
  put_number(out, offset);
  return out;
}

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

// Differs once the file is replaced, and is empty when there is none.
std::string identity_of(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return {};
  return fmt::format("{}:{}.{}", status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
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
  if (!last) return 0;
  std::string_view number = last->key().ToStringView().substr(1);
  return take_number(number);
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

LogStore::LogStore(std::filesystem::path folder) : folder_(std::move(folder)) {}

LogStore::~LogStore() = default;

void LogStore::open_to_write() {
  if (writing_) return;
  const std::lock_guard changing(change_mutex_);
  if (writing_) return;
  auto store = std::make_unique<Store>(folder_, Store::Access::kWrite, kFormat, log_options());
  // Opening has put whatever the last writer left into synced files.
  Head head{.end = stored_end(*store), .opening = published().opening + 1};
  head.history = history_before(*store, head.end).value_or("");
  if (!store->get(kIdKey, head.log_id)) {
    head.log_id = random_id();
    rocksdb::WriteBatch batch;
    store->check(batch.Put(kIdKey, head.log_id));
    store->write(batch);
  }
  if (durable_end(*store) != head.end) set_durable_end(*store, head.end);

  identity_ = identity_of(folder_ / "LOCK");
  history_ = random_id();
  history_start_ = head.end;
  appended_end_ = head.end;
  {
    const std::lock_guard replacing(store_mutex_);
    store_ = std::move(store);
  }
  publish(std::move(head));
  writing_ = true;
}

void LogStore::append(std::string_view bytes, std::uint32_t count) {
  if (bytes.size() > LZ4_MAX_INPUT_SIZE) {
    throw Error("an event of {} bytes is too large for the log in {}", bytes.size(), folder_.string());
  }
  const int size = static_cast<int>(bytes.size());
  const int bound = LZ4_compressBound(size);
  const auto now = std::chrono::floor<milliseconds>(std::chrono::system_clock::now());

  const std::lock_guard changing(change_mutex_);
  value_.clear();
  put_number(value_, appended_end_);
  put_number(value_, now.time_since_epoch().count());
  put_number(value_, size);
  value_ += history_;
  value_.resize(kPackHeaderSize + bound);
  value_.resize(kPackHeaderSize + LZ4_compress_default(bytes.data(), &value_[kPackHeaderSize], size, bound));

  rocksdb::WriteBatch batch;
  if (appended_end_ == history_start_) store_->check(batch.Put(key(kHistory, history_start_), history_));
  store_->check(batch.Put(key(kPack, appended_end_ + count), value_));
  if (value_.capacity() > kKeptBufferSize) std::string().swap(value_);
  store_->check(store_->db().Write({}, &batch));
  appended_end_ += count;
}

LogStore::Head LogStore::sync() {
  const std::lock_guard changing(change_mutex_);
  if (identity_of(folder_ / "LOCK") != identity_) {
    // Closing would otherwise remove the new folder's files, as strays.
    store_->check(store_->db().DisableFileDeletions());
    throw Error("{} was removed or replaced while in use: start the command again", folder_.string());
  }
  Head head = published();
  if (head.end == appended_end_) return head;
  store_->check(store_->db().SyncWAL());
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
  std::string identity = identity_of(folder_ / "CURRENT");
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

bool LogStore::read(std::int64_t offset, Pack& pack) const {
  const std::shared_lock reading(store_mutex_);
  const auto entry = find(*store_, kPack, Seek::kAtOrAfter, offset + 1);
  if (!entry) return false;
  std::string_view value = entry->value().ToStringView();
  pack.first = take_number(value);
  pack.appended = decltype(pack.appended)(milliseconds(take_number(value)));
  const std::int64_t size = take_number(value);
  pack.history = value.substr(0, kIdSize);
  value.remove_prefix(pack.history.size());
  const bool plausible = size > 0 && size <= LZ4_MAX_INPUT_SIZE;
  if (pack.bytes.capacity() > kKeptBufferSize) std::string().swap(pack.bytes);
  if (plausible) pack.bytes.resize(size);
  if (!plausible || LZ4_decompress_safe(value.data(), pack.bytes.data(), static_cast<int>(value.size()),
                                        static_cast<int>(size)) != size) {
    store_->check(rocksdb::Status::Corruption(fmt::format("at offset {}", offset)));
  }
  return pack.first <= offset;
}

std::optional<std::string> LogStore::history(std::int64_t offset) const {
  const bool visible = offset <= published().end;
  const std::shared_lock reading(store_mutex_);
  // A crash can lose the mark of the durable end after a reader has seen it.
  if (offset < 0 || (!visible && offset > stored_end(*store_))) return std::nullopt;
  return history_before(*store_, offset);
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
