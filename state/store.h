#pragma once

#include <rocksdb/db.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

namespace notestream::state {

// One RocksDB folder with a format version. For the .cc files of state/ only, which keeps RocksDB's headers
// out of the rest. Keys that start with a zero byte followed by "format" are reserved.
class Store {
 public:
  enum class Access : std::uint8_t {
    kWrite,  // Creates the folder. One process at a time.
    kRead,   // Beside a writer in another process; sees its later writes after catch_up().
  };

  // Throws Broken when the folder is damaged, and Error when it holds a format newer than `format`.
  Store(std::filesystem::path folder, Access access, std::uint32_t format, rocksdb::Options options);

  // Settings with little memory, few files and no log of RocksDB's own.
  static rocksdb::Options default_options();
  static bool exists(const std::filesystem::path& folder);
  // Differs once the file is replaced, and is empty when there is none.
  static std::string identity_of(const std::filesystem::path& file);

  rocksdb::DB& db() const { return *db_; }
  // False when the key is absent.
  bool get(std::string_view key, std::string& value) const;
  // Atomic, and on disk when it returns.
  void write(rocksdb::WriteBatch& batch);
  // Atomic, and on disk after the next sync() or write().
  void write_unsynced(rocksdb::WriteBatch& batch);
  void sync();
  // After a failed write the journal can end in half a record, and RocksDB may abort when it is used again.
  // So every later write fails too, until reopen(), which no other call and no iterator may overlap.
  bool failed();
  // When this throws, the store can still be read.
  void reopen();
  // For a writer, whose open files would go on taking writes that nobody can read.
  void throw_if_replaced() const;
  void catch_up();
  // Throws an Error that names the folder unless `status` is ok.
  void check(const rocksdb::Status& status) const;

 private:
  void open(Access access);
  void change(const std::function<rocksdb::Status()>& write);

  std::filesystem::path folder_;
  Access access_;
  rocksdb::Options options_;
  std::unique_ptr<rocksdb::DB> db_;
  std::string identity_;
  std::mutex write_mutex_;
  rocksdb::Status failure_;  // Guarded by `write_mutex_`.
};

}  // namespace notestream::state
