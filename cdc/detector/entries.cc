#include "cdc/detector/entries.h"

#include <xxhash.h>

#include <algorithm>

namespace notestream::cdc {

using state::instant_at;
using state::instant_if;
using state::stored;

std::uint64_t content_hash(Document& document) {
  // An attachment's digest stands for its content, which is set aside meanwhile.
  std::vector<std::string> contents;
  for (Attachment& attachment : *document.mutable_attachments())
    contents.emplace_back().swap(*attachment.mutable_content());
  thread_local std::string bytes;
  document.SerializeToString(&bytes);
  for (int i = 0; i < document.attachments_size(); ++i)
    document.mutable_attachments(i)->mutable_content()->swap(contents[i]);
  return XXH3_64bits(bytes.data(), bytes.size());
}

bool same_revision(const state::Entry& entry, const Note& note) {
  return entry.sequence() == note.sequence &&
         instant_if(entry.has_sequence_time(), entry.sequence_time()) == note.sequence_time &&
         instant_if(entry.has_modified_in_file(), entry.modified_in_file()) == note.modified_in_file;
}

void set_revision(state::Entry& entry, const Note& note) {
  entry.set_sequence(note.sequence);
  entry.clear_sequence_time();
  entry.clear_modified_in_file();
  if (note.sequence_time) entry.set_sequence_time(stored(*note.sequence_time));
  if (note.modified_in_file) entry.set_modified_in_file(stored(*note.modified_in_file));
}

void move_to(state::Entry& entry, const Place& place) {
  auto& places = *entry.mutable_places();
  const auto known =
      std::ranges::find_if(places, [&](const Place& other) { return same_place(other, place); });
  if (known == places.end()) {
    *places.Add() = place;
  } else {
    places.SwapElements(static_cast<int>(known - places.begin()), places.size() - 1);
  }
}

void set_live(state::Head& head, state::Entry& entry) {
  if (!is_in_source(entry)) head.set_live_notes(head.live_notes() + 1);
  entry.clear_gone();
  entry.clear_gone_at();
}

void set_gone(state::Head& head, state::Entry& entry, Deletion::Reason reason, Instant time) {
  if (is_in_source(entry)) head.set_live_notes(head.live_notes() - 1);
  entry.set_gone(reason);
  if (is_in_source(entry)) head.set_live_notes(head.live_notes() + 1);
  entry.set_gone_at(stored(time));
}

void set_content(state::Entry& entry, const Document& document, std::uint64_t hash) {
  entry.set_content_hash(hash);
  entry.clear_created();
  entry.clear_modified();
  if (document.has_created()) entry.set_created(stored(instant_of(document.created())));
  if (document.has_modified()) entry.set_modified(stored(instant_of(document.modified())));
  move_to(entry, document.place());
}

void describe_deleted(const Unid& unid, const state::Entry& entry, Event& event) {
  Document& document = *event.mutable_document();
  document.Clear();
  unid.assign_text(*document.mutable_unid());
  if (!entry.places().empty()) *document.mutable_place() = *entry.places().rbegin();
  if (entry.has_created()) set_timestamp(*document.mutable_created(), instant_at(entry.created()));
  if (entry.has_modified()) set_timestamp(*document.mutable_modified(), instant_at(entry.modified()));
  document.set_sequence(entry.sequence());
  event.mutable_deletion()->set_reason(entry.gone());
  set_timestamp(*event.mutable_deletion()->mutable_time(), instant_at(entry.gone_at()));
}

}  // namespace notestream::cdc
