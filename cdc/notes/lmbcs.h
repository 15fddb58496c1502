#pragma once

#include <string>
#include <string_view>

namespace notestream::notes {

// Appends Notes text as UTF-8, which is always valid. A zero byte is a line break. False when bytes that are
// not LMBCS had to become U+FFFD. Thread-safe.
bool append_lmbcs(std::string& out, std::string_view lmbcs);

}  // namespace notestream::notes
