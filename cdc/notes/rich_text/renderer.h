#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "cdc/notes/mime.h"
#include "cdc/notes/rich_text/allowance.h"
#include "cdc/notes/rich_text/style.h"
#include "cdc/notes/rich_text/table.h"

namespace notestream::notes {

struct Picture {
  std::string file;  // Empty when it is not to be had.
  std::string description;
  std::string caption;
  int width = 0;  // 0 for the picture's own.
};

// Writes one item's rich text as HTML. Calls may come in any order: the result is always well formed and
// holds all of the text, which must be UTF-8.
class Renderer {
 public:
  // `allowance` must outlive the renderer.
  explicit Renderer(Allowance& allowance) : allowance_(&allowance) {}

  // Ends the open paragraph. Content starts one by itself.
  void begin_paragraph();
  // For paragraphs that have no content yet.
  void set_style(const ParagraphStyle& style) { style_ = style; }

  void text(std::string_view text, const TextStyle& style);
  void picture(Picture picture);
  void attachment(std::string_view name, std::string_view label);
  void anchor(std::string_view name);
  void rule();

  // A link holds for all content until the next is set, across paragraphs.
  enum class Link : std::size_t { kNone };
  Link add_link(std::string_view url);
  void set_link(Link link);
  // A link that stands alone, where Notes shows an icon.
  void link_icon(Link link, std::string_view label);

  void begin_table();
  void begin_cell(Cell cell);
  void set_cell_background(Colour colour);
  void end_table();
  void begin_section(std::string_view title);
  void end_section();

  Allowance& allowance() { return *allowance_; }
  bool is_new() const { return html_.empty() && blocks_.empty() && !paragraph_due_; }
  // The MIME entity, or nothing without content. It is the last call.
  std::string finish();

 private:
  struct Block {
    bool is_table = false;
    std::vector<Cell> cells;
  };
  struct List {
    ListKind kind;
    int indent;
  };
  struct Target {
    std::string attribute;
    bool used = false;
  };

  Block* table();
  std::string& out();
  std::string& content();
  int indent() const;
  void open_paragraph();
  void open_list_item(int indent);
  void open_link();
  void close_span();
  void close_link();
  void close_paragraph();
  void close_list();
  void close_flow();
  bool begin_block(bool is_table);
  void close_block();
  void close_sections();

  Allowance* allowance_;
  std::string html_;
  std::vector<InlineImage> images_;
  std::unordered_set<std::string> image_ids_;
  bool has_content_ = false;

  std::vector<Block> blocks_;
  // Open beyond the deepest nesting.
  std::size_t flat_tables_ = 0;
  std::size_t flat_sections_ = 0;
  std::vector<List> lists_;

  ParagraphStyle style_;
  bool paragraph_due_ = false;  // Begun, and without content so far.
  bool paragraph_open_ = false;
  TextStyle span_;
  bool span_current_ = false;  // Whether text in the style of span_ can follow directly.
  bool span_open_ = false;
  std::vector<Target> targets_;
  Link link_ = Link::kNone;
  bool link_open_ = false;

  // A section's first paragraph often repeats its title, and then takes its place.
  struct Heading {
    std::string title;
    std::string text;
    std::size_t summary_start = 0;
    std::size_t summary_end = 0;
  };
  std::optional<Heading> heading_;
};

}  // namespace notestream::notes
