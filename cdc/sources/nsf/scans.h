#pragma once

#include <optional>

#include "cdc/sources/nsf/cursor.h"
#include "cdc/sources/nsf/walker.h"

namespace notestream::cdc::nsf {

// Lists the buckets that differ from `previous` or were written at or after `since`; all of them when
// `previous` has no groups. Gives `next` its groups, and returns whether every bucket was listed. Unless the
// walker has found damage, throws Malformed when the file's own lists of its notes disagree with what was
// found.
bool scan_closed_file(DatabaseFile& file, Walker& walker, Task& task, const Cursor& previous,
                      std::optional<Instant> since, Cursor& next);

// Lists every bucket. A note that was being moved can be in two, and only its newest copy is listed.
void scan_open_file(DatabaseFile& file, Walker& walker, Task& task);

}  // namespace notestream::cdc::nsf
