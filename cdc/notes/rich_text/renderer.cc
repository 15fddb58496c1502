#include "cdc/notes/rich_text/renderer.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <utility>

namespace notestream::notes {
namespace {

constexpr std::string_view kPageStart =
    "<!DOCTYPE html>\n<html><head><meta charset=\"utf-8\"><style>\n"
    "body{font:10pt sans-serif}p{margin:0;white-space:pre-wrap}\n";
constexpr std::string_view kBlockCss =
    "table{border-collapse:collapse;margin:6px 0}td{padding:2px 4px;vertical-align:top}\n"
    "ul,ol{margin:0;padding:0}summary p{display:inline;margin:0!important}\n";

// By content, whatever was declared. No format here can hold a script.
std::string_view image_type(std::string_view file) {
  if (file.starts_with("GIF8")) return "image/gif";
  if (file.starts_with("\xFF\xD8")) return "image/jpeg";
  if (file.starts_with("\x89PNG")) return "image/png";
  return file.starts_with("BM") ? "image/bmp" : "";
}

void append_attribute(std::string& html, std::string_view name, std::string_view value) {
  html += fmt::format(" {}=\"", name);
  append_escaped(html, value);
  html += '"';
}

std::string_view list_tag(ListKind kind) { return kind >= ListKind::kNumber ? "ol" : "ul"; }

}  // namespace

Renderer::Block* Renderer::table() {
  for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) {
    if (block->is_table) return &*block;
  }
  return nullptr;
}

// What comes before a table's first cell goes before the table.
std::string& Renderer::out() {
  for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) {
    if (!block->cells.empty()) return block->cells.back().html;
  }
  return html_;
}

// Makes ready for something that a reader sees.
std::string& Renderer::content() {
  has_content_ = true;
  for (Block& block : blocks_) {
    if (!block.cells.empty()) block.cells.back().has_content = true;
  }
  if (!paragraph_open_) open_paragraph();
  if (link_ != Link::kNone && !link_open_) open_link();
  return out();
}

// A margin of an inch or more in a cell is measured from the page, and so says nothing.
int Renderer::indent() const {
  if (std::ranges::none_of(blocks_, &Block::is_table)) return std::max(style_.left_margin - kTwipsPerInch, 0);
  return style_.left_margin < kTwipsPerInch ? std::max(style_.left_margin, 0) : 0;
}

void Renderer::open_list_item(int indent) {
  constexpr int kMarkerWidth = 24 * kTwipsPerPixel;
  if (!lists_.empty() && lists_.back().indent == indent && lists_.back().kind != style_.list) close_list();
  const int outer = lists_.empty() ? -1 : lists_.back().indent;
  if (outer < indent && lists_.size() < kDeepestNesting) {
    out() += fmt::format("<{} style=\"list-style-type:{};margin-left:{}px\"><li>", list_tag(style_.list),
                         list_marker_css(style_.list),
                         std::max(indent - std::max(outer, 0), kMarkerWidth) / kTwipsPerPixel);
    lists_.push_back({.kind = style_.list, .indent = indent});
  } else {
    if (outer < indent) allowance_->tally->add(kLayoutsSimplified);
    out() += "</li><li>";
  }
}

void Renderer::open_paragraph() {
  const bool is_item = style_.list != ListKind::kNone;
  int margin = indent();
  // A plain paragraph that is indented further than a list's item continues it.
  while (!lists_.empty() && lists_.back().indent + (is_item ? 0 : 1) > margin) close_list();
  if (is_item) {
    heading_.reset();
    open_list_item(margin);
  }
  if (!lists_.empty()) margin -= lists_.back().indent;
  const int first_line = is_item ? 0 : std::max(style_.first_line, -margin);

  std::string& html = out();
  html += style_.right_to_left ? "<p dir=\"rtl\"" : "<p";
  if (margin != 0 || first_line != 0 || style_.alignment != Alignment::kLeft) {
    html += " style=\"";
    if (margin != 0) html += fmt::format("margin-left:{}px;", margin / kTwipsPerPixel);
    if (first_line != 0) html += fmt::format("text-indent:{}px;", first_line / kTwipsPerPixel);
    if (style_.alignment == Alignment::kRight) html += "text-align:right;";
    if (style_.alignment == Alignment::kCentred) html += "text-align:center;";
    if (style_.alignment == Alignment::kJustified) html += "text-align:justify;";
    html += '"';
  }
  html += '>';
  paragraph_open_ = true;
  paragraph_due_ = false;
}

