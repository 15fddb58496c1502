#include "cdc/sources/capi/note_reader.h"

#include "cdc/notes/bytes.h"
#include "cdc/notes/lmbcs.h"
#include "proto/text.h"

namespace notestream::cdc::capi {
namespace {

using State = Match::State;

constexpr std::size_t kBatchSize = 1024;

std::string_view unid_bytes(const Match& match) { return {match.revision.unid.data(), Unid::kSize}; }

Note note_of(const Match& match) {
  Note note{.unid = Unid::from_stored(unid_bytes(match)),
            .sequence = match.revision.sequence,
            .sequence_time = to_instant(match.revision.sequence_time),
            .modified_in_file = to_instant(match.modified)};
  if (match.state == State::kStub) note.state = Note::State::kStub;
  if (match.state == State::kSoftDeleted) note.state = Note::State::kSoftDeleted;
  if (match.state == State::kHidden) note.state = Note::State::kHidden;
  return note;
}

bool is_profile(const Match& match, const Document& document) {
  if (match.role != Match::Role::kUnknown) return match.role == Match::Role::kProfile;
  const Item* name = find_item(document, "$Name");
  return name != nullptr && !name->texts().empty() &&
         fold_name(name->texts(0)).starts_with(fold_name("$profile_"));
}

bool ends_note(Kind kind) { return kind == Kind::kNoteEnd || kind == Kind::kUnreadable; }

}  // namespace

void NoteReader::add(const Match& match) {
  if (match.state == State::kHidden && match.revision.unid == StoredUnid()) {
    tally_.add("hidden_documents");
    return;
  }
  if (match.state != State::kUnsure && !visitor_.listed(note_of(match))) return;
  batch_.push_back(match);
  if (batch_.size() == kBatchSize) read_batch();
}

Tally NoteReader::finish() {
  read_batch();
  tally_.add(builder_.take_tally());
  return std::move(tally_);
}

void NoteReader::read_batch() {
  for (std::size_t next = 0; next < batch_.size();) {
    const std::string_view matches(reinterpret_cast<const char*>(&batch_[next]),
                                   (batch_.size() - next) * sizeof(Match));
    HostProcess& host =
        connection_.request(Kind::kRead, {bytes_of(attachments_), matches}, task_.stop_token());
    try {
      for (; next < batch_.size(); ++next) deliver(batch_[next], host);
      host.receive();
    } catch (const HostLost& error) {
      if (next == batch_.size()) throw;
      // The next request starts another process, and fails if the whole server is at fault.
      const Match& culprit = batch_[next++];
      notes::release_attachments(document_);
      if (culprit.state != State::kUnsure || visitor_.listed(note_of(culprit)))
        visitor_.unreadable(note_of(culprit), error.what());
    }
  }
  batch_.clear();
}

void NoteReader::deliver(const Match& listed, HostProcess& host) {
  frame_ = host.receive();
  if (frame_.kind == Kind::kAbsent) {
    saw_one_vanish_ = true;
    return;
  }
  const Match match = frame_.kind == Kind::kUnreadable ? listed : notes::load<Match>(frame_.bytes, 0);
  const Note note = note_of(match);
  if (frame_.kind == Kind::kChanged) {
    visitor_.listed(note);
    return;
  }
  const std::string failure =
      frame_.kind == Kind::kUnreadable ? std::string(frame_.bytes) : build(match, host);
  if (listed.state != State::kUnsure || visitor_.listed(note)) {
    if (failure.empty()) {
      if (match.truncated) tally_.add("truncated_documents");
      visitor_.read(note, document_);
    } else {
      visitor_.unreadable(note, failure);
    }
  }
  notes::release_attachments(document_);
}

std::string NoteReader::build(const Match& match, HostProcess& host) {
  using NoteKind = notes::DocumentBuilder::NoteKind;
  using Wanted = notes::Attachments::Wanted;
  const Note note = note_of(match);
  builder_.begin(document_);
  note.unid.assign_text(*document_.mutable_unid());
  document_.set_sequence(note.sequence);
  if (const auto created = notes::timedate_instant(notes::u64_at(unid_bytes(match), 8)))
    set_timestamp(*document_.mutable_created(), *created);
  if (note.sequence_time) set_timestamp(*document_.mutable_modified(), *note.sequence_time);

  std::string failure;
  try {
    while ((frame_ = host.receive()).kind == Kind::kItem) {
      const auto header = notes::load<ItemHeader>(frame_.bytes, 0);
      name_.clear();
      notes::append_lmbcs(name_, frame_.bytes.substr(sizeof header, header.name_size));
      builder_.add_stored(name_, header.type, header.flags,
                          frame_.bytes.substr(sizeof header + header.name_size));
    }
    builder_.read_attachments(
        attachments_ ? Wanted::kAll : Wanted::kMimeParts,
        [&](const auto& file, const auto& expand) { return fetch(file, expand, host); });
    builder_.finish(is_profile(match, document_) ? NoteKind::kProfile : NoteKind::kDocument);
  } catch (const Error& error) {
    if (!host.is_answering()) throw;
    failure = error.what();
  }
  while (!ends_note(frame_.kind)) frame_ = host.receive();
  return frame_.kind == Kind::kUnreadable ? std::string(frame_.bytes) : failure;
}

// Files arrive in the order in which they are asked for, perhaps with unwanted ones between them.
v1::Unavailable NoteReader::fetch(const notes::StoredFile& file, const notes::Attachments::Expand& expand,
                                  HostProcess& host) {
  while (frame_.kind != Kind::kFile || notes::u32_at(frame_.bytes, 0) != file.object_id) {
    if (ends_note(frame_.kind)) return v1::DAMAGED;
    frame_ = host.receive();
  }
  std::uint64_t received = 0;
  const notes::NextWindow next = [&] {
    if (frame_.kind == Kind::kFile || frame_.kind == Kind::kBytes) frame_ = host.receive();
    const std::string_view bytes = frame_.kind == Kind::kBytes ? frame_.bytes : std::string_view();
    received += bytes.size();
    return bytes;
  };
  bool whole = true;
  try {
    expand(file.size.value_or(0), next);
  } catch (const notes::Malformed&) {
    whole = false;
  }
  while (!next().empty()) {
  }
  if (frame_.kind == Kind::kFileEncrypted) return v1::ENCRYPTED;
  // The failure may pass, so it must not be stored as the file's state.
  if (frame_.kind == Kind::kFileFailed)
    throw Error("its attachment '{}' cannot be read: {}", file.name, frame_.bytes);
  return whole && received == file.size ? v1::AVAILABLE : v1::DAMAGED;
}

}  // namespace notestream::cdc::capi
