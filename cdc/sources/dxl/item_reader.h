#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>

#include "base/tally.h"
#include "cdc/notes/document_builder.h"
#include "cdc/sources/dxl/digest.h"
#include "cdc/sources/dxl/findings.h"
#include "cdc/sources/dxl/rich_text.h"
#include "cdc/sources/dxl/xml.h"

namespace notestream::dxl {

// Turns the content of an <item>, or of an element that stands for one, into a document's items.
// One of the begin calls comes first, then the content, then finish().
class ItemReader final : public XmlHandler {
 public:
  ItemReader(const XmlReader& xml, notes::DocumentBuilder& builder, Tally& tally)
      : xml_(xml), builder_(builder), tally_(tally) {}

  void begin_document() { rich_names_.clear(); }

  void begin(const Element& item);
  // For <updatedby> and <revisions>, whose children are the entries of `list`.
  void begin_list(Item& list);

  void start(const Element& element) override;
  void text(std::string_view piece) override;
  void end() override;
  void finish();

  const std::string& name() const { return name_; }
  // Whether text at this point would be held in memory.
  bool keeps_text() const;

 private:
  // What the open child of the <item> is.
  enum class Value : std::uint8_t { kNone, kEntries, kRichText, kStored, kFormula, kOpaque };

  std::uint16_t flags(bool summary_by_default) const;
  void start_value(const Element& element);
  void start_entries(Item& item);
  void start_rich_text(const Element& element);
  void end_value();
  void end_entries();
  void end_stored();
  void start_entry(const Element& element);
  void end_entry();
  bool add_number();
  bool add_time();
  void keep_as_error(Item& item, std::string_view spelling);
  void note(const Finding& finding);

  const XmlReader& xml_;
  notes::DocumentBuilder& builder_;
  Tally& tally_;
  RichTextReader rich_text_;
  XmlDigest digest_;
  std::unordered_set<std::string> rich_names_;  // Folded.

  std::string name_;
  std::uint16_t flags_ = 0;
  bool states_summary_ = false;
  bool has_value_ = false;
  bool sealed_ = false;

  Value value_ = Value::kNone;
  Item* item_ = nullptr;
  std::optional<std::uint16_t> stored_type_;
  int depth_ = 0;        // 1 in the value's own element.
  int entry_depth_ = 0;  // Of the open text, number or datetime, or 0.
  int pair_ends_ = -1;   // How many ends the open range has, or -1 outside one.
  bool invalid_ = false;
  std::string text_;
  std::string spelling_;  // Of all the numbers or times so far, in case one proves invalid.
  std::string bytes_;
};

}  // namespace notestream::dxl
