#include "cdc/sources/dxl/designs.h"

#include "base/log.h"
#include "cdc/notes/bytes.h"
#include "cdc/sources/dxl/values.h"
#include "proto/text.h"

namespace notestream::dxl {
namespace {

using notes::DesignNote;
using Part = DesignNote::Part;

DesignNote::Kind kind_of(const Element& element) {
  const std::string_view name = element.name() == "note" ? element["class"] : element.name();
  if (name == "form") return DesignNote::Kind::kForm;
  if (name == "subform") return DesignNote::Kind::kSubform;
  return name == "sharedfield" || name == "field" ? DesignNote::Kind::kSharedField : DesignNote::Kind::kOther;
}

Part field_of(const Element& field) {
  const std::string_view type = field["type"];
  const bool is_list = is_true(field["allowmultivalues"]);
  Part part{.kind = field["kind"] == "computedfordisplay" ? Part::Kind::kDisplayOnly : Part::Kind::kField,
            .name = std::string(field["name"]),
            .type = is_list ? Item::TEXT_LIST : Item::TEXT};
  if (type == "number") part.type = is_list ? Item::NUMBER_LIST : Item::NUMBER;
  if (type == "datetime") part.type = is_list ? Item::TIME_LIST : Item::TIME;
  if (type == "richtext" || type == "richtextlite") part.type = Item::RICH_TEXT;
  return part;
}

// Design notes are the root or its children.
class DesignHandler final : public XmlHandler {
 public:
  DesignHandler(const XmlReader& xml, std::vector<DesignNote>& notes) : xml_(xml), notes_(notes) {}

  void start(const Element& element) override {
    ++depth_;
    if (note_depth_ != 0) {
      start_within(element);
    } else if (depth_ <= 2 && kind_of(element) != DesignNote::Kind::kOther) {
      note_depth_ = depth_;
      notes_.push_back({.kind = kind_of(element)});
      notes_.back().add_names(element["name"]);
      notes_.back().add_names(element["alias"]);
    }
  }

  void text(std::string_view piece) override {
    if (value_depth_ != 0) text_ += piece;
  }

  void end() override {
    if (depth_ == value_depth_) end_value();
    for (int* open : {&value_depth_, &subform_depth_, &item_depth_, &note_depth_}) {
      if (*open == depth_) *open = 0;
    }
    --depth_;
  }

 private:
  void start_within(const Element& element) {
    std::vector<Part>& parts = notes_.back().parts;
    const std::string_view name = element.name();
    if (name == "field") {
      parts.push_back(field_of(element));
    } else if (name == "sharedfieldref") {
      parts.push_back({.kind = Part::Kind::kSharedField, .name = std::string(element["name"])});
    } else if (name == "subformref") {
      parts.push_back({.kind = Part::Kind::kSubform, .name = std::string(element["name"])});
      subform_depth_ = depth_;
    } else if (name == "item") {
      item_ = fold_name(element["name"]);
      if (item_ == fold_name("$TITLE") || item_ == fold_name("$Flags") || item_ == fold_name("$Body"))
        item_depth_ = depth_;
    } else if ((item_depth_ != 0 && (name == "text" || name == "rawitemdata")) ||
               (subform_depth_ != 0 && name == "formula")) {
      value_depth_ = depth_;
      raw_type_ = parse_integer<std::uint16_t>(element["type"], 16);
      text_.clear();
    }
  }

  void end_value() {
    DesignNote& note = notes_.back();
    if (subform_depth_ != 0) {
      add_named_subforms(note);
    } else if (raw_type_) {
      add_raw(note, *raw_type_);
    } else if (same_name(item_, "$Flags")) {
      note.set_flags(text_);
    } else if (same_name(item_, "$TITLE")) {
      note.add_names(text_);
    }
  }

  // The formula may choose any subform that it names.
  void add_named_subforms(DesignNote& note) const {
    for (std::size_t open = text_.find('"'); open != std::string::npos;) {
      const std::size_t close = text_.find('"', open + 1);
      if (close == std::string::npos) return;
      note.parts.push_back({.kind = Part::Kind::kSubform, .name = text_.substr(open + 1, close - open - 1)});
      open = text_.find('"', close + 1);
    }
  }

  void add_raw(DesignNote& note, std::uint16_t type) const {
    try {
      std::string bytes;
      if (!decode_base64(text_, bytes)) throw notes::Malformed("its data is not base64");
      note.add_stored(item_, type, bytes);
    } catch (const notes::Malformed& error) {
      log::warn("{}: fields of this design may be left out, as {}", xml_.where(), error.what());
    }
  }

  const XmlReader& xml_;
  std::vector<DesignNote>& notes_;
  int depth_ = 0;
  // Of the elements that are open, or 0.
  int note_depth_ = 0;
  int item_depth_ = 0;
  int subform_depth_ = 0;
  int value_depth_ = 0;
  std::string item_;
  std::optional<std::uint16_t> raw_type_;
  std::string text_;
};

}  // namespace

std::vector<DesignNote> read_design_notes(const ExportFiles& files, Task& task) {
  constexpr std::size_t kBlockSize = std::size_t{64} << 10U;
  std::vector<DesignNote> notes;
  for (const std::string& path : files.paths) {
    const File file = File::open_to_read(path);
    XmlReader xml(file);
    DesignHandler handler(xml, notes);
    while (xml.read_more(handler, kBlockSize)) task.throw_if_stopped();
  }
  return notes;
}

}  // namespace notestream::dxl
