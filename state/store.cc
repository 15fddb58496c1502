#include "state/store.h"

#include <rocksdb/write_batch.h>
#include <sys/stat.h>

#include <charconv>
#include <thread>

#include "base/error.h"
#include "base/file.h"
#include "state/folder.h"

namespace notestream::state {
namespace {

using namespace std::string_view_literals;
constexpr std::string_view kFormatKey = "\0format"sv;

// RocksDB's own log would add a file for every start; its failures reach us as statuses.
class SilentLogger : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

bool holds_records(const std::filesystem::path& folder) {
  std::error_code ignored;
  for (const auto& file : std::filesystem::directory_iterator(folder, ignored)) {
    if (file.path().extension() == ".log" || file.path().extension() == ".sst") return true;
  }
  return false;
}

// Each opening turns the journal into a table file, and a short turn ends before RocksDB has merged those.
void merge_leftovers(rocksdb::DB& db) {
  constexpr std::uint64_t kSmallFile = 256U << 10U;
  constexpr std::size_t kMostSmallFiles = 2;
  constexpr std::size_t kMostFiles = 8;
  rocksdb::ColumnFamilyMetaData layout;
  db.GetColumnFamilyMetaData(&layout);
  const auto& newest_first = layout.levels.front().files;
  std::vector<std::string> small;
  for (const rocksdb::SstFileMetaData& file : newest_first) {
    if (file.size > kSmallFile || file.being_compacted) break;
    small.push_back(file.name);
  }
  // Either may fail, which costs nothing but speed. Pausing waits for the compaction that has begun.
  if (small.size() > kMostSmallFiles) db.CompactFiles({}, small, 0).PermitUncheckedError();
  if (newest_first.size() > kMostFiles && db.PauseBackgroundWork().ok())
    db.ContinueBackgroundWork().PermitUncheckedError();
}

std::string shell_word(const std::string& text) {
  std::string word = text.starts_with('-') ? "'./" : "'";
  for (const char c : text) word += c == '\'' ? R"('\'')" : std::string(1, c);
  return word + '\'';
}

}  // namespace

rocksdb::Options Store::default_options() {
  rocksdb::Options options;
  options.info_log = std::make_shared<SilentLogger>();
  options.write_buffer_size = 16U << 20U;
  options.max_open_files = 64;
  // By default that is one file for each of 64 shards, and two files of one shard evict each other.
  options.table_cache_numshardbits = 0;
  options.max_file_opening_threads = 1;
  options.compression = rocksdb::kNoCompression;
  options.allow_fallocate = false;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

bool Store::exists(const std::filesystem::path& folder) {
  std::error_code ignored;
  return std::filesystem::exists(folder / "CURRENT", ignored);
}

std::string Store::identity_of(const std::filesystem::path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) return {};
  return fmt::format("{}:{}.{}", status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

Store::Store(std::filesystem::path folder, Access access, std::uint32_t format, rocksdb::Options options)
    : folder_(std::move(folder)), access_(access), options_(std::move(options)) {
  open(access);
  std::string stored;
  if (get(kFormatKey, stored)) {
    std::uint32_t found = 0;
    std::from_chars(stored.data(), stored.data() + stored.size(), found);
    if (found > format) {
      throw Error("{} has format {}, and this notestream reads up to {}: upgrade it", folder_.string(), found,
                  format);
    }
  } else if (access == Access::kWrite) {
    rocksdb::WriteBatch batch;
    check(batch.Put(kFormatKey, std::to_string(format)));
    write(batch);
  }
}

void Store::open(Access access) {
  rocksdb::Options options = options_;
  rocksdb::DB* db = nullptr;
  rocksdb::Status status;
  if (access == Access::kWrite) {
    create_private_folder(folder_);
    if (!exists(folder_) && holds_records(folder_)) check(rocksdb::Status::Corruption("CURRENT is missing"));
    options.create_if_missing = true;
    status = rocksdb::DB::Open(options, folder_, &db);
  } else {
    // A reader keeps every file open, so that the writer's compaction cannot take one away.
    options.max_open_files = -1;
    // The writer can remove a file between RocksDB's listing and opening it, which looks like damage.
    for (int tries_left = 5;; --tries_left) {
      status = rocksdb::DB::OpenAsSecondary(options, folder_, folder_, &db);
      if (status.ok() || tries_left == 0) break;
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  check(status.IsPathNotFound() ? rocksdb::Status::Corruption(status.getState()) : status);
  db_.reset(db);
  if (access == Access::kWrite) merge_leftovers(*db_);
  identity_ = identity_of(folder_ / "LOCK");
}

bool Store::get(std::string_view key, std::string& value) const {
  static const rocksdb::ReadOptions kOptions;
  const rocksdb::Status status = db_->Get(kOptions, key, &value);
  if (status.IsNotFound()) return false;
  check(status);
  return true;
}

void Store::change(const std::function<rocksdb::Status()>& write) {
  const std::lock_guard lock(write_mutex_);
  if (failure_.ok()) failure_ = write();
  check(failure_);
}

void Store::write(rocksdb::WriteBatch& batch) {
  throw_if_replaced();
  rocksdb::WriteOptions options;
  options.sync = true;
  change([&] { return db_->Write(options, &batch); });
}

void Store::write_unsynced(rocksdb::WriteBatch& batch) {
  change([&] { return db_->Write({}, &batch); });
}

void Store::sync() {
  change([&] { return db_->SyncWAL(); });
}

bool Store::failed() {
  const std::lock_guard lock(write_mutex_);
  return !failure_.ok();
}

void Store::reopen() {
  throw_if_replaced();
  const std::lock_guard lock(write_mutex_);
  // This gives up RocksDB's lock, and needs no room on the disk.
  open(Access::kRead);
  open(Access::kWrite);
  failure_ = rocksdb::Status::OK();
}

void Store::throw_if_replaced() const {
  if (identity_of(folder_ / "LOCK") == identity_) return;
  // Closing would otherwise remove the new folder's files, as strays.
  // It fails only for the reader that reopen() leaves, which removes nothing.
  db_->DisableFileDeletions().PermitUncheckedError();
  throw Broken("{} was removed or replaced while in use: start the command again", folder_.string());
}

void Store::catch_up() {
  if (access_ == Access::kRead) check(db_->TryCatchUpWithPrimary());
}

void Store::check(const rocksdb::Status& status) const {
  if (status.ok()) return;
  if (status.IsCorruption()) {
    throw Broken("{} is damaged ({}): run `rm -r {}`, and the next sync or capture builds it anew",
                 folder_.string(), status.ToString(), shell_word(folder_));
  }
  if (status.IsNoSpace())
    throw TransientError("cannot write to {}: the disk is full, so free some space", folder_.string());
  throw Error("cannot use {}: {}", folder_.string(), status.ToString());
}

}  // namespace notestream::state
