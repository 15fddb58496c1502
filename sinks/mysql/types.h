#pragma once

#include "sinks/database.h"

// What MySQL's columns and rows can hold.
namespace notestream::sinks::mysql {

inline constexpr std::size_t kNameBytes = 64;

Limits limits_for(std::size_t packet_bytes);
std::string_view sql_type(Storage storage);

}  // namespace notestream::sinks::mysql
