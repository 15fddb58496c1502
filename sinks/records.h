#pragma once

#include <list>
#include <span>
#include <string>

#include "sinks/database.h"
#include "sinks/layout.h"
#include "sinks/mapping.h"

// The catalogue as the target stores it: _notestream_tables, _notestream_columns and _notestream_mapping.
namespace notestream::sinks {

using Layouts = std::list<Layout>;

void create_records(Database& database);
// Leaves Layout::merged to the caller.
Layouts read_layouts(Database& database);
Mapping read_mapping(Database& database);

void record_table(Database& database, const Layout& layout, const std::string& form, std::size_t part);
// Of columns that have no records yet. An ITEM__mime is in the records of its item.
void record_columns(Database& database, const Layout& layout, std::span<const ItemColumn> columns);
void record_column_again(Database& database, const Layout& layout, const ItemColumn& column);
void record_layouts_again(Database& database, const Layouts& layouts);
void record_mapping(Database& database, const Mapping& mapping);

// Whatever their order and origins.
bool same_rules(const Database& database, const Mapping& a, const Mapping& b);

}  // namespace notestream::sinks
