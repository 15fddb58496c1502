#pragma once

#include "state/log_store.h"

namespace notestream::state {

// About 35 MB.
inline constexpr std::size_t kKeysInOnePass = 400'000;

// Among the records appended up to `cutoff`, drops the tombstones and all but the last of each key, and
// merges small packs. It does nothing, and reads nothing, until as many bytes have come of age as the last
// compaction kept, so each appended byte pays for a fixed share. Returns early when the task is stopped.
void compact_if_due(LogStore& store, AppendTime cutoff, const Task& task,
                    std::size_t keys_in_one_pass = kKeysInOnePass);

}  // namespace notestream::state
