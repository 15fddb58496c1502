#include "cdc/notes/html_text.h"

#include <libxml/HTMLparser.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/handle.h"

namespace notestream::notes {
namespace {

constexpr auto kHidden = std::to_array<std::string_view>({"script", "style", "title"});
constexpr auto kBlocks =
    std::to_array<std::string_view>({"blockquote", "dd", "div", "dt", "h1", "h2", "h3", "h4", "h5", "h6",
                                     "hr", "li", "p", "pre", "td", "th"});

class Page {
 public:
  // `step` is 1 at an element's start and -1 at its end.
  void tag(std::string_view name, int step) {
    if (std::ranges::count(kHidden, name) != 0) hidden_ += step;
    if (name == "pre") preformatted_ += step;
    if (name == "br" ? step > 0 : std::ranges::count(kBlocks, name) != 0 && !at_line_start()) text_ += '\n';
  }

  void characters(std::string_view characters) {
    if (hidden_ > 0) return;
    for (const char c : characters) {
      if (preformatted_ == 0 && (c == ' ' || c == '\t' || c == '\r' || c == '\n')) {
        space_ = true;
        continue;
      }
      if (space_ && !at_line_start()) text_ += ' ';
      space_ = false;
      text_ += c;
    }
  }

  std::string finish() {
    text_.erase(text_.find_last_not_of('\n') + 1);
    return std::move(text_);
  }

 private:
  bool at_line_start() const { return text_.empty() || text_.ends_with('\n'); }

  std::string text_;
  int hidden_ = 0;
  int preformatted_ = 0;
  bool space_ = false;
};

Page& page_of(void* parser) { return *static_cast<Page*>(static_cast<htmlParserCtxt*>(parser)->_private); }
const char* chars(const xmlChar* text) { return reinterpret_cast<const char*>(text); }

}  // namespace

std::string html_text(std::string_view html) {
  xmlInitParser();
  const Handle<htmlParserCtxt, htmlFreeParserCtxt> parser(htmlNewParserCtxt());
  if (!parser) throw std::bad_alloc();
  Page page;
  parser->_private = &page;
  htmlSAXHandler& events = *parser->sax;
  events = {};
  events.startElement = [](void* self, const xmlChar* name, const xmlChar**) {
    page_of(self).tag(chars(name), 1);
  };
  events.endElement = [](void* self, const xmlChar* name) { page_of(self).tag(chars(name), -1); };
  events.characters = events.ignorableWhitespace = [](void* self, const xmlChar* text, int size) {
    page_of(self).characters({chars(text), static_cast<std::size_t>(size)});
  };
  // With these handlers it builds no tree.
  htmlCtxtReadMemory(parser.get(), html.data(), static_cast<int>(html.size()), nullptr, "UTF-8",
                     HTML_PARSE_RECOVER | HTML_PARSE_NONET | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING |
                         HTML_PARSE_IGNORE_ENC);
  return page.finish();
}

}  // namespace notestream::notes
