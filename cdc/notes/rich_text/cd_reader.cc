#include "cdc/notes/rich_text/cd_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "cdc/notes/bytes.h"
#include "cdc/notes/lmbcs.h"
#include "proto/unid.h"

namespace notestream::notes {
namespace {

// Kinds of hotspot.
constexpr unsigned kAttachment = 4;
constexpr unsigned kLink = 11;
constexpr unsigned kSection = 12;
constexpr unsigned kControlledSection = 13;
constexpr unsigned kVersion5Link = 32;

constexpr std::size_t kLinkSize = 40;
constexpr std::uint32_t kHrefIsFormula = 1;

// Up to the first zero byte.
std::string string_of(std::string_view lmbcs) {
  std::string text;
  append_lmbcs(text, lmbcs.substr(0, lmbcs.find('\0')));
  return text;
}

Colour indexed_colour(unsigned index) {
  static constexpr auto kColours = std::to_array<std::uint32_t>(
      {0x000000, 0xFFFFFF, 0xFF0000, 0x00FF00, 0x0000FF, 0xFF00FF, 0xFFFF00, 0x00FFFF, 0x800000, 0x008000,
       0x000080, 0x800080, 0x808000, 0x008080, 0x808080, 0xC0C0C0});
  return index < kColours.size() ? Colour(kColours.at(index)) : std::nullopt;
}

// 2 flags, 4 red, 5 green, 6 blue.
Colour rgb_colour(std::string_view bytes) {
  constexpr unsigned kIsRgb = 1;
  constexpr unsigned kIsNoneOrSystem = 4 | 8;
  if ((u16_at(bytes, 2) & (kIsRgb | kIsNoneOrSystem)) != kIsRgb) return std::nullopt;
  return (u8_at(bytes, 4) << 16U) | (u8_at(bytes, 5) << 8U) | u8_at(bytes, 6);
}

ListKind list_kind(unsigned flags, unsigned flags2) {
  switch (flags2 & 0x3802U) {
    case 0x0002:
      return ListKind::kChecked;
    case 0x2000:
      return ListKind::kUnchecked;
    case 0x0800:
      return ListKind::kCircle;
    case 0x1000:
      return ListKind::kSquare;
    case 0x0802:
      return ListKind::kUpperRoman;
    case 0x1002:
      return ListKind::kLowerRoman;
    case 0x1800:
      return ListKind::kUpperLetter;
    case 0x1802:
      return ListKind::kLowerLetter;
    default:
      if ((flags & 0x1000U) != 0) return ListKind::kNumber;
      return (flags & 0x0400U) != 0 ? ListKind::kBullet : ListKind::kNone;
  }
}

// 6 alignment, 14 left margin, 18 first line's margin, 62 flags, 68 more flags.
ParagraphStyle paragraph_style(std::string_view bytes) {
  const unsigned alignment = u16_at(bytes, 6);
  const unsigned flags2 = bytes.size() >= 70 ? u16_at(bytes, 68) : 0;
  return {.alignment = alignment <= 3 ? static_cast<Alignment>(alignment) : Alignment::kLeft,
          .list = list_kind(bytes.size() >= 64 ? u16_at(bytes, 62) : 0, flags2),
          .left_margin = u16_at(bytes, 14),
          .first_line = u16_at(bytes, 18) - u16_at(bytes, 14),
          .right_to_left = (flags2 & 0x4000U) != 0};
}

// 2 row, 3 column, 4 left and 6 right edge, 10 borders, 11 flags, 12 newer borders, 14 row span, 15 column
// span, 16 colour. The spans are on the last cell of a merged block.
Cell table_cell(std::string_view record) {
  constexpr unsigned kHasColour = 1;
  constexpr unsigned kHasNewerBorders = 2;
  constexpr unsigned kCovered = 4 | 8;
  std::string bytes(record);
  bytes.resize(18);  // Older versions stop short.
  const unsigned flags = u8_at(bytes, 11);
  const unsigned rows = std::clamp(u8_at(bytes, 14), 1U, u8_at(bytes, 2) + 1);
  const unsigned columns = std::clamp(u8_at(bytes, 15), 1U, u8_at(bytes, 3) + 1);
  return {.row = u8_at(bytes, 2) + 1 - rows,
          .column = u8_at(bytes, 3) + 1 - columns,
          .rows = rows,
          .columns = columns,
          .covered = (flags & kCovered) != 0 && rows * columns == 1,
          .has_border = ((flags & kHasNewerBorders) != 0 ? u16_at(bytes, 12) : u8_at(bytes, 10)) != 0,
          .width = u16_at(bytes, 6) - u16_at(bytes, 4),
          .background = (flags & kHasColour) != 0 ? indexed_colour(u16_at(bytes, 16)) : std::nullopt};
}

// 4 flags (u32), 8 kind, 12 data size, 14 and 16 sizes of two hints, 26 the hints and the data.
std::string_view href_data(std::string_view bytes) {
  return slice_from(bytes, std::size_t{26} + u16_at(bytes, 14) + u16_at(bytes, 16));
}

// A replica ID, a view's UNID and a document's.
std::string url_of(std::string_view link) {
  if (link.size() < kLinkSize) return {};
  return notes_url(fmt::format("{:016X}", u64_at(link, 0)), Unid::from_stored(link.substr(8)).text(),
                   Unid::from_stored(link.substr(24)).text());
}

}  // namespace

// From 6, 34 bytes for each font: face, family, name.
void NoteTables::add_fonts(std::string_view value) {
  constexpr std::size_t kEntrySize = 34;
  CdWalker walker(value);
  while (const std::optional<CdRecord> record = walker.next()) {
    if (record->signature != kCdFontTable) continue;
    for (std::size_t at = 6; at + kEntrySize <= record->bytes.size(); at += kEntrySize) {
      fonts[u8_at(record->bytes, at)] = string_of(record->bytes.substr(at + 2, kEntrySize - 2));
    }
  }
}

void CdReader::read(std::string_view value) {
  Tally& tally = *renderer_.allowance().tally;
  CdWalker walker(value);
  while (const std::optional<CdRecord> record = walker.next()) {
    try {
      if (!read_picture(*record)) read_record(*record);
    } catch (const Malformed&) {
      tally.add(kDamagedRecords);
    }
  }
  tally.add(kDamagedRecords, walker.gaps());
}

void CdReader::finish() { flush(); }

void CdReader::flush() {
  if (text_.empty() && !picture_) return;
  if (!hotspots_.empty()) hotspots_.back().has_content = true;
  renderer_.text(text_, text_style_);
  text_.clear();
  if (!picture_) return;
  // An attachment's picture is only an icon with the file's name.
  if (hotspots_.empty() || !hotspots_.back().is_in_attachment) {
    if (picture_->file.empty()) picture_->file = bitmap_.png(renderer_.allowance());
    renderer_.picture(std::move(*picture_));
  }
  picture_.reset();
  bitmap_ = {};
}

bool CdReader::read_picture(const CdRecord& record) {
  const std::string_view bytes = record.bytes;
  if (record.signature == kCdGraphic) {
    // 6 width, 22 whether it was resized, 25 whether the width is in pixels.
    flush();
    picture_.emplace();
    if (bytes.size() >= 26 && u16_at(bytes, 22) != 0) {
      picture_->width = u16_at(bytes, 6) * ((u8_at(bytes, 25) & 1U) != 0 ? kTwipsPerPixel : 1);
    }
    return true;
  }
  if (!picture_) return false;
  switch (record.signature) {
    case kCdImageSegment:
      picture_->file += slice(bytes, 10, u16_at(bytes, 6));
      return true;
    case kCdAltText:
      picture_->description = string_of(slice(bytes, 12, u16_at(bytes, 4)));
      return true;
    case kCdCaption:
      picture_->caption = string_of(slice(bytes, 28, u16_at(bytes, 4)));
      return true;
    case kCdHref:  // An image resource of the database's design: a replica ID, then its name.
      if (u16_at(bytes, 8) == 3 && (u32_at(bytes, 4) & kHrefIsFormula) == 0 &&
          picture_->description.empty()) {
        picture_->description = string_of(slice_from(href_data(bytes), 8));
      }
      return true;
    default:
      return bitmap_.add(record);
  }
}

void CdReader::read_record(const CdRecord& record) {
  const std::string_view bytes = record.bytes;
  const auto renderer = [this]() -> Renderer& {
    flush();
    return renderer_;
  };
  switch (record.signature) {
    case kCdParagraph:
      renderer().begin_paragraph();
      break;
    case kCdStyleDefinition:
      styles_[u16_at(bytes, 4)] = paragraph_style(bytes);
      break;
    case kCdStyleReference:
      renderer().set_style(styles_[u16_at(bytes, 2)]);
      break;
    case kCdText:
      read_text(bytes);
      break;
    case kCdColour:
      if (const Colour colour = rgb_colour(bytes)) text_style_.colour = colour;
      break;
    case kCdRule:
      renderer().rule();
      break;
    case kCdAnchor:
      renderer().anchor(string_of(slice(bytes, 10, u16_at(bytes, 4))));
      break;
    case kCdTableBegin:
    case kCdNestedTableBegin:
      renderer().begin_table();
      break;
    case kCdTableCell:
    case kCdNestedTableCell:
      renderer().begin_cell(table_cell(bytes));
      break;
    case kCdCellColour:
      renderer().set_cell_background(rgb_colour(bytes));
      break;
    case kCdTableEnd:
    case kCdNestedTableEnd:
      renderer().end_table();
      break;
    case kCdHotspotBegin:
    case kCdVersion4HotspotBegin:
    case kCdVersion5HotspotBegin:
      begin_hotspot(record);
      break;
    case kCdHotspotEnd:
    case kCdVersion4HotspotEnd:
    case kCdVersion5HotspotEnd:
      end_hotspot(record.signature == kCdVersion5HotspotEnd);
      break;
    case kCdHref:
      read_href(bytes);
      break;
    case kCdListedLink:
      read_document_link(listed_link(u16_at(bytes, 4)), slice_from(bytes, 6));
      break;
    case kCdExportedLink:
      read_document_link(slice(bytes, 4, kLinkSize), slice_from(bytes, 4 + kLinkSize));
      break;
    case kCdBar:
      read_bar(bytes);
      break;
    case kCdBegin:
      flush();
      ++bracket_depth_;
      break;
    case kCdEnd:
      flush();
      --bracket_depth_;
      // A version 5 hotspot can lack an end of its own.
      if (!hotspots_.empty() && hotspots_.back().is_version5 && hotspots_.back().has_content &&
          hotspots_.back().bracket_depth > bracket_depth_) {
        pop_hotspot();
      }
      break;
    default:
      break;
  }
}

// 4 face, 5 effects, 6 colour, 7 size, 8 text.
void CdReader::read_text(std::string_view bytes) {
  constexpr unsigned kShadow = 0x80;  // With it, the bits for superscript and subscript mean reliefs.
  flush();
  append_lmbcs(text_, slice_from(bytes, 8));
  if (text_.empty()) return;
  const unsigned face = u8_at(bytes, 4);
  const unsigned effects = u8_at(bytes, 5);
  text_style_.font.clear();
  if (face == 0) text_style_.font = "serif";
  if (face == 4) text_style_.font = "monospace";
  if (const auto font = tables_.fonts.find(face); face > 4 && font != tables_.fonts.end()) {
    text_style_.font = font->second;
  }
  text_style_.effects = effects & ((effects & kShadow) != 0 ? 0x0FU : 0x3FU);
  text_style_.colour = indexed_colour(u8_at(bytes, 6));
  text_style_.points = u8_at(bytes, 7);
}

// 4 kind, 6 flags (u32), 10 data size, 12 data.
void CdReader::begin_hotspot(const CdRecord& record) {
  constexpr std::uint32_t kIsFormula = 0x10;
  constexpr std::uint32_t kIsUrl = 0x1000;
  flush();
  const std::string_view bytes = record.bytes;
  const Hotspot hotspot = hotspots_.empty() ? Hotspot() : hotspots_.back();
  const unsigned kind = bytes.size() >= 6 ? u16_at(bytes, 4) : 0;
  // Most links are stored twice, the newer form around the older.
  if (kind == kLink && hotspot.kind == kVersion5Link && !hotspot.has_content) hotspots_.pop_back();
  hotspots_.push_back({.kind = kind,
                       .is_version5 = record.signature == kCdVersion5HotspotBegin,
                       .is_in_attachment = hotspot.is_in_attachment || kind == kAttachment,
                       .bracket_depth = bracket_depth_,
                       .link = hotspot.link});
  const std::string_view data = slice_from(bytes, 12).substr(0, u16_at(bytes, 10));
  if (kind == kAttachment) {
    const std::size_t end = data.find('\0');
    renderer_.attachment(string_of(data),
                         end == std::string_view::npos ? "" : string_of(data.substr(end + 1)));
  } else if (kind == kLink && (u32_at(bytes, 6) & (kIsUrl | kIsFormula)) == kIsUrl) {
    set_hotspot_link(string_of(data));
  }
}

void CdReader::end_hotspot(bool is_version5) {
  flush();
  while (!is_version5 && !hotspots_.empty() && hotspots_.back().is_version5) pop_hotspot();
  if (!hotspots_.empty() && hotspots_.back().is_version5 == is_version5) pop_hotspot();
}

void CdReader::pop_hotspot() {
  if (hotspots_.back().opened_section) renderer_.end_section();
  hotspots_.pop_back();
  renderer_.set_link(hotspots_.empty() ? Renderer::Link::kNone : hotspots_.back().link);
}

void CdReader::set_hotspot_link(std::string_view url) {
  if (url.empty()) return;
  hotspots_.back().link = renderer_.add_link(url);
  renderer_.set_link(hotspots_.back().link);
}

std::string_view CdReader::listed_link(std::size_t index) const {
  const std::size_t at = 2 + (index * kLinkSize);
  return at < tables_.links.size() ? tables_.links.substr(at, kLinkSize) : "";
}

void CdReader::read_href(std::string_view bytes) {
  constexpr std::uint32_t kIsInline = 2;
  flush();
  if (hotspots_.empty() || hotspots_.back().kind != kVersion5Link || hotspots_.back().has_content) return;
  const std::uint32_t flags = u32_at(bytes, 4);
  if ((flags & kHrefIsFormula) != 0) return;
  const std::string_view data = href_data(bytes);
  if (u16_at(bytes, 8) == 1) set_hotspot_link(string_of(data.substr(0, u16_at(bytes, 12))));
  if (u16_at(bytes, 8) == 2)
    set_hotspot_link(url_of((flags & kIsInline) != 0 ? data : listed_link(u16_at(data, 0))));
}

// At the start of a link hotspot it is the target. Anywhere else it is an icon.
void CdReader::read_document_link(std::string_view link, std::string_view comment) {
  flush();
  if (!hotspots_.empty() && hotspots_.back().kind == kLink && !hotspots_.back().has_content) {
    set_hotspot_link(url_of(link));
  } else {
    renderer_.link_icon(renderer_.add_link(url_of(link)), string_of(comment));
  }
}

// 4 flags (u32), 8 font, then perhaps a colour, then the title.
void CdReader::read_bar(std::string_view bytes) {
  constexpr std::uint32_t kIsFormula = 0x2000;
  constexpr std::uint32_t kHasColour = 0x0400'0000;
  flush();
  if (hotspots_.empty()) return;
  Hotspot& hotspot = hotspots_.back();
  if ((hotspot.kind != kSection && hotspot.kind != kControlledSection) || hotspot.opened_section) return;
  const std::uint32_t flags = u32_at(bytes, 4);
  renderer_.begin_section(
      (flags & kIsFormula) != 0 ? "" : string_of(slice_from(bytes, (flags & kHasColour) != 0 ? 14 : 12)));
  hotspot.opened_section = true;
}

}  // namespace notestream::notes
