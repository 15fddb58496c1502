#pragma once

#include "sinks/batch.h"
#include "sinks/catalog.h"
#include "sinks/database.h"

namespace notestream::sinks {

// Gives the batch's documents the rows of _attachments and _unavailable_items that their newest events have.
// Call it after their rows are written: those tell whether an event is the newest, so that a document without
// such parts needs no record of its own.
void write_parts(Database& database, const Catalog& catalog, const Batch& batch, OnDelete on_delete);

}  // namespace notestream::sinks
