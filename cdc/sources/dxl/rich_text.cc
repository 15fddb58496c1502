#include "cdc/sources/dxl/rich_text.h"

#include <algorithm>
#include <array>

#include "cdc/sources/dxl/values.h"

namespace notestream::dxl {
namespace {

// Elements that hold styles, code, encoded data or labels, rather than the text of the page.
bool is_hidden(std::string_view name) {
  static constexpr auto kHidden = std::to_array<std::string_view>(
      {"pardef", "code", "picture", "compositedata", "sectiontitle", "popuptext", "field", "button", "gif",
       "jpeg", "png", "cgm", "notesbitmap", "imageref", "filedata", "objectdata", "rawitemdata",
       "javaapplet"});
  return std::ranges::find(kHidden, name) != kHidden.end();
}

// The exporter wraps and indents long lines. A newline and the white space after it count as one space, or
// as nothing at either end of the text and after a space or tab.
void append_unwrapped(std::string& out, std::string_view text) {
  while (!text.empty()) {
    const std::size_t newline = text.find('\n');
    const std::string_view line = text.substr(0, newline);
    out += line;
    const std::size_t next = text.find_first_not_of(kWhiteSpace, newline);
    if (next == std::string_view::npos) return;
    if (!line.empty() && line.back() != ' ' && line.back() != '\t') out += ' ';
    text.remove_prefix(next);
  }
}

}  // namespace

void RichTextReader::begin(const Element& richtext, std::string& out, notes::Renderer& renderer) {
  layout_.begin(renderer);
  out_ = &out;
  has_paragraph_ = false;
  keeps_indentation_ = is_true(richtext["keepindentation"]);
}

void RichTextReader::start(const Element& element) {
  flush();
  ++depth_;
  layout_.start(element);
  if (hidden_depth_ != 0) return;
  // Web converters rename par to p.
  if (element.name() == "par" || element.name() == "p") {
    if (has_paragraph_) *out_ += '\n';
    has_paragraph_ = true;
    if (paragraph_depth_ == 0) paragraph_depth_ = depth_;
  } else if (is_hidden(element.name())) {
    hidden_depth_ = depth_;
  } else {
    const std::size_t start = out_->size();
    append_character_element(*out_, element);
    layout_.text(std::string_view(*out_).substr(start));
  }
}

void RichTextReader::text(std::string_view piece) {
  if (wants_text()) {
    node_ += piece;
  } else {
    layout_.hidden_text(piece);
  }
}

void RichTextReader::end() {
  flush();
  layout_.end();
  if (hidden_depth_ == depth_) hidden_depth_ = 0;
  if (paragraph_depth_ == depth_) paragraph_depth_ = 0;
  --depth_;
}

void RichTextReader::flush() {
  const std::size_t start = out_->size();
  if (paragraph_depth_ == 0) {
    append_unwrapped(*out_, trimmed(node_));
  } else if (keeps_indentation_) {
    *out_ += node_;
  } else {
    append_unwrapped(*out_, node_);
  }
  layout_.text(std::string_view(*out_).substr(start));
  node_.clear();
}

}  // namespace notestream::dxl
