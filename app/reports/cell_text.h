#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// Text as an .xlsx file can hold it.
namespace notestream::app {

// Appends as much of `text` as takes `room` UTF-16 units, and returns the number of bytes used. A character
// that XML cannot carry is spelled _xHHHH_, and so is an underscore that would be read as the start of that.
std::size_t append_cell_text(std::string& out, std::string_view text, std::size_t room);

// A name that Excel allows for a sheet and that ends in `suffix`, which is short and ASCII.
std::string legal_sheet_name(std::string_view name, std::string_view suffix);

}  // namespace notestream::app
