#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace notestream {

// A document's universal ID, the same in every replica.
class Unid {
 public:
  static constexpr std::size_t kSize = 16;

  Unid() = default;
  // From 32 hex digits of either case.
  static std::optional<Unid> parse(std::string_view text);
  // From the first 16 bytes as Notes stores them, where each half is little-endian.
  static Unid from_stored(std::string_view stored);
  // From what bytes() gave.
  static Unid from_bytes(std::string_view bytes);

  std::string text() const;
  // The same, into a string whose memory is reused.
  void assign_text(std::string& out) const;
  // In the order of the text, so that both sort alike.
  std::string_view bytes() const { return {bytes_.data(), kSize}; }

  bool operator==(const Unid&) const = default;
  std::strong_ordering operator<=>(const Unid& other) const { return bytes() <=> other.bytes(); }

 private:
  std::array<char, kSize> bytes_{};
};

}  // namespace notestream

template <>
struct std::hash<notestream::Unid> {
  std::size_t operator()(const notestream::Unid& unid) const {
    return std::hash<std::string_view>()(unid.bytes());
  }
};
