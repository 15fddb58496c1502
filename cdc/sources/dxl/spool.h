#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/file.h"
#include "cdc/sources/source.h"

namespace notestream::dxl {

// Parsed documents in a temporary file, where they wait until the whole export has proved well-formed.
// First add() them all, then flush(), then read them in the same order.
class Spool {
 public:
  struct Entry {
    cdc::Note note;
    bool is_profile = false;
    bool too_large = false;
    std::size_t file = 0;  // Which file of the export it came from.
    std::uint64_t line = 0;
  };

  explicit Spool(const std::filesystem::path& scratch)
      : file_(File::temporary(scratch)), contents_(File::temporary(scratch)) {}

  // Takes the attachments out of `document`.
  void add(const Entry& entry, Document& document);
  void flush();

  // Call it no more often than add().
  Entry next();
  // The document of the last entry, which is parsed only on this request.
  void read(Document& document) const;

 private:
  struct Header {
    Entry entry;
    std::size_t size = 0;
    std::uint64_t contents_size = 0;
  };

  std::string_view take(std::size_t size);
  [[noreturn]] void fail() const;

  File file_;
  File contents_;                     // Of the attachments, which go to and from it without a copy.
  std::uint64_t contents_start_ = 0;  // Those of the last entry.
  std::uint64_t contents_end_ = 0;
  std::string buffer_;
  std::uint64_t offset_ = 0;  // In the file, of what follows the buffer.
  std::size_t taken_ = 0;     // Of the buffer.
  std::string_view document_;
};

}  // namespace notestream::dxl
