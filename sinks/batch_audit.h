#pragma once

#include "sinks/audit.h"
#include "sinks/batch.h"
#include "sinks/catalog.h"
#include "sinks/table_reader.h"

namespace notestream::sinks {

// Reports how the tables differ from a batch of live documents, and clears the batch.
void audit_batch(Batch& batch, const Catalog& catalog, TableReader& reader, const Audit::Report& report);

}  // namespace notestream::sinks
