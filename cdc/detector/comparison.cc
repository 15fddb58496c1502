#include "cdc/detector/comparison.h"

#include "base/log.h"
#include "cdc/detector/entries.h"

namespace notestream::cdc {
namespace {

using Verdict = Filter::Verdict;

Verdict verdict_of(const state::Entry& entry) { return static_cast<Verdict>(entry.verdict()); }

}  // namespace

Comparison::Comparison(state::Ledger& ledger, Outbox& outbox, Filter& filter, Options options, Tally& tally)
    : ledger_(ledger),
      head_(ledger.head()),
      outbox_(outbox),
      filter_(filter),
      options_(options),
      tally_(tally),
      earlier_entries_(head_.entries()) {}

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

bool Comparison::is_absent(const state::Entry& entry, const ScanResult& scan) const {
  if (was_listed(entry)) return false;
  return scan.covers_profiles || !is_live(entry) || entry.places().rbegin()->kind() != Place::PROFILE;
}

// Whether the entry needs an event even if its document has not changed.
bool Comparison::due(const Note& note) const {
  if (entry_.in_flight() || (is_live(entry_) && entry_.version() < head_.resend_below())) return true;
  const auto& request = head_.since_request();
  if (entry_.version() >= request.resend_below() || (!is_live(entry_) && entry_.version() == 0)) return false;
  return !request.has_time() || note.modified_in_file > state::instant_at(request.time());
}

// Whether the user moved the since-timestamp forward over this change.
bool Comparison::skipped(const Note& note) const {
  const auto& request = head_.since_request();
  if (!request.has_time() || !note.modified_in_file || due(note)) return false;
  const auto& checkpoint = ledger_.checkpoint();
  const std::int64_t modified = state::stored(*note.modified_in_file);
  return modified <= request.time() &&
         !(checkpoint && checkpoint->has_since() && modified <= checkpoint->since());
}

bool Comparison::listed(const Note& note) {
  look_up(note.unid);
  if (note.state == Note::State::kHidden) {
    hidden(note);
    return false;
  }
  if (!known_) return note.state == Note::State::kLive;
  mark_listed();
  if (note.state == Note::State::kLive) {
    return !is_in_source(entry_) || due(note) || !note.revision_is_reliable || !same_revision(entry_, note) ||
           entry_.filter() != head_.filter() || entry_.read_again() ||
           options_.reading == Reading::kEveryDocument;
  }
  entry_changed_ = is_in_source(entry_);
  if (entry_changed_ && filter_.selects_responses()) head_.set_responses_unsettled(true);
  const bool dated = note.sequence_time && fits_timestamp(*note.sequence_time);
  remove(note, note.state == Note::State::kStub ? Deletion::STUB : Deletion::SOFT_DELETION,
         dated ? *note.sequence_time : started_);
  return false;
}

void Comparison::hidden(const Note& note) {
  tally_.add("hidden_documents");
  if (!known_) return;
  mark_listed();
  if (is_live(entry_) && !options_.accept_missing) {
    ++held_;
    hold(note.unid, entry_);
    return;
  }
  entry_changed_ = is_in_source(entry_);
  if (entry_changed_ && filter_.selects_responses()) head_.set_responses_unsettled(true);
  remove(note, Deletion::MISSING, started_);
}

void Comparison::hold(const Unid& unid, state::Entry& entry) {
  if (entry.held()) return;
  entry.set_held(true);
  entry.set_read_again(true);
  outbox_.record(unid, entry);
}

void Comparison::read(const Note& note, Document& document) {
  look_up(note.unid);
  entry_changed_ = !is_in_source(entry_) || !same_revision(entry_, note) ||
                   entry_.filter() != head_.filter() || entry_.read_again();
  entry_.set_filter(head_.filter());
  entry_.clear_read_again();
  entry_.clear_held();
  if (select(document)) {
    upsert(note, document);
  } else {
    if (entry_changed_) tally_.add("documents_not_selected");
    remove(note, Deletion::LEFT_SELECTION, started_);
  }
  known_ = true;
}

bool Comparison::select(const Document& document) {
  const Verdict verdict = filter_.judge(document, started_, tally_);
  if (!filter_.selects_responses()) return verdict == Verdict::kSelected;

  const std::optional<Unid> parent = Unid::parse(document.parent_unid());
  const std::string_view parent_bytes = parent ? parent->bytes() : std::string_view();
  if (!is_in_source(entry_) || verdict != verdict_of(entry_) || parent_bytes != entry_.parent()) {
    // Only an orphan can be the response of a document that is new.
    if (is_in_source(entry_) || head_.has_orphans()) head_.set_responses_unsettled(true);
    entry_.set_verdict(static_cast<std::uint32_t>(verdict));
    entry_.mutable_parent()->assign(parent_bytes);
    entry_changed_ = true;
  }
  if (verdict != Verdict::kUpToAncestors) return verdict == Verdict::kSelected;
  const std::optional<bool> selected = selected_through_ancestors(entry_);
  // The ancestor may come later in this scan. Until then the response stays as it is.
  if (!selected) head_.set_responses_unsettled(true);
  return selected.value_or(is_live(entry_));
}

std::optional<bool> Comparison::selected_through_ancestors(const state::Entry& entry) {
  const auto find = [this](const Unid& unid) -> std::optional<Filter::Relative> {
    ledger_.find(unid, ancestor_);
    if (!is_in_source(ancestor_) || ancestor_.filter() != head_.filter()) return std::nullopt;
    Filter::Relative relative{.verdict = verdict_of(ancestor_)};
    if (!ancestor_.parent().empty()) relative.parent = Unid::from_bytes(ancestor_.parent());
    return relative;
  };
  return filter_.selected_through(Unid::from_bytes(entry.parent()), find);
}

void Comparison::upsert(const Note& note, Document& document) {
  Tally stripped;
  filter_.strip(document, stripped);
  const std::uint64_t hash = digest_.take(document);
  const bool was_live = is_live(entry_);
  const bool changed = !was_live || hash != entry_.content_hash() || due(note);
  if (!changed && !entry_changed_) return;

  const bool skip = changed && skipped(note);
  const bool never_arrived = entry_.in_flight() ? entry_.operation() == v1::CREATE : entry_.version() == 0;
  set_revision(entry_, note);
  set_live(head_, entry_);
  set_times_and_place(entry_, document);
  if (skip) tally_.add("skipped_changes");
  if (skip || !changed) {
    digest_.store(document, entry_);
    outbox_.record(note.unid, entry_);
    return;
  }
  tally_.add(stripped);
  if (document.place().kind() == Place::PROFILE) tally_.add("profile_documents");
  if (document.place().kind() == Place::CONFLICT) tally_.add("conflict_documents");
  const bool update = was_live && !never_arrived;
  digest_.store(document, entry_, update ? &outbox_.changed_items() : nullptr);
  outbox_.send_document(note.unid, entry_, update ? v1::UPDATE : v1::CREATE, document, digest_.bytes());
}

void Comparison::remove(const Note& note, Deletion::Reason reason, Instant time) {
  const bool was_live = is_live(entry_);
  const bool changed = was_live || due(note);
  if (!changed && !entry_changed_) return;

  const bool skip = changed && skipped(note);
  set_revision(entry_, note);
  // A repeated deletion keeps its time, or a replay would give another result.
  set_gone(head_, entry_, reason, was_live ? time : state::instant_at(entry_.gone_at()));
  if (skip) tally_.add("skipped_changes");
  if (skip || !changed) {
    outbox_.record(note.unid, entry_);
  } else {
    outbox_.send_deletion(note.unid, entry_);
  }
}

void Comparison::unreadable(const Note& note, std::string_view reason) {
  std::string failure = fmt::format("{}: {}", note.unid.text(), reason);
  if (first_failure_.empty()) {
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
      if (is_absent(entry, scan)) {
        ++absence.missing;
      } else if (!was_listed(entry)) {
        tally_.add("absent_profiles_kept");
      }
      return;
    }
    if (was_listed(entry)) return;
    const bool vanished = is_in_source(entry) && scan.incomplete.empty();
    if (vanished) {
      set_gone(head_, entry, Deletion::MISSING, state::instant_at(entry.gone_at()));
      if (filter_.selects_responses()) head_.set_responses_unsettled(true);
    }
    if (entry.in_flight()) {
      outbox_.send_deletion(unid, entry);
    } else if (vanished) {
      outbox_.record(unid, entry);
    }
  });
  return absence;
}

