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
    std::size_t file = 0;  // Which file of the export it came from.
    std::uint64_t line = 0;
  };

  explicit Spool(const std::filesystem::path& scratch) : file_(File::temporary(scratch)) {}

  void add(const Entry& entry, const Document& document);
  void flush();

  // Call it no more often than add().
  Entry next();
  // The document of the last entry, which is parsed only on this request.
  void read(Document& document) const;

 private:
  struct Header {
    Entry entry;
    std::size_t size = 0;
  };

  std::string_view take(std::size_t size);

  File file_;
  std::string buffer_;
  std::uint64_t offset_ = 0;  // In the file, of what follows the buffer.
  std::size_t taken_ = 0;     // Of the buffer.
  std::string_view document_;
};

}  // namespace notestream::dxl
