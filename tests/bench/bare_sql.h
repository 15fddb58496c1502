#pragma once

#include <string>

#include "tests/support/sql_target.h"

// Yardsticks: the least that a client can do to store the rows that `table` holds, in the order of their
// events, in a table `bare` of the same columns and key. The rows are made ready beforehand, and only storing
// them is timed. Each returns the seconds.
namespace notestream::bench {

// One binary COPY into a new `bare`.
double bare_copy(testing::SqlTarget& postgresql, const std::string& table);
// For each batch, a binary COPY into a temporary table and one upsert into the `bare` of bare_copy().
double bare_staged_upsert(testing::SqlTarget& postgresql, const std::string& table);
// For each 2 MB of JSON, one INSERT from OPENJSON.
double bare_openjson(testing::SqlTarget& sqlserver, const std::string& table);
// A prepared INSERT into a new file, with a durable commit for each batch.
double bare_inserts(testing::SqlTarget& sqlite, const std::string& table);

}  // namespace notestream::bench