void Renderer::open_link() {
  Target& target = targets_.at(static_cast<std::size_t>(link_) - 1);
  if (std::exchange(target.used, true) && !spend(allowance_->repeated_link_bytes, target.attribute.size())) {
    allowance_->tally->add(kLayoutsSimplified);
    link_ = Link::kNone;
    return;
  }
  close_span();
  out() += fmt::format("<a {}>", target.attribute);
  link_open_ = true;
}

void Renderer::close_span() {
  if (std::exchange(span_open_, false)) out() += "</span>";
  span_current_ = false;
}

void Renderer::close_link() {
  close_span();
  if (std::exchange(link_open_, false)) out() += "</a>";
}

void Renderer::close_paragraph() {
  if (paragraph_due_) {
    if (heading_) {
      paragraph_due_ = false;
      return;
    }
    open_paragraph();
    out() += "<br>";
  }
  if (!std::exchange(paragraph_open_, false)) return;
  close_link();
  std::string& html = out();
  html += "</p>\n";
  if (heading_ && (heading_->title.empty() || heading_->title == heading_->text)) {
    html.replace(heading_->summary_start, heading_->summary_end - heading_->summary_start, "<summary>");
    html += "</summary>";
  }
  heading_.reset();
}

void Renderer::close_list() {
  out() += fmt::format("</li></{}>\n", list_tag(lists_.back().kind));
  lists_.pop_back();
}

// Notes keeps an empty paragraph at the edges of a block, which it does not show.
void Renderer::close_flow() {
  paragraph_due_ = false;
  close_paragraph();
  while (!lists_.empty()) close_list();
  heading_.reset();
}

void Renderer::begin_paragraph() {
  close_paragraph();
  paragraph_due_ = true;
}

void Renderer::text(std::string_view text, const TextStyle& style) {
  if (text.empty()) return;
  std::string& html = content();
  if (!span_current_ || span_ != style) {
    close_span();
    const std::size_t start = html.size();
    html += "<span style=\"";
    const std::size_t css_start = html.size();
    append_css(html, style);
    span_open_ = html.size() > css_start;
    html += "\">";
    if (!span_open_) html.resize(start);
    span_ = style;
    span_current_ = true;
  }
  if (heading_) heading_->text += text;
  for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    append_escaped(html, text.substr(0, end));
    html += "<br>";
    text.remove_prefix(end + 1);
  }
  append_escaped(html, text);
}

void Renderer::picture(Picture picture) {
  const std::string_view type = image_type(picture.file);
  if (type.empty() || !spend(allowance_->picture_bytes, picture.file.size())) {
    allowance_->tally->add(kPicturesLeftOut);
    text(picture.description.empty() ? "[Picture]" : "[Picture: " + picture.description + "]", {});
  } else {
    const XXH128_hash_t hash = XXH3_128bits(picture.file.data(), picture.file.size());
    std::string id = fmt::format("{:016x}{:016x}@notestream", hash.high64, hash.low64);
    std::string& html = content();
    html += fmt::format(R"(<img src="cid:{}" style="max-width:100%")", id);
    append_attribute(html, "alt", picture.description);
    if (picture.width >= kTwipsPerPixel)
      append_attribute(html, "width", std::to_string(picture.width / kTwipsPerPixel));
    html += '>';
    if (image_ids_.insert(id).second) {
      images_.push_back({.id = std::move(id), .type = type, .file = std::move(picture.file)});
    }
  }
  if (!picture.caption.empty()) text(" " + picture.caption, {});
}

void Renderer::attachment(std::string_view name, std::string_view label) {
  std::string& html = content();
  close_span();
  html += "<span style=\"border:1px solid #888;background:#eee;padding:0 4px;margin:0 2px\"";
  append_attribute(html, "data-attachment", name);
  html += '>';
  append_escaped(html, label.empty() ? name : label);
  html += "</span>";
}

