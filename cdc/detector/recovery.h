#pragma once

#include <functional>

#include "base/task.h"
#include "state/ledger.h"
#include "stream/log.h"

// Makes the ledger true again before a run. Each function commits, and can be interrupted and repeated.
namespace notestream::cdc {

// Flags the entries whose events an earlier run sent without seeing them acknowledged.
void flag_unacknowledged(state::Ledger& ledger, const Task& task);

// No run can succeed before a resync.
class ResyncNeeded : public Error {
 public:
  using Error::Error;
};

enum class Purpose : std::uint8_t { kRun, kResync };

// `end` is where the log ends now. Takes in the events that the ledger does not know, as after a crash or a
// lost or restored state folder. Where the log lacks events that it once acknowledged, every live document
// becomes due to be sent again. Where it lacks events that the ledger does not know, only a resync can go on,
// and a run gets ResyncNeeded.
void align_with_log(state::Ledger& ledger, stream::Log& log, const stream::Bookmark& end, Purpose purpose,
                    const Task& task);

// What a SQL target holds: for a resync every live row, and for a repair those that differ.
struct TargetContents {
  std::uint64_t highest_version = 0;
  std::string replica_id;
  std::function<void(const std::function<void(const Unid&, const Place&)>&)> for_each_live_row;
};

// Makes each of the rows due to be overwritten or deleted.
void prepare_repair(state::Ledger& ledger, const TargetContents& target, const Task& task);
// The same, and makes every live document due.
void prepare_resync(state::Ledger& ledger, const TargetContents& target, const Task& task);

}  // namespace notestream::cdc
