#include "cdc/sources/nsf/cx.h"

#include <algorithm>
#include <bit>
#include <cstdint>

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
  void refill() {
    for (; count_ <= 56 && !rest_.empty(); count_ += 8, rest_.remove_prefix(1)) {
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
  if (!starts_as_cx(stream)) fail();
  const std::size_t start = out.size();
  Bits bits(stream);
  bits.take(3);
  while (true) {
    if (bits.take(1) == 0) {
      if (out.size() >= limit) fail();
      out += static_cast<char>(bits.take(8));
      continue;
    }
    const std::size_t length = bits.take(1) == 1 ? 2 : 2 + bits.number();
    if (length == kEnd) return;
    const std::size_t high = length == 2 || bits.take(1) == 1 ? 0 : bits.number();
    const std::size_t distance = (high << 8U) + bits.take(8);
    if (distance == 0 || distance > out.size() - start || out.size() + length > limit) fail();
    // A copy that overlaps itself repeats its start, so each step can take twice as much.
    const std::size_t from = out.size() - distance;
    for (const std::size_t end = out.size() + length; out.size() < end;)
      out.append(out, from, std::min(out.size() - from, end - out.size()));
  }
}

}  // namespace notestream::cdc::nsf
