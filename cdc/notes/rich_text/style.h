#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// How text looks, whichever way it was stored, and its spelling in HTML.
namespace notestream::notes {

using Colour = std::optional<std::uint32_t>;  // 0xRRGGBB

// Lengths are in twips.
inline constexpr int kTwipsPerInch = 1440;
inline constexpr int kTwipsPerPixel = 15;

inline constexpr std::size_t kLongestFontName = 96;

struct TextStyle {
  // As Notes stores them.
  static constexpr unsigned kBold = 1;
  static constexpr unsigned kItalic = 2;
  static constexpr unsigned kUnderline = 4;
  static constexpr unsigned kStrikethrough = 8;
  static constexpr unsigned kSuperscript = 0x10;
  static constexpr unsigned kSubscript = 0x20;

  std::string font;  // Empty for the default.
  unsigned points = 0;
  unsigned effects = 0;
  Colour colour;

  bool operator==(const TextStyle&) const = default;
};

enum class Alignment : std::uint8_t { kLeft, kRight, kJustified, kCentred };

// Those from kNumber on are ordered.
enum class ListKind : std::uint8_t {
  kNone,
  kBullet,
  kCircle,
  kSquare,
  kChecked,
  kUnchecked,
  kNumber,
  kUpperLetter,
  kLowerLetter,
  kUpperRoman,
  kLowerRoman,
};

struct ParagraphStyle {
  Alignment alignment = Alignment::kLeft;
  ListKind list = ListKind::kNone;
  int left_margin = 0;  // From the edge of the page, where an inch is no indent, or of the cell.
  int first_line = 0;   // From the left margin.
  bool right_to_left = false;
};

// For text and for quoted attribute values alike. Control characters other than tab and line feed are
// dropped.
void append_escaped(std::string& html, std::string_view text);
// CSS declarations that hold nothing of the user's but the letters and digits of a font's name.
void append_css(std::string& html, const TextStyle& style);
std::string_view list_marker_css(ListKind kind);

// The attribute of a link to what a user typed: href for a safe scheme, or else a title that only shows it.
std::string link_attribute(std::string_view url);
// Each part is hex digits. A view or a document that is empty or all zeros is left out.
std::string notes_url(std::string_view replica, std::string_view view, std::string_view document);

}  // namespace notestream::notes
