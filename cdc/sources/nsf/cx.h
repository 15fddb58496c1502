#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace notestream::cdc::nsf {

// CX is the LZ77 bit stream of superblocks, bucket descriptor blocks and compressed items. Appends what
// `stream` holds, and throws Malformed when it is not valid or `out` would grow past `limit` bytes.
void append_cx(std::string& out, std::string_view stream, std::size_t limit);

// Whether `stream` starts as a CX stream does.
bool starts_as_cx(std::string_view stream);

}  // namespace notestream::cdc::nsf
