#pragma once

#include "sinks/batch.h"
#include "sinks/catalog.h"
#include "sinks/database.h"

namespace notestream::sinks {

// The schema and the tables that every target has.
void create_target(Database& database, Catalog& catalog, const std::string& source);

std::vector<Catalog::Need> needs_of(const Batch::Group& group);

// Makes the tables fit a reduced batch and writes its rows, in the caller's transaction. Returns what it
// has counted beyond the batch's own counts.
Tally write_batch(Database& database, Catalog& catalog, const Batch& batch, OnDelete on_delete);

// Whether other sinks may write other partitions' batches meanwhile.
bool can_write_in_parallel(const Catalog& catalog, const Batch& batch);

}  // namespace notestream::sinks
