#pragma once

#include <cstdint>
#include <string_view>

#include "proto/event.h"

namespace notestream::notes {

// Fills a Document from a note's items. Every source goes through it, so that all give the same values.
// Reusable: begin(), any number of items in stored order, then finish().
class DocumentBuilder {
 public:
  // Clears `document`, which must live until finish(). The caller sets its UNID, times and sequence number.
  void begin(Document& document);

  // An item as Notes stores it: `value` is without its type word, and `flags` are Notes' ITEM_ bits. A value
  // that is not valid for its type becomes an ERROR item with its bytes.
  void add_stored(std::string_view name, std::uint16_t type, std::uint16_t flags, std::string_view value);

  // An item whose values the caller fills in.
  Item& add(std::string_view name, Item::Type type, std::uint16_t flags);

  // Joins rich text that was stored as several items, and derives the place and the parent from Form, $REF
  // and $Conflict; for a profile, its name and key from $Name.
  enum class NoteKind : std::uint8_t { kDocument, kProfile };
  void finish(NoteKind kind);

 private:
  Document* document_ = nullptr;
};

}  // namespace notestream::notes
