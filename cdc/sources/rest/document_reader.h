#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cdc/notes/document_builder.h"
#include "cdc/sources/rest/json.h"
#include "cdc/sources/rest/schema.h"
#include "cdc/sources/rest/spool.h"
#include "cdc/sources/source.h"

namespace notestream::rest {

// What the server says of a document besides its items.
struct Meta {
  cdc::Note note;
  std::optional<Instant> created;
  std::optional<Unid> parent;
  std::uint64_t size = 0;  // 0 when unknown.
};

// Nothing for what is no document. Without a revision, the note's is not reliable.
std::optional<Meta> meta_of(Json document);
std::string_view form_of(Json document);

struct Download {
  std::string name;
  std::optional<Spool::Extent> content;  // Absent when the server would not give it.
};

// Turns the server's JSON into a Document, by the types that the schema declares.
class DocumentReader {
 public:
  // Fills `document`, which must live until finish().
  void read(Json json, const Meta& meta, const Schema& schema, Document& document);
  // Throws AttachmentsTooLarge.
  void attach(const std::vector<Download>& files, Spool& spool, bool wanted);
  void finish(notes::DocumentBuilder::NoteKind kind) { builder_.finish(kind); }

  Tally take_tally();

 private:
  void add_member(std::string_view key, Json value, const Form* form);
  void add_values(std::string_view key, const Form* form, bool is_list);
  void add_rich_text(std::string_view name, Json value);
  void add_group(Json group, const Form* form);
  void note_warnings(Json warnings, const Unid& unid);

  notes::DocumentBuilder builder_;
  std::vector<Json> values_;  // Of the item at hand.
  std::set<std::string, std::less<>> warned_;
  Tally tally_;
};

}  // namespace notestream::rest
