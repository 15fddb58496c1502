#include "cdc/detector/comparison.h"

#include "base/log.h"
#include "cdc/detector/entries.h"

namespace notestream::cdc {

Comparison::Comparison(state::Ledger& ledger, Outbox& outbox, Tally& tally)
    : ledger_(ledger), outbox_(outbox), tally_(tally), earlier_entries_(ledger.head().entries()) {}

void Comparison::look_up(const Unid& unid) {
  if (unid_ == unid) return;
  known_ = ledger_.find(unid, entry_);
  unid_ = unid;
}

void Comparison::mark_listed() {
  if (was_listed(entry_)) return;
  listed_.resize(earlier_entries_);
  listed_[entry_.ordinal()] = true;
  ++listed_count_;
}

bool Comparison::was_listed(const state::Entry& entry) const {
  return entry.ordinal() >= earlier_entries_ || (!listed_.empty() && listed_[entry.ordinal()]);
}

bool Comparison::is_missing(const state::Entry& entry, const ScanResult& scan) const {
  if (!is_live(entry) || was_listed(entry)) return false;
  return scan.covers_profiles || entry.places().rbegin()->kind() != Place::PROFILE;
}

// Whether the entry needs an event even if its document has not changed.
bool Comparison::due(const Note& note) const {
  const state::Head& head = ledger_.head();
  if (entry_.in_flight() || (is_live(entry_) && entry_.version() < head.resend_below())) return true;
  const auto& request = head.since_request();
  if (entry_.version() >= request.resend_below()) return false;
  return !request.has_time() || note.modified_in_file > state::instant_at(request.time());
}

// Whether the user moved the since-timestamp forward over this change.
bool Comparison::skipped(const Note& note) const {
  const auto& request = ledger_.head().since_request();
  if (!request.has_time() || !note.modified_in_file || (known_ && due(note))) return false;
  const auto& checkpoint = ledger_.checkpoint();
  const std::int64_t modified = state::stored(*note.modified_in_file);
  return modified <= request.time() &&
         !(checkpoint && checkpoint->has_since() && modified <= checkpoint->since());
}

bool Comparison::listed(const Note& note) {
  look_up(note.unid);
  if (!known_) return note.state == Note::State::kLive;
  mark_listed();
  if (note.state != Note::State::kLive) {
    deleted(note);
    return false;
  }
  return !is_live(entry_) || due(note) || !note.revision_is_reliable || !same_revision(entry_, note);
}

void Comparison::deleted(const Note& note) {
  if (!is_live(entry_) && !due(note)) return;
  const bool skip = skipped(note);
  // A repeated deletion must equal the first, or a replay would give another result.
  if (is_live(entry_)) {
    const bool dated = note.sequence_time && fits_timestamp(*note.sequence_time);
    set_gone(ledger_.head(), entry_,
             note.state == Note::State::kStub ? Deletion::STUB : Deletion::SOFT_DELETION,
             dated ? *note.sequence_time : now());
    set_revision(entry_, note);
  }
  if (skip) {
    tally_.add("skipped_changes");
    outbox_.record(note.unid, entry_);
  } else {
    outbox_.send_deletion(note.unid, entry_);
  }
}

void Comparison::read(const Note& note, Document& document) {
  look_up(note.unid);
  const std::uint64_t hash = content_hash(document);
  const bool was_live = is_live(entry_);
  const bool changed = !was_live || hash != entry_.content_hash() || due(note);
  if (!changed && same_revision(entry_, note)) return;

  const bool skip = changed && skipped(note);
  const bool never_arrived = entry_.in_flight() ? entry_.operation() == v1::CREATE : entry_.version() == 0;
  set_revision(entry_, note);
  set_live(ledger_.head(), entry_);
  set_content(entry_, document, hash);
  known_ = true;
  if (skip) tally_.add("skipped_changes");
  if (skip || !changed) {
    outbox_.record(note.unid, entry_);
    return;
  }
  if (document.place().kind() == Place::PROFILE) tally_.add("profile_documents");
  outbox_.send_document(note.unid, entry_, was_live && !never_arrived ? v1::UPDATE : v1::CREATE, document);
}

void Comparison::unreadable(const Note& note, std::string_view reason) {
  std::string failure = fmt::format("{}: {}", note.unid.text(), reason);
  if (failed_++ == 0) {
    first_failure_ = std::move(failure);
  } else {
    log::error("cannot read document {}", failure);
  }
}

Comparison::Absence Comparison::count_absent(const ScanResult& scan, const Task& task) {
  Absence absence;
  if (listed_count_ == earlier_entries_) return absence;
  unid_.reset();
  outbox_.flush();
  ledger_.for_each([&](const Unid& unid, state::Entry& entry) {
    task.throw_if_stopped();
    if (entry.ordinal() >= earlier_entries_) return;
    if (is_live(entry)) {
      ++absence.known;
      if (is_missing(entry, scan)) {
        ++absence.missing;
      } else if (!was_listed(entry)) {
        tally_.add("absent_profiles_kept");
      }
    } else if (entry.in_flight() && !was_listed(entry)) {
      outbox_.send_deletion(unid, entry);
    }
  });
  return absence;
}

void Comparison::delete_absent(const ScanResult& scan, const Task& task) {
  const Instant found = now();
  ledger_.for_each([&](const Unid& unid, state::Entry& entry) {
    task.throw_if_stopped();
    if (!is_missing(entry, scan)) return;
    set_gone(ledger_.head(), entry, Deletion::MISSING, found);
    outbox_.send_deletion(unid, entry);
    tally_.add("deletions_without_stub");
  });
}

}  // namespace notestream::cdc
