#include "cdc/detector/entries.h"

#include <algorithm>

namespace notestream::cdc {

using state::instant_at;
using state::instant_if;
using state::stored;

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
  entry.clear_content_hash();
  entry.clear_item_names();
  entry.clear_item_hashes();
}

void set_times_and_place(state::Entry& entry, const Document& document) {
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
