#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "sinks/database.h"
#include "sinks/layout.h"

// What a new mapping leaves out moves to tables that nothing writes to, and whose names say so. Where there
// are no values, no such table is made.
namespace notestream::sinks {

// Gives a free name for a table, from a stem.
using NameAside = std::function<std::string(const std::string& stem)>;

// The view _documents must no longer use these tables. Returns the statements that remove their attachments.
// They are to run after the last change of shape, which in MySQL would commit them.
std::vector<std::string> set_tables_aside(Database& database, const Layout& layout,
                                          const NameAside& name_aside);
// All of `columns` are in `table`.
void set_columns_aside(Database& database, const std::string& table, std::span<const ItemColumn> columns,
                       const NameAside& name_aside);

}  // namespace notestream::sinks
