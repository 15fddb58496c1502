#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "cdc/notes/rich_text/renderer.h"
#include "cdc/sources/dxl/xml.h"

namespace notestream::dxl {

// Drives a renderer with the elements of a <richtext>.
class RichTextLayout {
 public:
  // Paragraph styles carry over, since a later item of the same name can use them.
  void begin(notes::Renderer& renderer);
  void start(const Element& element);
  // Text of the page.
  void text(std::string_view text);
  // Any other text, such as a title or a picture's data.
  void hidden_text(std::string_view piece);
  void end();

 private:
  using Link = notes::Renderer::Link;
  enum class Kind : std::uint8_t {
    kOther,
    kRun,
    kTable,
    kSection,
    kTitle,
    kPicture,
    kImage,
    kBitmap,
    kCaption,
    kIconLink,
  };
  // An open element, with what its content inherits.
  struct Open {
    Kind kind = Kind::kOther;
    bool is_skipped = false;  // Code and the like.
    bool is_in_attachment = false;
    Link link = Link::kNone;
  };
  struct Table {
    unsigned row = 0;
    std::size_t column = 0;
    std::vector<int> widths;
  };

  bool start_block(const Element& element, Open& open);
  bool start_picture(const Element& element, Open& open);
  void start_inline(const Element& element, Open& open);
  void start_cell(const Element& element);
  void open_section();
  void end_image(Kind kind);

  notes::Renderer* renderer_ = nullptr;
  std::vector<Open> open_;
  std::vector<Table> tables_;
  std::unordered_map<std::string, notes::ParagraphStyle> styles_;
  std::unordered_map<std::string, Link> regions_;
  notes::TextStyle font_;
  notes::Picture picture_;
  std::string data_;  // Base64.
  std::string title_;
  bool section_due_ = false;  // It waits for its title.
  std::string link_label_;
  bool link_has_content_ = false;
};

}  // namespace notestream::dxl