void Comparison::hold_absent(const ScanResult& scan, const Task& task) {
  ledger_.for_each([&](const Unid& unid, state::Entry& entry) {
    task.throw_if_stopped();
    if (is_live(entry) && is_absent(entry, scan)) hold(unid, entry);
  });
  outbox_.flush();
}

void Comparison::delete_absent(const ScanResult& scan, Source& source, Task& task) {
  constexpr std::size_t kLookUps = 100;
  if (filter_.selects_responses()) head_.set_responses_unsettled(true);
  std::vector<Unid> absent;
  const auto delete_confirmed = [&] {
    held_ += absent.size();
    if (!options_.accept_missing) source.keep_only_absent(absent, task);
    held_ -= absent.size();
    for (const Unid& unid : absent) {
      look_up(unid);
      set_gone(head_, entry_, Deletion::MISSING, started_);
      outbox_.send_deletion(unid, entry_);
    }
    tally_.add("deletions_without_stub", absent.size());
    absent.clear();
  };
  ledger_.for_each([&](const Unid& unid, const state::Entry& entry) {
    task.throw_if_stopped();
    if (!is_live(entry) || !is_absent(entry, scan)) return;
    if (entry.held() && !options_.accept_missing) {
      ++held_;
    } else {
      absent.push_back(unid);
    }
    if (absent.size() == kLookUps) delete_confirmed();
  });
  if (!absent.empty()) delete_confirmed();
}

bool Comparison::settle_responses(const Task& task) {
  unid_.reset();
  outbox_.flush();
  bool arrivals = false;
  bool orphans = false;
  ledger_.for_each([&](const Unid& unid, state::Entry& entry) {
    task.throw_if_stopped();
    if (!is_in_source(entry) || entry.filter() != head_.filter() ||
        verdict_of(entry) != Verdict::kUpToAncestors)
      return;
    const std::optional<bool> selected = selected_through_ancestors(entry);
    orphans = orphans || !selected;
    if (selected.value_or(false) == is_live(entry)) return;
    if (is_live(entry)) {
      set_gone(head_, entry, Deletion::LEFT_SELECTION, started_);
      outbox_.send_deletion(unid, entry);
    } else if (!entry.read_again()) {
      entry.set_read_again(true);
      outbox_.record(unid, entry);
      arrivals = true;
    }
  });
  head_.set_has_orphans(orphans);
  head_.clear_responses_unsettled();
  return arrivals;
}

}  // namespace notestream::cdc
