#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Notes rich text: a run of composite data (CD) records.
namespace notestream::notes {

struct CdRecord {
  // The type in the low byte, and above it 0xFF for a header with a 16-bit length, 0x00 for
  // one with a 32-bit length and 0x01 for one with an 8-bit length. Types repeat among the three.
  std::uint16_t signature = 0;
  std::string_view bytes;  // With the header.
};

inline constexpr std::uint16_t kCdParagraph = 0x0181;
inline constexpr std::uint16_t kCdText = 0xFF85;

// Walks the records of one item. No record spans two items.
class CdWalker {
 public:
  explicit CdWalker(std::string_view value) : rest_(value) {}
  // Nothing at the end. Throws Malformed.
  std::optional<CdRecord> next();

 private:
  std::string_view rest_;
};

// Appends each text run, and a line feed for each paragraph record. Returns as append_lmbcs() does, and
// throws Malformed.
bool append_cd_text(std::string& out, std::string_view value);

}  // namespace notestream::notes
