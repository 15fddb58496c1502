#include "cdc/sources/nsf/cx.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "cdc/notes/bytes.h"

// After a 3-bit mode, each token is one of:
//   0, 8 bits              a literal
//   1 1, 8 bits            a copy of 2 bytes, and its distance
//   1 0, N, (1 | 0 N), 8   a copy of 2 + N bytes, and the high and low parts of its distance
// A copy of 258 bytes ends the stream. N is w - 1 zeros, a one and a field f of w bits: 2^w - 1 + f.
namespace notestream::cdc::nsf {
namespace {

[[noreturn]] void fail() { throw notes::Malformed("compressed data is not valid"); }

// From the lowest bit of each byte upwards.
class Bits {
 public:
  explicit Bits(std::string_view bytes) : rest_(bytes) {}

  std::uint32_t take(unsigned count) {
    if (count_ < count) refill();
    if (count_ < count) fail();
    const auto value = static_cast<std::uint32_t>(bits_ & ((1U << count) - 1));
    bits_ >>= count;
    count_ -= count;
    return value;
  }

  std::uint32_t number() {
    constexpr unsigned kWidest = 24;
    refill();
    const unsigned width = std::countr_zero(bits_) + 1;
    if (width > kWidest) fail();
    take(width);
    return (1U << width) - 1 + take(width);
  }

 private:
  // Bits above `count_` may be set already, to the values that they get next.
  void refill() {
    if (rest_.size() >= sizeof bits_) {
      bits_ |= notes::u64_at(rest_, 0) << count_;
      rest_.remove_prefix((63 - count_) / 8);
      count_ |= 56U;
      return;
    }
    for (; count_ < 56 && !rest_.empty(); count_ += 8, rest_.remove_prefix(1)) {
      bits_ |= std::uint64_t{static_cast<unsigned char>(rest_.front())} << count_;
    }
  }

  std::string_view rest_;
  std::uint64_t bits_ = 0;
  unsigned count_ = 0;
};

}  // namespace

bool starts_as_cx(std::string_view stream) { return !stream.empty() && (notes::u8_at(stream, 0) & 4U) != 0; }

void append_cx(std::string& out, std::string_view stream, std::size_t limit) {
  constexpr std::size_t kEnd = 258;
  constexpr std::size_t kWord = 16;
  if (!starts_as_cx(stream)) fail();
  const std::size_t start = out.size();
  // `out` is longer than `size` until the end, by a word at least, which lets a short copy take a whole one.
  std::size_t size = start;
  std::size_t room = start;
  char* bytes = nullptr;
  const auto make_room = [&](std::size_t length) {
    if (size + length <= room) return;
    if (size + length > limit) fail();
    room = std::min(limit, size + length + std::max(size - start, 4 * stream.size()));
    out.resize(room + kWord);
    bytes = out.data();
  };
  Bits bits(stream);
  bits.take(3);
  while (true) {
    if (bits.take(1) == 0) {
      make_room(1);
      bytes[size++] = static_cast<char>(bits.take(8));
      continue;
    }
    const std::size_t length = bits.take(1) == 1 ? 2 : 2 + bits.number();
    if (length == kEnd) break;
    const std::size_t high = length == 2 || bits.take(1) == 1 ? 0 : bits.number();
    const std::size_t distance = (high << 8U) + bits.take(8);
    if (distance == 0 || distance > size - start) fail();
    make_room(length);
    const std::size_t from = size - distance;
    const std::size_t end = size + length;
    if (length <= std::min(distance, kWord)) {
      std::memmove(bytes + size, bytes + from, kWord);
    } else {
      // A copy that overlaps itself repeats its start, so each step can take twice as much.
      for (; size < end; size += size - from)
        std::memcpy(bytes + size, bytes + from, std::min(size - from, end - size));
    }
    size = end;
  }
  out.resize(size);
}

}  // namespace notestream::cdc::nsf
