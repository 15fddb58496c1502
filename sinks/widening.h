#pragma once

#include <string>

#include "sinks/catalog.h"
#include "sinks/database.h"

namespace notestream::sinks {

// Changes a column and its ITEM__date to a wider type, in bounded memory. Stored values are rendered here and
// not by the database, whose spelling of numbers and times is another than that of new values.
void widen_column(Database& database, const std::string& table, const ItemColumn& from, const ItemColumn& to);

}  // namespace notestream::sinks
