#pragma once

#include <string>
#include <string_view>

#include "cdc/sources/dxl/rich_text_layout.h"
#include "cdc/sources/dxl/xml.h"

namespace notestream::dxl {

// Reads the content of a <richtext> as plain text, with a line for each paragraph as from stored rich text,
// and into a renderer.
class RichTextReader final : public XmlHandler {
 public:
  // Appends to `out`. It and `renderer` must live until the last call.
  void begin(const Element& richtext, std::string& out, notes::Renderer& renderer);

  void start(const Element& element) override;
  void text(std::string_view piece) override;
  void end() override;
  // At the end of the <richtext> itself.
  void finish() { flush(); }

  // Whether text at this point would be kept. Pictures have a limit of their own.
  bool wants_text() const { return hidden_depth_ == 0; }

 private:
  void flush();

  RichTextLayout layout_;
  std::string* out_ = nullptr;
  std::string node_;  // The text since the last tag.
  int depth_ = 0;
  int paragraph_depth_ = 0;  // Of the outermost open paragraph, or 0.
  int hidden_depth_ = 0;     // Of the outermost open element that is not content, or 0.
  bool has_paragraph_ = false;
  bool keeps_indentation_ = false;
};

}  // namespace notestream::dxl
