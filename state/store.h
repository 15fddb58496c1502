#pragma once

#include <rocksdb/db.h>

#include <cstdint>
#include <filesystem>
#include <memory>

namespace notestream::state {

// One RocksDB folder with a format version. For the .cc files of state/ only, which keeps RocksDB's headers
// out of the rest. Keys that start with a zero byte followed by "format" are reserved.
class Store {
 public:
  enum class Access : std::uint8_t {
    kWrite,  // Creates the folder. One process at a time.
    kRead,   // Beside a writer in another process; sees its later writes after catch_up().
  };

  // Throws Error when the folder is damaged, or holds a format newer than `format`.
  Store(std::filesystem::path folder, Access access, std::uint32_t format, rocksdb::Options options);

  // Settings with little memory, few files and no log of RocksDB's own.
  static rocksdb::Options default_options();
  static bool exists(const std::filesystem::path& folder);

  rocksdb::DB& db() const { return *db_; }
  // False when the key is absent.
  bool get(std::string_view key, std::string& value) const;
  // Atomic, and on disk when it returns.
  void write(rocksdb::WriteBatch& batch);
  void catch_up();
  // Throws an Error that names the folder unless `status` is ok.
  void check(const rocksdb::Status& status) const;

 private:
  std::filesystem::path folder_;
  Access access_;
  std::unique_ptr<rocksdb::DB> db_;
};

}  // namespace notestream::state
