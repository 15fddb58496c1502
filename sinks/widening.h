#pragma once

#include <string>

#include "sinks/database.h"
#include "sinks/layout.h"

namespace notestream::sinks {

// Changes a column, with its ITEM__date or ITEM__other, to a wider type or to or from a pinned one, in
// bounded memory. Stored values are rendered here and not by the database, whose spelling of numbers and
// times is another than that of new values.
void rewrite_column(Database& database, const std::string& table, const ItemColumn& from,
                    const ItemColumn& to);

// The type that holds all values of a pinned column and its ITEM__other.
Type unpinned_type(Database& database, const std::string& table, const ItemColumn& column);

bool has_rows(Database& database, const std::string& table, const std::string& condition = "1 = 1");

}  // namespace notestream::sinks
