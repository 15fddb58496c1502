#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cdc/sources/nsf/directory.h"
#include "cdc/sources/nsf/storage.h"

// Buckets hold a file's records in numbered slots. Buckets and slots count from 1. Everything here throws
// Malformed.
namespace notestream::cdc::nsf {

enum class BucketKind : std::uint8_t { kSummary = 1, kNonSummary = 2 };

// One bucket in memory. Reusable.
class Bucket {
 public:
  // Checks that the bucket at `position` is whole and is the one asked for.
  void read(const Storage& storage, std::uint32_t position, BucketKind kind, std::uint32_t number);

  // 0 until a read has succeeded.
  std::uint32_t number() const { return number_; }
  unsigned slot_count() const { return slot_count_; }
  // Empty for a free slot.
  std::string_view slot(unsigned slot) const;

 private:
  std::string bytes_;
  std::uint32_t number_ = 0;
  unsigned slot_count_ = 0;
  std::size_t slots_end_ = 0;
};

// Finds the buckets of one kind, with one page of descriptors in memory. `storage` must outlive it.
class BucketTable {
 public:
  BucketTable(const Storage& storage, BucketKind kind, DescriptorPages pages);

  std::uint32_t count() const { return pages_.bucket_count; }
  // The bucket's position, for a summary bucket the time of its last change, and two bytes on its free space.
  // Valid until the next call.
  std::string_view descriptor(std::uint32_t number);
  // False for a bucket that was freed.
  bool read(std::uint32_t number, Bucket& bucket);
  // Throws PastEnd unless every bucket is within the file.
  void require_all();

 private:
  std::string_view page(std::size_t index);
  std::string_view entry(std::size_t page_index, std::size_t index);
  std::optional<std::size_t> first_index_on(std::size_t page_index);
  void confirm_layout();

  const Storage* storage_;
  BucketKind kind_;
  DescriptorPages pages_;
  std::size_t entry_size_;
  std::size_t entries_per_page_;
  std::size_t last_page_start_;
  std::size_t external_page_start_;
  std::optional<std::size_t> loaded_index_;
  std::string loaded_;
};

}  // namespace notestream::cdc::nsf
