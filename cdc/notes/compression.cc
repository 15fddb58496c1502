#include "cdc/notes/compression.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "cdc/notes/bytes.h"

namespace notestream::notes {
namespace {

[[noreturn, gnu::cold]] void fail() { throw Malformed("an attachment's stored bytes are not valid"); }

// From the highest bit of each byte downwards.
class Bits {
 public:
  explicit Bits(const NextWindow& next) : next_(&next) {}

  // 1 to 32 bits, with zeros past the end.
  std::uint32_t peek(unsigned count) {
    if (count_ < count) refill();
    return bits_ >> (64 - count);
  }
  void skip(unsigned count) {
    if (count_ < count) fail();
    bits_ <<= count;
    count_ -= count;
  }
  std::uint32_t take(unsigned count) {
    const std::uint32_t value = peek(count);
    skip(count);
    return value;
  }

  void align() { skip(count_ % 8); }
  std::uint16_t u16() { return __builtin_bswap16(take(16)); }
  std::uint32_t u32() { return __builtin_bswap32(take(32)); }

  std::uint64_t bits_taken() const { return (8 * loaded_) - count_; }
  bool empty() {
    refill();
    return count_ == 0;
  }

 private:
  void refill() {
    for (; count_ <= 56; count_ += 8, ++loaded_, window_.remove_prefix(1)) {
      if (window_.empty()) window_ = (*next_)();
      if (window_.empty()) return;
      bits_ |= std::uint64_t{static_cast<unsigned char>(window_.front())} << (56 - count_);
    }
  }

  const NextWindow* next_;
  std::string_view window_;
  std::uint64_t bits_ = 0;
  unsigned count_ = 0;
  std::uint64_t loaded_ = 0;
};

// A block is the u16 size of a tree, the tree, and codes up to that of 256. A node is two i16, for the bits 1
// and 0: a symbol, or the negated number of the next node.
class HuffmanBlock {
 public:
  explicit HuffmanBlock(Bits& bits) : bits_(&bits), size_(bits.u16()) {
    if (size_ == 0 || size_ % 4 != 0 || size_ > sizeof tree_) fail();
    for (std::size_t i = 0; i < size_ / 2; ++i) tree_.at(i) = static_cast<std::int16_t>(bits.u16());
    add_shortcuts(0, 0, 0);
  }

  void append_to(std::string& out, std::size_t limit) {
    while (out.size() < limit) {
      const Shortcut shortcut = shortcuts_.at(bits_->peek(kShortcutBits));
      bits_->skip(shortcut.bits);
      int value = shortcut.value;
      while (value < 0) value = child(-value, bits_->take(1));
      if (value == kEnd) break;
      if (value > kEnd) fail();
      out += static_cast<char>(value);
    }
    bits_->align();
  }

 private:
  static constexpr int kEnd = 256;
  static constexpr unsigned kShortcutBits = 8;
  // Where the next few bits lead from the root.
  struct Shortcut {
    int value = 0;
    unsigned bits = 0;
  };

  // A branch that leads outside the tree is a fault only when a code takes it.
  int child(std::size_t node, unsigned bit) const {
    return node < size_ / 4 ? tree_.at((2 * node) + 1 - bit) : kEnd + 1;
  }

  // NOLINTNEXTLINE(misc-no-recursion): kShortcutBits deep.
  void add_shortcuts(std::size_t node, std::size_t prefix, unsigned depth) {
    const unsigned spare = kShortcutBits - depth - 1;
    for (unsigned bit = 0; bit < 2; ++bit) {
      const int value = child(node, bit);
      const std::size_t code = (2 * prefix) + bit;
      if (value < 0 && spare > 0) {
        add_shortcuts(-value, code, depth + 1);
      } else {
        std::fill_n(&shortcuts_.at(code << spare), 1U << spare, Shortcut{.value = value, .bits = depth + 1});
      }
    }
  }

