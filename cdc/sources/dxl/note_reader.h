#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/tally.h"
#include "cdc/notes/document_builder.h"
#include "cdc/sources/dxl/file_reader.h"
#include "cdc/sources/dxl/item_reader.h"
#include "cdc/sources/dxl/xml.h"
#include "cdc/sources/source.h"

namespace notestream::dxl {

// Whether the element is a data document or a profile, as opposed to design.
bool is_data_note(const Element& element);

// Reads one data note after another: begin() with its element, then the content, then finish().
class NoteReader final : public XmlHandler {
 public:
  NoteReader(const XmlReader& xml, const cdc::SourceOptions& options, Tally& tally)
      : xml_(xml),
        wants_attachments_(options.attachments),
        tally_(tally),
        items_(xml, builder_, tally),
        files_(builder_.attachments(), options.scratch) {}

  void begin(const Element& element);
  void start(const Element& element) override;
  void text(std::string_view piece) override;
  void end() override;
  void finish();

  // What finish() left, until the next begin().
  const cdc::Note& note() const { return note_; }
  Document& document() { return document_; }
  // Its attachments pass their limit, so the document is not whole.
  bool too_large() const { return too_large_; }
  std::uint64_t first_line() const { return first_line_; }

 private:
  // What the open child of the note is.
  enum class Part : std::uint8_t { kOther, kItem, kFiles, kInfo, kMime };

  void start_part(const Element& element);
  void start_in_files(const Element& element);
  void start_info_time(std::string_view name);
  void end_info_time();
  void add_moved_items();
  void add_mime(std::string_view stream);
  void read_attachments();
  void set_identity();
  Item* add_if_absent(std::string_view name, Item::Type type, std::uint16_t flags);
  void charge(std::size_t bytes);
  void warn(const Finding& finding);

  const XmlReader& xml_;
  bool wants_attachments_;
  Tally& tally_;
  notes::DocumentBuilder builder_;
  ItemReader items_;
  FileReader files_;
  Document document_;
  cdc::Note note_;
  std::uint64_t first_line_ = 0;
  std::size_t size_ = 0;
  bool too_large_ = false;

  // What the exporter moves out of the item list.
  struct Moved {
    std::optional<std::string> form;
    std::optional<Unid> parent;
    std::optional<std::string> profile_name;  // As the item $Name spells it.
    std::optional<std::string> mime;
    bool conflict = false;
    std::optional<Instant> created;
  };
  Moved moved_;
  Item updated_by_;
  Item revisions_;
  bool has_name_item_ = false;

  Part part_ = Part::kOther;
  bool in_list_ = false;
  bool in_object_ = false;
  int depth_ = 0;                                // 1 in a child of the note.
  std::optional<Instant>* info_time_ = nullptr;  // Where the open child of <noteinfo> goes.
  std::string text_;
};

}  // namespace notestream::dxl
