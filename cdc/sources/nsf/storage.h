#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/file.h"
#include "cdc/notes/bytes.h"

namespace notestream::cdc::nsf {

using notes::ByteReader;
using notes::Malformed;
using notes::slice;
using notes::slice_from;
using notes::u16_at;
using notes::u32_at;
using notes::u64_at;
using notes::u8_at;

// A structure that the file refers to is not within it.
class PastEnd : public Malformed {
 public:
  PastEnd() : Malformed("it refers to data past the end of the file") {}
};

// The file stores a position in units of 256 bytes, and 0 for none.
constexpr std::uint64_t offset_of(std::uint32_t position) { return std::uint64_t{position} * 256; }

// The XOR of all 32-bit words, the last one padded with zeros.
inline std::uint32_t xor32(std::string_view bytes) {
  std::uint64_t sum = 0;
  for (; bytes.size() >= sizeof sum; bytes.remove_prefix(sizeof sum)) sum ^= u64_at(bytes, 0);
  for (std::size_t i = 0; i < bytes.size(); ++i) sum ^= std::uint64_t{u8_at(bytes, i)} << (8 * i);
  return static_cast<std::uint32_t>(sum ^ (sum >> 32U));
}

// The bytes of a database file. They are read, not mapped, since another process may shorten the file.
class Storage {
 public:
  explicit Storage(const std::filesystem::path& path)
      : file_(File::open_to_read(path)), size_(file_.size()) {}

  std::uint64_t size() const { return size_; }
  bool holds(std::uint64_t offset, std::uint64_t size) const { return offset + size <= size_; }

  void require(std::uint64_t offset, std::uint64_t size) const {
    if (!holds(offset, size)) throw PastEnd();
  }

  // Replaces `buffer`, and returns a view of it.
  std::string_view read(std::uint64_t offset, std::size_t size, std::string& buffer) const {
    require(offset, size);
    buffer.resize(size);
    if (file_.read_at(offset, buffer) != size) throw PastEnd();
    return buffer;
  }

 private:
  File file_;
  std::uint64_t size_;
};

}  // namespace notestream::cdc::nsf
