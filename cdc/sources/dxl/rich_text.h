#pragma once

#include <string>
#include <string_view>

#include "cdc/sources/dxl/xml.h"

namespace notestream::dxl {

// Reads the content of a <richtext> as plain text: a line for each paragraph, as from stored rich text.
class RichTextReader final : public XmlHandler {
 public:
  // Appends to `out`, which must live until the last call.
  void begin(const Element& richtext, std::string& out);

  void start(const Element& element) override;
  void text(std::string_view piece) override;
  void end() override;
  // At the end of the <richtext> itself.
  void finish() { flush(); }

  // Whether text at this point would be kept.
  bool wants_text() const { return hidden_depth_ == 0; }

 private:
  void flush();

  std::string* out_ = nullptr;
  std::string node_;  // The text since the last tag.
  int depth_ = 0;
  int paragraph_depth_ = 0;  // Of the outermost open paragraph, or 0.
  int hidden_depth_ = 0;     // Of the outermost open element that is not content, or 0.
  bool has_paragraph_ = false;
  bool keeps_indentation_ = false;
};

}  // namespace notestream::dxl
