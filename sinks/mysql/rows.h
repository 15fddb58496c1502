#pragma once

#include <string>
#include <string_view>

#include "sinks/database.h"
#include "sinks/mysql/connection.h"

// Values as MySQL's text protocol spells them.
namespace notestream::sinks::mysql {

inline constexpr std::string_view kTableOptions =
    "ENGINE=InnoDB ROW_FORMAT=DYNAMIC CHARACTER SET utf8mb4 COLLATE utf8mb4_bin";

std::string string_literal(std::string_view text);
// The result points into `text`.
Value decode(std::string_view text, Storage storage);

// Runs `head` (row),(row),... `tail` as often as it takes. Any row passes whose values each fit a packet.
// False if a statement would put NULL in a column that refuses it.
bool send_rows(Connection& connection, const std::string& head, const Rows& rows, const std::string& tail);

}  // namespace notestream::sinks::mysql
