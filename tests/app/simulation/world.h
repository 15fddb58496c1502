#pragma once

#include <set>

#include "tests/app/simulation/faults.h"
#include "tests/support/notes_model.h"
#include "tests/support/sql_target.h"

namespace notestream::testing {

// A database to which random things happen, and what SQL must hold for it.
class World {
 public:
  explicit World(Dice& dice);

  // False for a change that only a full comparison is sure to find.
  bool change();

  const NotesModel& model() const { return model_; }
  bool is_live(const std::string& unid) const;
  // Throws Error unless the target's live rows and attachments are the model's, and all other rows are empty.
  void check(SqlTarget& target) const;

 private:
  Document draft(const Unid& unid);

  Dice& dice_;
  NotesModel model_;
  NotesModel backup_;
  std::uint32_t drafts_ = 0;
  // Two edits of a document in the same hundredth of a second would be one revision, to Notes as well.
  std::set<Instant> edit_times_;
};

}  // namespace notestream::testing
