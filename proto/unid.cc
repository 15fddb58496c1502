#include "proto/unid.h"

#include <algorithm>

namespace notestream {
namespace {

constexpr std::string_view kDigits = "0123456789ABCDEF";
constexpr std::uint8_t kNotADigit = 0xFF;

constexpr auto kDigitValues = [] {
  std::array<std::uint8_t, 256> values{};
  values.fill(kNotADigit);
  for (std::uint8_t value = 0; value < 16; ++value) {
    const auto digit = static_cast<unsigned char>(kDigits[value]);
    values[digit] = values[digit | 0x20U] = value;
  }
  return values;
}();

}  // namespace

std::optional<Unid> Unid::parse(std::string_view text) {
  if (text.size() != 2 * kSize) return std::nullopt;
  Unid unid;
  for (std::size_t i = 0; i < kSize; ++i) {
    const unsigned high = kDigitValues[static_cast<unsigned char>(text[2 * i])];
    const unsigned low = kDigitValues[static_cast<unsigned char>(text[(2 * i) + 1])];
    if ((high | low) == kNotADigit) return std::nullopt;
    unid.bytes_[i] = static_cast<char>((high << 4U) | low);
  }
  return unid;
}

Unid Unid::from_stored(std::string_view stored) {
  Unid unid = from_bytes(stored);
  auto* const middle = unid.bytes_.begin() + (kSize / 2);
  std::reverse(unid.bytes_.begin(), middle);
  std::reverse(middle, unid.bytes_.end());
  return unid;
}

Unid Unid::from_bytes(std::string_view bytes) {
  Unid unid;
  bytes.copy(unid.bytes_.data(), kSize);
  return unid;
}

std::string Unid::text() const {
  std::string out;
  assign_text(out);
  return out;
}

void Unid::assign_text(std::string& out) const {
  out.resize(2 * kSize);
  for (std::size_t i = 0; i < kSize; ++i) {
    const auto byte = static_cast<unsigned char>(bytes_[i]);
    out[2 * i] = kDigits[byte >> 4U];
    out[(2 * i) + 1] = kDigits[byte & 0xFU];
  }
}

}  // namespace notestream
