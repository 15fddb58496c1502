#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "cdc/notes/document_builder.h"
#include "cdc/sources/nsf/database_file.h"
#include "cdc/sources/nsf/item_reader.h"
#include "cdc/sources/nsf/note_record.h"
#include "cdc/sources/nsf/object_reader.h"
#include "cdc/sources/source.h"

namespace notestream::cdc::nsf {

// Walks summary buckets and hands their notes to a visitor, for one scan. It records damage and carries on.
class Walker {
 public:
  using Visit = std::function<void(const NoteRecord& note, unsigned slot)>;

  Walker(DatabaseFile& file, Visitor& visitor, Task& task, notes::Attachments::Wanted wanted)
      : file_(&file), visitor_(&visitor), task_(&task), wanted_(wanted), items_(file), objects_(file, task) {}

  // Visits every note of the bucket but the design notes.
  void walk(std::uint32_t bucket, const Visit& visit);
  // Lists the note, unless it is a ghost, and reads it if the visitor asks.
  void deliver(const NoteRecord& record);

  // The first damage found, as a clause, or nothing.
  const std::string& damage() const { return damage_; }
  bool read_all() const { return read_all_; }
  Tally take_tally() { return builder_.take_tally(); }

 private:
  void record_damage(std::uint32_t bucket, std::string_view reason);
  std::optional<NoteRecord> note_in(unsigned slot) const;
  void decode(const NoteRecord& record, const Note& note);

  DatabaseFile* file_;
  Visitor* visitor_;
  Task* task_;
  notes::Attachments::Wanted wanted_;
  Bucket bucket_;
  ItemReader items_;
  ObjectReader objects_;
  notes::DocumentBuilder builder_;
  Document document_;
  std::string damage_;
  bool read_all_ = true;
};

}  // namespace notestream::cdc::nsf
