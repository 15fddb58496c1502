#include "cdc/sources/nsf/walker.h"

#include "proto/text.h"

namespace notestream::cdc::nsf {

using Kind = NoteRecord::Kind;

void Walker::record_damage(std::uint32_t bucket, std::string_view reason) {
  if (damage_.empty()) damage_ = fmt::format("summary bucket {} cannot be read, as {}", bucket, reason);
}

// No checksum covers a note's flags, so those that make a document disappear must agree with its record.
std::optional<NoteRecord> Walker::note_in(unsigned slot) const {
  const std::optional<NoteRecord> note = NoteRecord::in(bucket_.slot(slot));
  if (!note || note->kind() == Kind::kDesign) return std::nullopt;
  if (note->bytes().size() == NoteRecord::kStubSize) return note;
  if (note->kind() == Kind::kStub && note->item_count() > 0) {
    throw Malformed("the deletion stub {} has items", note->unid().text());
  }
  if (note->kind() == Kind::kGhost) {
    const std::vector<Catalog::Name>& names = file_->catalog().names;
    for (std::size_t i = 0; i < note->item_count(); ++i) {
      const std::size_t name = u16_at(note->bytes(), 100 + (8 * i));
      if (name < names.size() && same_name(names[name].text, "$Name")) {
        throw Malformed("the profile {} is not marked as one", note->unid().text());
      }
    }
  }
  return note;
}

// The visitor is called outside every try block, since its exceptions are not ours to catch.
void Walker::walk(std::uint32_t bucket, const Visit& visit) {
  task_->throw_if_stopped();
  try {
    if (!file_->summary().read(bucket, bucket_)) return;
  } catch (const Error& error) {
    record_damage(bucket, error.what());
    return;
  }
  for (unsigned slot = 1; slot <= bucket_.slot_count(); ++slot) {
    std::optional<NoteRecord> note;
    try {
      note = note_in(slot);
    } catch (const Malformed& error) {
      record_damage(bucket, error.what());
      continue;
    }
    if (note) visit(*note, slot);
  }
}

void Walker::deliver(const NoteRecord& record) {
  const Kind kind = record.kind();
  if (kind == Kind::kGhost) return;
  Note note{.unid = record.unid(),
            .sequence = record.sequence(),
            .sequence_time = record.sequence_time(),
            .modified_in_file = record.modified_in_file()};
  if (kind == Kind::kStub) note.state = Note::State::kStub;
  if (kind == Kind::kSoftDeleted) note.state = Note::State::kSoftDeleted;
  if (!visitor_->listed(note) || note.state != Note::State::kLive) return;
  try {
    decode(record, note);
  } catch (const Error& error) {
    read_all_ = false;
    notes::release_attachments(document_);
    visitor_->unreadable(note, error.what());
    return;
  }
  visitor_->read(note, document_);
  notes::release_attachments(document_);
}

void Walker::decode(const NoteRecord& record, const Note& note) {
  using NoteKind = notes::DocumentBuilder::NoteKind;
  builder_.begin(document_);
  note.unid.assign_text(*document_.mutable_unid());
  document_.set_sequence(note.sequence);
  if (const std::optional<Instant> created = record.created())
    set_timestamp(*document_.mutable_created(), *created);
  if (note.sequence_time) set_timestamp(*document_.mutable_modified(), *note.sequence_time);
  items_.read(record, [this](const StoredItem& item) {
    builder_.add_stored(item.name, item.type, item.flags, item.value);
  });
  builder_.read_attachments(
      wanted_, [this](const auto& file, const auto& expand) { return objects_.fetch(file, expand); });
  builder_.finish(record.kind() == Kind::kProfile ? NoteKind::kProfile : NoteKind::kDocument);
}

}  // namespace notestream::cdc::nsf
