#include "cdc/detector/trust.h"

namespace notestream::cdc {

using state::instant_at;
using state::instant_if;
using state::stored;

void require_same_database(const std::string& name, const std::string& held, const std::string& found) {
  if (!differ(held, found)) return;
  throw Error(
      "'{}' is the database with replica ID {}, but this source has {}: pass another --name, or run "
      "`notestream resync` to replace its documents",
      name, held, found);
}

std::string upheaval(const state::Checkpoint& last, const Database& database, Hundredths grace) {
  if (differ(last.database_id(), database.database_id)) return "the file is another replica than before";
  if (last.has_database_time() && database.time &&
      *database.time + grace < instant_at(last.database_time())) {
    return fmt::format("the database went back from {} to {}, as when it is restored from an older copy",
                       Time::of(instant_at(last.database_time())).text(), Time::of(*database.time).text());
  }
  const bool purged = database.purge_cutoff != instant_if(last.has_purge_cutoff(), last.purge_cutoff());
  if (purged && last.has_since() && database.purge_cutoff > instant_at(last.since())) {
    return "deletion stubs newer than the since-timestamp may have been purged";
  }
  return {};
}

void remember(state::Checkpoint& next, const Database& database) {
  next.set_database_id(database.database_id);
  next.clear_database_time();
  next.clear_purge_cutoff();
  if (database.time) next.set_database_time(stored(*database.time));
  if (database.purge_cutoff) next.set_purge_cutoff(stored(*database.purge_cutoff));
}

NewestNote::NewestNote(const std::optional<state::Checkpoint>& last) {
  if (!last || last->newest_note().empty()) return;
  wanted_ = Unid::from_bytes(last->newest_note());
  wanted_time_ = instant_at(last->newest_note_time());
}

void NewestNote::see(const Note& note) {
  if (note.state == Note::State::kHidden || !note.modified_in_file) return;
  if (note.unid == wanted_ && *note.modified_in_file >= wanted_time_) found_ = true;
  if (!newest_ || note.modified_in_file > newest_->modified_in_file) newest_ = note;
}

std::string NewestNote::doubt() const {
  return !wanted_ || found_
             ? ""
             : "the newest document is gone or older than it was, as after a deletion or a restore";
}

void NewestNote::remember(state::Checkpoint& next) const {
  next.mutable_newest_note()->assign(newest_ ? newest_->unid.bytes() : std::string_view());
  next.set_newest_note_time(newest_ ? stored(newest_->modified_in_file.value_or(Instant())) : 0);
}

}  // namespace notestream::cdc
