#pragma once

#include <optional>
#include <string>

#include "cdc/sources/source.h"
#include "state/ledger.h"

// When the since-timestamp cannot be trusted. A reason is a clause, and empty when there is none.
namespace notestream::cdc {

// Whether both are known, and not the same.
inline bool differ(const std::string& a, const std::string& b) { return !a.empty() && !b.empty() && a != b; }
// Throws Error when the replica ID that is held under `name` differs from the source's.
void require_same_database(const std::string& name, const std::string& held, const std::string& found);

// What has happened to the database that a poll would miss. Its clock may waver by `grace`.
std::string upheaval(const state::Checkpoint& last, const Database& database, Hundredths grace);
void remember(state::Checkpoint& next, const Database& database);

// Follows a server's newest note, which a restore from a backup takes away or makes older.
class NewestNote {
 public:
  explicit NewestNote(const std::optional<state::Checkpoint>& last);

  std::optional<Unid> wanted() const { return wanted_; }
  void see(const Note& note);
  // After a poll.
  std::string doubt() const;
  void remember(state::Checkpoint& next) const;

 private:
  std::optional<Unid> wanted_;
  Instant wanted_time_;
  bool found_ = false;
  std::optional<Note> newest_;
};

}  // namespace notestream::cdc
