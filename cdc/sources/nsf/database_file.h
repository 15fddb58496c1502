#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/task.h"
#include "cdc/sources/nsf/bucket.h"
#include "cdc/sources/nsf/directory.h"
#include "cdc/sources/nsf/storage.h"

namespace notestream::cdc::nsf {

// A set is compared by the sum of its members' fingerprints, which needs neither order nor memory.
std::uint64_t fingerprint(std::uint32_t note_id, std::uint32_t bucket = 0, unsigned slot = 0);

// An open database file, as it was at one moment. For one thread.
class DatabaseFile {
 public:
  // Throws Error with one line for a file that cannot be read.
  static std::unique_ptr<DatabaseFile> open(const std::string& path);
  DatabaseFile(Storage storage, Header header, Superblock superblock, Catalog catalog);
  DatabaseFile(const DatabaseFile&) = delete;
  DatabaseFile& operator=(const DatabaseFile&) = delete;

  const Storage& storage() const { return storage_; }
  const Header& header() const { return header_; }
  const Catalog& catalog() const { return catalog_; }
  BucketTable& summary() { return summary_; }
  BucketTable& non_summary() { return non_summary_; }

  // Two lists that Notes keeps of a closed file's notes. The index has the ID, bucket and slot of every note
  // but the design notes; reading it throws Malformed.
  std::uint64_t index_fingerprint(const Task& task) const;
  // The ID table has the IDs of documents and soft deletions. Nothing when its form is not the known one.
  std::optional<std::uint64_t> id_table_fingerprint() const;

  // Where the index has the record of an attachment. Throws Malformed.
  std::uint32_t object_position(std::uint32_t id) const;

 private:
  template <typename Visit>
  void for_each_entry(const Catalog::IndexBlock& block, Visit visit) const;
  void require_structures();
  void require_records();

  Storage storage_;
  Header header_;
  Superblock superblock_;  // Without its pages, which are in the two tables.
  Catalog catalog_;
  BucketTable summary_;
  BucketTable non_summary_;
};

}  // namespace notestream::cdc::nsf
