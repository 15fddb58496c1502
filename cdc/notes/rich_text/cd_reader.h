#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "cdc/notes/cd_records.h"
#include "cdc/notes/rich_text/bitmap.h"
#include "cdc/notes/rich_text/renderer.h"

namespace notestream::notes {

// What rich text refers to in other items of its note.
struct NoteTables {
  std::unordered_map<unsigned, std::string> fonts;  // By face.
  std::string_view links;                           // The value of $Links.

  // From the value of $Fonts.
  void add_fonts(std::string_view value);
};

// Drives a renderer with the stored records of the items of one name.
class CdReader {
 public:
  // Both must outlive the reader.
  CdReader(Renderer& renderer, const NoteTables& tables) : renderer_(renderer), tables_(tables) {}

  // One item. A damaged record is counted and passed over.
  void read(std::string_view value);
  void finish();

 private:
  struct Hotspot {
    unsigned kind = 0;
    bool is_version5 = false;
    bool has_content = false;
    bool opened_section = false;
    bool is_in_attachment = false;
    int bracket_depth = 0;
    Renderer::Link link = Renderer::Link::kNone;
  };

  void read_record(const CdRecord& record);
  bool read_picture(const CdRecord& record);
  void read_text(std::string_view bytes);
  void read_href(std::string_view bytes);
  void read_document_link(std::string_view link, std::string_view comment);
  void read_bar(std::string_view bytes);
  void begin_hotspot(const CdRecord& record);
  void end_hotspot(bool is_version5);
  void pop_hotspot();
  void set_hotspot_link(std::string_view url);
  std::string_view listed_link(std::size_t index) const;
  void flush();

  Renderer& renderer_;
  const NoteTables& tables_;
  std::unordered_map<unsigned, ParagraphStyle> styles_;
  std::vector<Hotspot> hotspots_;
  int bracket_depth_ = 0;  // Of BEGIN and END records.

  // Text and pictures wait for the records that refine them.
  std::string text_;
  TextStyle text_style_;
  std::optional<Picture> picture_;
  Bitmap bitmap_;
};

}  // namespace notestream::notes
