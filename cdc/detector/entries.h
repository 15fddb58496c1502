#pragma once

#include <cstdint>

#include "cdc/sources/source.h"
#include "state/ledger.h"

// How a ledger entry follows its document. These keep the head's count of live notes, and write nothing.
namespace notestream::cdc {

inline bool is_live(const state::Entry& entry) { return entry.gone() == Deletion::REASON_UNSPECIFIED; }
// Live, or at least not deleted.
inline bool is_in_source(const state::Entry& entry) {
  return is_live(entry) || entry.gone() == Deletion::LEFT_SELECTION;
}

bool same_revision(const state::Entry& entry, const Note& note);
void set_revision(state::Entry& entry, const Note& note);

// Makes `place` the present one, and keeps the others.
void move_to(state::Entry& entry, const Place& place);
void set_live(state::Head& head, state::Entry& entry);
void set_gone(state::Head& head, state::Entry& entry, Deletion::Reason reason, Instant time);
void set_times_and_place(state::Entry& entry, const Document& document);

// What a deletion says of its document.
void describe_deleted(const Unid& unid, const state::Entry& entry, Event& event);

}  // namespace notestream::cdc