  Bits* bits_;
  std::size_t size_;
  std::array<std::int16_t, 512> tree_{};
  std::array<Shortcut, 1U << kShortcutBits> shortcuts_{};
};

// The u32 sum of the plain bytes, then blocks.
void expand_huffman(Bits bits, std::size_t limit, std::string& out) {
  const std::uint32_t sum = bits.u32();
  while (out.size() < limit && !bits.empty()) HuffmanBlock(bits).append_to(out, limit);
  const auto add = [](std::uint32_t total, unsigned char byte) { return total + byte; };
  if (std::accumulate(out.begin(), out.end(), std::uint32_t{0}, add) != sum) fail();
}

std::size_t lz1_distance(Bits& bits) {
  if (bits.take(1) == 0) return 1 + bits.take(7);
  if (bits.take(1) == 0) return 129 + bits.take(10);
  if (bits.peek(2) != 3) return 1153 + bits.take(10);
  bits.skip(2);
  return 1921 + bits.take(12);
}

std::size_t lz1_length(Bits& bits) {
  if (bits.take(1) == 0) return 2 + bits.take(3);
  return bits.take(1) == 0 ? 10 + bits.take(6) : 74 + bits.take(10);
}

// A 0 bit and a literal, or a 1 bit, a distance and a length. The end mark follows the last byte.
void append_lz1_chunk(Bits& bits, std::size_t size, std::string& out) {
  constexpr std::size_t kEndMark = 1921 + 4095;
  const std::size_t start = out.size();
  out.resize(start + size);
  for (std::size_t at = start; at < out.size();) {
    if (bits.take(1) == 0) {
      out[at++] = static_cast<char>(bits.take(8));
      continue;
    }
    const std::size_t distance = lz1_distance(bits);
    const std::size_t end = at + lz1_length(bits);
    if (distance == kEndMark || distance > at - start || end > out.size()) fail();
    for (; at < end; ++at) out[at] = out[at - distance];
  }
}

// Chunks that share no history, each a u32 stored size, a u32 plain size, u16 flags and its bytes.
void expand_lz1(Bits bits, std::size_t limit, std::string& out) {
  constexpr std::size_t kLargestChunk = 16'384;
  constexpr unsigned kCompressed = 1;
  constexpr unsigned kLast = 4;
  for (unsigned flags = 0; (flags & kLast) == 0 && out.size() < limit && !bits.empty();) {
    const std::uint64_t stored_size = bits.u32();
    const std::size_t size = bits.u32();
    flags = bits.u16();
    if (size > kLargestChunk || size > limit - out.size()) fail();
    const std::uint64_t end = bits.bits_taken() + (8 * stored_size);
    if ((flags & kCompressed) != 0) {
      append_lz1_chunk(bits, size, out);
    } else {
      if (stored_size != size) fail();
      for (std::size_t i = 0; i < size; ++i) out += static_cast<char>(bits.take(8));
    }
    bits.align();
    if (bits.bits_taken() > end) fail();
    while (bits.bits_taken() < end) bits.take(8);
  }
}

}  // namespace

std::uint64_t most_expanded(Compression compression, std::uint64_t stored_size) {
  // A Huffman code has at least 1 bit, and LZ1's best is 1,097 bytes for 21 bits.
  if (compression == Compression::kHuffman) return stored_size * 8;
  return compression == Compression::kLz1 ? stored_size * 418 : stored_size;
}

void expand(Compression compression, const NextWindow& next, std::size_t limit, std::string& out) {
  switch (compression) {
    case Compression::kNone:
      for (std::string_view window; out.size() < limit && !(window = next()).empty();) {
        if (window.size() > limit - out.size()) fail();
        out += window;
      }
      break;
    case Compression::kHuffman:
      expand_huffman(Bits(next), limit, out);
      break;
    case Compression::kLz1:
      expand_lz1(Bits(next), limit, out);
      break;
    case Compression::kUnknown:
      fail();
  }
}

}  // namespace notestream::notes
