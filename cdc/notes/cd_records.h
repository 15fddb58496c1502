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
inline constexpr std::uint16_t kCdStyleDefinition = 0xFF82;
inline constexpr std::uint16_t kCdStyleReference = 0x0183;
inline constexpr std::uint16_t kCdText = 0xFF85;
inline constexpr std::uint16_t kCdColour = 0x01D2;
inline constexpr std::uint16_t kCdFontTable = 0xFF8B;
inline constexpr std::uint16_t kCdRule = 0xFFC9;
inline constexpr std::uint16_t kCdAnchor = 0xFFCB;
inline constexpr std::uint16_t kCdBegin = 0x01DD;
inline constexpr std::uint16_t kCdEnd = 0x01DE;
inline constexpr std::uint16_t kCdTableBegin = 0x01A3;
inline constexpr std::uint16_t kCdTableCell = 0x01A4;
inline constexpr std::uint16_t kCdTableEnd = 0x01A5;
inline constexpr std::uint16_t kCdNestedTableBegin = 0x01CF;
inline constexpr std::uint16_t kCdNestedTableCell = 0x01D0;
inline constexpr std::uint16_t kCdNestedTableEnd = 0x01D1;
inline constexpr std::uint16_t kCdCellColour = 0x01D3;
inline constexpr std::uint16_t kCdGraphic = 0x0099;
inline constexpr std::uint16_t kCdImageSegment = 0x007C;
inline constexpr std::uint16_t kCdAltText = 0xFFCA;
inline constexpr std::uint16_t kCdCaption = 0xFF76;
inline constexpr std::uint16_t kCdBitmapHeader = 0x0095;
inline constexpr std::uint16_t kCdBitmapSegment = 0x0096;
inline constexpr std::uint16_t kCdColourTable = 0x0097;
inline constexpr std::uint16_t kCdPatternTable = 0x0098;
inline constexpr std::uint16_t kCdHotspotBegin = 0xFFA9;
inline constexpr std::uint16_t kCdHotspotEnd = 0x01AA;
inline constexpr std::uint16_t kCdVersion4HotspotBegin = 0xFFAD;
inline constexpr std::uint16_t kCdVersion4HotspotEnd = 0x01AE;
inline constexpr std::uint16_t kCdVersion5HotspotBegin = 0xFF7E;
inline constexpr std::uint16_t kCdVersion5HotspotEnd = 0x017F;
inline constexpr std::uint16_t kCdHref = 0xFFF6;
inline constexpr std::uint16_t kCdListedLink = 0xFF91;
inline constexpr std::uint16_t kCdExportedLink = 0xFF92;
inline constexpr std::uint16_t kCdBar = 0xFFAC;

// Walks the records of one item. No record spans two items.
class CdWalker {
 public:
  // Records start at even offsets, except in DXL's <notesbitmap>.
  enum class Padding : std::uint8_t { kEven, kNone };
  explicit CdWalker(std::string_view value, Padding padding = Padding::kEven)
      : rest_(value), padding_(padding) {}

  // Nothing at the end. After a length that cannot be right, it goes on at the next paragraph or text.
  std::optional<CdRecord> next();
  // How often that has happened.
  std::size_t gaps() const { return gaps_; }

 private:
  std::string_view rest_;
  Padding padding_;
  std::size_t gaps_ = 0;
};

// Appends each text run, and a line feed for each paragraph record. Returns as append_lmbcs() does. Throws
// Malformed for bytes in which there is no record at all.
bool append_cd_text(std::string& out, std::string_view value);

}  // namespace notestream::notes
