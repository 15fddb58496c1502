#pragma once

#include <cstdint>
#include <string_view>

#include "base/tally.h"
#include "cdc/notes/attachments.h"
#include "cdc/notes/rich_text/fields.h"
#include "proto/event.h"

namespace notestream::notes {

// Fills a Document from a note's items. Every source goes through it, so that all give the same values.
// Reusable: begin(), any number of items in stored order, then finish().
class DocumentBuilder {
 public:
  // Clears `document`, which must live until finish(). The caller sets its UNID, times and sequence number.
  void begin(Document& document);

  // An item as Notes stores it, but for `name`, which is UTF-8. `value` is without its type word, and `flags`
  // are Notes' ITEM_ bits. A value that is not valid for its type becomes an ERROR item with its bytes.
  void add_stored(std::string_view name, std::uint16_t type, std::uint16_t flags, std::string_view value);

  // An item whose values the caller fills in.
  Item& add(std::string_view name, Item::Type type, std::uint16_t flags);

  // For a source whose files do not come through add_stored().
  Attachments& attachments() { return attachments_; }
  // Makes the $FILE items attachments. Call it after the last item. Throws AttachmentsTooLarge.
  void read_attachments(Attachments::Wanted wanted, const Attachments::Fetch& fetch) {
    attachments_.read(*document_, wanted, fetch, tally_);
  }

  // Takes the formatted content of a RICH_TEXT item that came from add().
  RichTextFields& rich_text() { return rich_text_; }

  // Joins rich text that was stored as several items, and derives the place and the parent from Form, $REF
  // and $Conflict; for a profile, its name and key from $Name.
  enum class NoteKind : std::uint8_t { kDocument, kProfile };
  void finish(NoteKind kind);

  // What could not be given exactly since the last call, for the scan's result.
  Tally take_tally();

 private:
  void add_other(std::string_view name, std::uint16_t type, std::uint16_t flags, std::string_view value);
  void decode(Item& item, std::uint16_t type, std::string_view value);
  void decode_mail_header(Item& item, std::string_view value);
  void decode_text_list(Item& item, std::string_view value);
  void add_text(Item& item, std::string_view lmbcs);

  Document* document_ = nullptr;
  int rich_items_ = 0;
  RichTextFields rich_text_;
  Tally tally_;
  Attachments attachments_;
};

}  // namespace notestream::notes