// The prefix keeps a user's name from shadowing a variable of a page that embeds this one.
void Renderer::anchor(std::string_view name) {
  std::string& html = out();
  html += "<span id=\"anchor-";
  append_escaped(html, name);
  html += "\"></span>";
  if (!paragraph_open_) heading_.reset();
}

void Renderer::rule() {
  close_flow();
  has_content_ = true;
  out() += "<hr>\n";
}

Renderer::Link Renderer::add_link(std::string_view url) {
  if (url.empty()) return Link::kNone;
  targets_.push_back({.attribute = url.starts_with('#')
                                       ? link_attribute("#anchor-" + std::string(url.substr(1)))
                                       : link_attribute(url)});
  return static_cast<Link>(targets_.size());
}

void Renderer::set_link(Link link) {
  if (link == link_) return;
  close_link();
  link_ = link;
}

void Renderer::link_icon(Link link, std::string_view label) {
  const Link outer = link_;
  if (link != Link::kNone) set_link(link);
  text(fmt::format("[{}]", label.empty() ? "Link" : label), {});
  set_link(outer);
}

bool Renderer::begin_block(bool is_table) {
  close_flow();
  if (blocks_.size() == kDeepestNesting) {
    allowance_->tally->add(kLayoutsSimplified);
    ++(is_table ? flat_tables_ : flat_sections_);
    return false;
  }
  blocks_.push_back({.is_table = is_table});
  return true;
}

void Renderer::close_block() {
  close_flow();
  Block block = std::move(blocks_.back());
  blocks_.pop_back();
  flat_sections_ = 0;
  if (block.is_table) {
    append_table(out(), std::move(block.cells));
  } else {
    out() += "</details>\n";
  }
}

void Renderer::close_sections() {
  while (!blocks_.empty() && !blocks_.back().is_table) close_block();
}

void Renderer::begin_table() { begin_block(true); }

void Renderer::begin_cell(Cell cell) {
  close_flow();
  if (flat_tables_ > 0 || table() == nullptr) return;
  close_sections();
  std::vector<Cell>& cells = blocks_.back().cells;
  if (cells.size() == kMostTableCells) {
    allowance_->tally->add(kLayoutsSimplified);
  } else {
    cells.push_back(std::move(cell));
  }
}

void Renderer::set_cell_background(Colour colour) {
  Block* const block = table();
  if (flat_tables_ == 0 && block != nullptr && !block->cells.empty()) block->cells.back().background = colour;
}

void Renderer::end_table() {
  close_flow();
  if (flat_tables_ > 0) {
    --flat_tables_;
  } else if (table() != nullptr) {
    close_sections();
    close_block();
  }
}

void Renderer::begin_section(std::string_view title) {
  if (!begin_block(false)) {
    text(title, {});
    close_flow();
    return;
  }
  has_content_ = has_content_ || !title.empty();
  std::string& html = out();
  html += "<details open>";
  const std::size_t start = html.size();
  html += "<summary>";
  append_escaped(html, title);
  html += "</summary>";
  heading_ = {.title = std::string(title), .summary_start = start, .summary_end = html.size()};
}

void Renderer::end_section() {
  if (flat_sections_ > 0) {
    close_flow();
    --flat_sections_;
  } else if (!blocks_.empty() && !blocks_.back().is_table) {
    close_block();
  }
}

std::string Renderer::finish() {
  close_flow();
  while (!blocks_.empty()) close_block();
  if (!has_content_) return {};
  // Most items are a few paragraphs, and are spared the rest of the style sheet.
  const auto has = [this](std::string_view tag) { return html_.find(tag) != std::string::npos; };
  const bool has_blocks = has("</td>") || has("</li>") || has("</summary>");
  html_.insert(0, fmt::format("{}{}</style></head><body>\n", kPageStart, has_blocks ? kBlockCss : ""));
  html_ += "</body></html>\n";
  return pack_html(html_, images_);
}

}  // namespace notestream::notes
