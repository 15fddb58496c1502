#include "cdc/sources/dxl/rich_text_layout.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cdc/notes/bytes.h"
#include "cdc/notes/rich_text/bitmap.h"
#include "cdc/sources/dxl/values.h"

namespace notestream::dxl {
namespace {

using notes::Alignment;
using notes::ListKind;
using notes::TextStyle;

// With room for line breaks.
constexpr std::size_t kLargestBase64 = notes::kLargestPicture / 2 * 3;
constexpr std::size_t kLongestLabel = 4096;
constexpr unsigned kLargestSpan = 255;

template <typename T>
using Named = std::pair<std::string_view, T>;

template <typename T, std::size_t Size>
std::optional<T> look_up(const std::array<Named<T>, Size>& table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Named<T>::first);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

notes::Colour parse_colour(std::string_view text) {
  static constexpr auto kNames = std::to_array<Named<std::uint32_t>>({{"black", 0x000000},
                                                                      {"white", 0xFFFFFF},
                                                                      {"red", 0xFF0000},
                                                                      {"lime", 0x00FF00},
                                                                      {"blue", 0x0000FF},
                                                                      {"fuchsia", 0xFF00FF},
                                                                      {"yellow", 0xFFFF00},
                                                                      {"aqua", 0x00FFFF},
                                                                      {"maroon", 0x800000},
                                                                      {"green", 0x008000},
                                                                      {"navy", 0x000080},
                                                                      {"purple", 0x800080},
                                                                      {"olive", 0x808000},
                                                                      {"teal", 0x008080},
                                                                      {"gray", 0x808080},
                                                                      {"silver", 0xC0C0C0}});
  if (text.size() == 7 && text.starts_with('#')) return parse_integer<std::uint32_t>(text.substr(1), 16);
  return look_up(kNames, text);
}

// In twips. Nothing for a percentage.
std::optional<int> parse_length(std::string_view text) {
  static constexpr auto kUnits = std::to_array<Named<double>>({{"in", notes::kTwipsPerInch},
                                                               {"cm", notes::kTwipsPerInch / 2.54},
                                                               {"px", notes::kTwipsPerPixel},
                                                               {"pt", 20}});
  if (text.size() < 3) return std::nullopt;
  const std::optional<double> unit = look_up(kUnits, text.substr(text.size() - 2));
  const std::optional<double> number = parse_number(text.substr(0, text.size() - 2));
  if (!unit || !number) return std::nullopt;
  const double twips = *number * *unit;
  return twips >= 0 && twips < 1e6 ? std::optional(static_cast<int>(twips)) : std::nullopt;
}

notes::ParagraphStyle paragraph_style(const Element& pardef) {
  static constexpr auto kAlignments = std::to_array<Named<Alignment>>(
      {{"right", Alignment::kRight}, {"center", Alignment::kCentred}, {"full", Alignment::kJustified}});
  static constexpr auto kLists = std::to_array<Named<ListKind>>({{"bullet", ListKind::kBullet},
                                                                 {"circle", ListKind::kCircle},
                                                                 {"square", ListKind::kSquare},
                                                                 {"check", ListKind::kChecked},
                                                                 {"uncheck", ListKind::kUnchecked},
                                                                 {"number", ListKind::kNumber},
                                                                 {"alphaupper", ListKind::kUpperLetter},
                                                                 {"alphalower", ListKind::kLowerLetter},
                                                                 {"romanupper", ListKind::kUpperRoman},
                                                                 {"romanlower", ListKind::kLowerRoman}});
  const int margin = parse_length(pardef["leftmargin"]).value_or(notes::kTwipsPerInch);
  return {.alignment = look_up(kAlignments, pardef["align"]).value_or(Alignment::kLeft),
          .list = look_up(kLists, pardef["list"]).value_or(ListKind::kNone),
          .left_margin = margin,
          .first_line = parse_length(pardef["firstlineleftmargin"]).value_or(margin) - margin,
          .right_to_left = pardef["readingorder"] == "righttoleft"};
}

TextStyle text_style(const Element& font) {
  static constexpr auto kEffects =
      std::to_array<Named<unsigned>>({{"bold", TextStyle::kBold},
                                      {"italic", TextStyle::kItalic},
                                      {"underline", TextStyle::kUnderline},
                                      {"strikethrough", TextStyle::kStrikethrough},
                                      {"superscript", TextStyle::kSuperscript},
                                      {"subscript", TextStyle::kSubscript}});
  TextStyle style{.font = std::string(font["name"]),
                  .points = static_cast<unsigned>(parse_length(font["size"]).value_or(0) / 20),
                  .colour = parse_colour(font["color"])};
  if (style.font.size() > notes::kLongestFontName) style.font.clear();
  const std::string_view effects = font["style"];
  for (const auto& [name, bit] : kEffects) {
    if (effects.find(name) != std::string_view::npos) style.effects |= bit;
  }
  return style;
}

unsigned parse_span(std::string_view text) {
  return std::clamp(parse_integer<unsigned>(text).value_or(1), 1U, kLargestSpan);
}

std::string bitmap_to_png(std::string_view records, notes::Allowance& allowance) {
  notes::Bitmap bitmap;
  notes::CdWalker walker(records, notes::CdWalker::Padding::kNone);
  try {
    while (const std::optional<notes::CdRecord> record = walker.next()) bitmap.add(*record);
  } catch (const notes::Malformed&) {
    allowance.tally->add(notes::kDamagedRecords);
  }
  return bitmap.png(allowance);
}

void append_label(std::string& label, std::string_view piece) {
  if (label.size() < kLongestLabel) label += piece;
}

}  // namespace

void RichTextLayout::begin(notes::Renderer& renderer) {
  renderer_ = &renderer;
  if (renderer.is_new()) styles_.clear();
  open_.assign(1, {});
  tables_.clear();
  regions_.clear();
  font_ = {};
  section_due_ = false;
}

void RichTextLayout::start(const Element& element) {
  Open open = open_.back();
  const Kind parent = std::exchange(open.kind, Kind::kOther);
  const std::string_view name = element.name();
  if (name == "code" || name == "popuptext" || name == "field" || name == "javaapplet")
    open.is_skipped = true;
  if (open.is_skipped) {
    // Nothing in it is content.
  } else if (name == "sectiontitle" || (parent == Kind::kTitle && (name == "text" || name == "font"))) {
    open.kind = Kind::kTitle;
  } else {
    if (name != "pardef") open_section();
    if (!start_block(element, open) && !start_picture(element, open)) start_inline(element, open);
  }
  open_.push_back(open);
}

void RichTextLayout::open_section() {
  if (std::exchange(section_due_, false)) renderer_->begin_section(trimmed(title_));
}

bool RichTextLayout::start_block(const Element& element, Open& open) {
  const std::string_view name = element.name();
  if (name == "par" || name == "p") {
    renderer_->begin_paragraph();
    if (const std::optional<std::string_view> id = element.find("def"))
      renderer_->set_style(styles_[std::string(*id)]);
  } else if (name == "pardef") {
    styles_[std::string(element["id"])] = paragraph_style(element);
  } else if (name == "horizrule") {
    renderer_->rule();
  } else if (name == "section") {
    open.kind = Kind::kSection;
    section_due_ = true;
    title_.clear();
  } else if (name == "table") {
    open.kind = Kind::kTable;
    tables_.emplace_back();
    renderer_->begin_table();
  } else if (name == "tablecolumn" && !tables_.empty()) {
    tables_.back().widths.push_back(parse_length(element["width"]).value_or(0));
  } else if (name == "tablerow" && !tables_.empty()) {
    ++tables_.back().row;
    tables_.back().column = 0;
  } else if (name == "tablecell" && !tables_.empty()) {
    start_cell(element);
  } else {
    return false;
  }
  return true;
}

// Only in the first row does a cell's place among its neighbours tell its column, and one row sets the
// widths.
void RichTextLayout::start_cell(const Element& element) {
  Table& table = tables_.back();
  const std::string_view border = element["borderwidth"];
  const unsigned columns = parse_span(element["columnspan"]);
  renderer_->begin_cell(
      {.row = table.row,
       .rows = parse_span(element["rowspan"]),
       .columns = columns,
       .has_border = border.empty() || border.find_first_of("123456789") != std::string_view::npos,
       .width = table.row == 1 && table.column < table.widths.size() ? table.widths[table.column] : 0,
       .background = parse_colour(element["bgcolor"])});
  table.column += columns;
}

bool RichTextLayout::start_picture(const Element& element, Open& open) {
  const std::string_view name = element.name();
  if (name == "picture") {
    open.kind = Kind::kPicture;
    // An attachment's picture is only an icon with the file's name.
    open.is_skipped = open.is_in_attachment;
    picture_ = {.description = std::string(element["alttext"]),
                .width = parse_length(element["scaledwidth"]).value_or(0)};
    return true;
  }
  if (open_.back().kind != Kind::kPicture) return false;
  if (name == "gif" || name == "jpeg" || name == "png" || name == "bmp") open.kind = Kind::kImage;
  if (name == "notesbitmap") open.kind = Kind::kBitmap;
  if (name == "caption") open.kind = Kind::kCaption;
  if (name == "imageref" && picture_.description.empty()) picture_.description = element["name"];
  return true;
}

void RichTextLayout::start_inline(const Element& element, Open& open) {
  const std::string_view name = element.name();
  if (name == "run") {
    open.kind = Kind::kRun;
  } else if (name == "font") {
    if (open_.back().kind == Kind::kRun) font_ = text_style(element);
  } else if (name == "anchor") {
    renderer_->anchor(element["name"]);
  } else if (name == "attachmentref") {
    open.is_in_attachment = true;
    renderer_->attachment(element["name"], element["displayname"]);
  } else if (name == "region") {
    const auto region = regions_.find(std::string(element["regionid"]));
    if (region != regions_.end()) open.link = region->second;
  } else if (name == "urllink") {
    open.link = renderer_->add_link(element["href"]);
  } else if (name == "doclink" || name == "viewlink" || name == "databaselink") {
    open.kind = Kind::kIconLink;
    open.link =
        renderer_->add_link(notes::notes_url(element["database"], element["view"], element["document"]));
    link_label_ = element["description"];
    link_has_content_ = false;
  }
  if (open.link == open_.back().link) return;
  renderer_->set_link(open.link);
  if (const std::optional<std::string_view> id = element.find("regionid"))
    regions_[std::string(*id)] = open.link;
}

void RichTextLayout::text(std::string_view text) {
  if (text.empty()) return;
  open_section();
  link_has_content_ = true;
  renderer_->text(text, font_);
}

void RichTextLayout::hidden_text(std::string_view piece) {
  const Kind kind = open_.back().kind;
  if (kind == Kind::kTitle) append_label(title_, piece);
  if (kind == Kind::kCaption) append_label(picture_.caption, piece);
  if ((kind == Kind::kImage || kind == Kind::kBitmap) && data_.size() <= kLargestBase64) data_ += piece;
}

void RichTextLayout::end_image(Kind kind) {
  const std::string data = std::exchange(data_, {});
  if (data.size() > kLargestBase64 || !decode_base64(data, picture_.file)) picture_.file.clear();
  if (kind == Kind::kBitmap) picture_.file = bitmap_to_png(picture_.file, renderer_->allowance());
}

void RichTextLayout::end() {
  const Open open = open_.back();
  open_.pop_back();
  if (open.is_skipped) return;
  switch (open.kind) {
    case Kind::kRun:
      font_ = {};
      break;
    case Kind::kTable:
      tables_.pop_back();
      renderer_->end_table();
      break;
    case Kind::kSection:
      open_section();
      renderer_->end_section();
      break;
    case Kind::kImage:
    case Kind::kBitmap:
      end_image(open.kind);
      break;
    case Kind::kPicture:
      link_has_content_ = true;
      renderer_->picture(std::exchange(picture_, {}));
      break;
    case Kind::kIconLink:
      if (!link_has_content_) renderer_->link_icon(open.link, std::exchange(link_label_, {}));
      break;
    default:
      break;
  }
  renderer_->set_link(open_.back().link);
}

}  // namespace notestream::dxl
