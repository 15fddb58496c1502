#include "state/store.h"

#include <rocksdb/write_batch.h>

#include <charconv>

#include "base/error.h"
#include "base/file.h"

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

}  // namespace

rocksdb::Options Store::default_options() {
  rocksdb::Options options;
  options.info_log = std::make_shared<SilentLogger>();
  options.write_buffer_size = 16U << 20U;
  options.max_open_files = 64;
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

Store::Store(std::filesystem::path folder, Access access, std::uint32_t format, rocksdb::Options options)
    : folder_(std::move(folder)), access_(access) {
  rocksdb::DB* db = nullptr;
  if (access == Access::kWrite) {
    create_private_folder(folder_);
    options.create_if_missing = true;
    check(rocksdb::DB::Open(options, folder_, &db));
  } else {
    // A reader keeps every file open, so that the writer's compaction cannot take one away.
    options.max_open_files = -1;
    check(rocksdb::DB::OpenAsSecondary(options, folder_, folder_, &db));
  }
  db_.reset(db);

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

bool Store::get(std::string_view key, std::string& value) const {
  static const rocksdb::ReadOptions kOptions;
  const rocksdb::Status status = db_->Get(kOptions, key, &value);
  if (status.IsNotFound()) return false;
  check(status);
  return true;
}

void Store::write(rocksdb::WriteBatch& batch) {
  rocksdb::WriteOptions options;
  options.sync = true;
  check(db_->Write(options, &batch));
}

void Store::catch_up() {
  if (access_ == Access::kRead) check(db_->TryCatchUpWithPrimary());
}

void Store::check(const rocksdb::Status& status) const {
  if (status.ok()) return;
  if (status.IsCorruption()) {
    throw Error("{} is damaged ({}): delete that folder and run the command again", folder_.string(),
                status.ToString());
  }
  throw Error("cannot use {}: {}", folder_.string(), status.ToString());
}

}  // namespace notestream::state
