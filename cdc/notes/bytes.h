#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/error.h"

// Bounds-checked reading of Notes' structures, which are little-endian and unaligned.
namespace notestream::notes {

static_assert(std::endian::native == std::endian::little);

// Bytes that are not what their format says. The message is a clause, to which the catcher adds the place.
class Malformed : public Error {
 public:
  using Error::Error;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_past_end() {
  throw Malformed("a length or offset points outside its record");
}

inline std::string_view slice(std::string_view bytes, std::size_t offset, std::size_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) fail_past_end();
  return {bytes.data() + offset, size};
}

inline std::string_view slice_from(std::string_view bytes, std::size_t offset) {
  return slice(bytes, offset, bytes.size() - offset);
}

template <typename T>
T load(std::string_view bytes, std::size_t offset) {
  T value{};
  std::memcpy(&value, slice(bytes, offset, sizeof value).data(), sizeof value);
  return value;
}

inline std::uint32_t u8_at(std::string_view bytes, std::size_t at) { return load<std::uint8_t>(bytes, at); }
inline std::uint16_t u16_at(std::string_view bytes, std::size_t at) { return load<std::uint16_t>(bytes, at); }
inline std::uint32_t u32_at(std::string_view bytes, std::size_t at) { return load<std::uint32_t>(bytes, at); }
inline std::uint64_t u64_at(std::string_view bytes, std::size_t at) { return load<std::uint64_t>(bytes, at); }

// Takes fields off the front of bytes that outlive it.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(std::size_t size) {
    const std::string_view taken = slice(rest_, 0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::uint16_t u16() { return read<std::uint16_t>(); }
  std::uint32_t u32() { return read<std::uint32_t>(); }
  std::uint64_t u64() { return read<std::uint64_t>(); }
  double f64() { return read<double>(); }

  std::string_view rest() const { return rest_; }
  bool empty() const { return rest_.empty(); }

 private:
  template <typename T>
  T read() {
    return load<T>(take(sizeof(T)), 0);
  }

  std::string_view rest_;
};

}  // namespace notestream::notes
