#pragma once

#include <string>
#include <string_view>

namespace notestream::notes {

// What a reader sees of UTF-8 HTML, with a line for each block and table cell.
std::string html_text(std::string_view html);

}  // namespace notestream::notes
