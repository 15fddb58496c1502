#pragma once

#include <span>
#include <string>
#include <vector>

#include "proto/unid.h"
#include "sinks/layout.h"
#include "sinks/records.h"
#include "sinks/sink.h"
#include "sinks/table_reader.h"

// Damage to a target that no event can mend.
namespace notestream::sinks {

// The recorded tables and columns that a user has dropped, as a message that says how to bring them back.
// Empty when there are none. It only reads.
std::string describe_dropped(const SinkOptions& options);
// Creates them again, without their values.
void restore_dropped(const SinkOptions& options);

// Leaves the UNIDs that may have no attachments: they have neither a live row nor one of OnDelete::kKeep.
void keep_ownerless(TableReader& reader, const Layouts& layouts, std::vector<Unid>& unids);
// Removes the attachments of those of the UNIDs that are still ownerless.
void remove_stray_attachments(const SinkOptions& options, std::vector<Unid> unids);

}  // namespace notestream::sinks
