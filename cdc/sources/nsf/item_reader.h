#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "cdc/sources/nsf/database_file.h"
#include "cdc/sources/nsf/note_record.h"

namespace notestream::cdc::nsf {

struct StoredItem {
  std::string_view name;  // UTF-8.
  std::uint16_t type = 0;
  std::uint16_t flags = 0;
  std::string_view value;  // Decompressed, and without its type word.
};

// Reads the items of notes, wherever in `file` their values are. `file` must outlive it.
class ItemReader {
 public:
  explicit ItemReader(DatabaseFile& file) : file_(&file) {}

  // Gives the items in stored order, each valid during its call. Throws Malformed, which a checksum can cause
  // after the last item.
  void read(const NoteRecord& note, const std::function<void(const StoredItem&)>& receive);

 private:
  void find_non_summary(const NoteRecord& note);
  std::string_view take_non_summary(std::size_t size);
  void unpack(StoredItem& item);

  DatabaseFile* file_;
  Bucket bucket_;
  std::string window_;  // Part of a non-summary record, which can be of any size.
  std::string plain_;
  std::size_t may_expand_ = 0;  // What is left for the compressed items of the note.
  ByteReader non_summary_{{}};
  std::uint64_t unread_offset_ = 0;  // The part of the record that follows `non_summary_`.
  std::uint64_t unread_size_ = 0;
  std::optional<std::uint32_t> checksum_;
};

}  // namespace notestream::cdc::nsf
