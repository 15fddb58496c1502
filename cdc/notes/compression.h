#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

// The ways in which Notes stores an attachment's bytes.
namespace notestream::notes {

enum class Compression : std::uint8_t { kNone, kHuffman, kLz1, kUnknown };

// Gives stored bytes a window at a time, each valid until the next call, and nothing at their end.
using NextWindow = std::function<std::string_view()>;

// No valid input of `stored_size` bytes expands to more.
std::uint64_t most_expanded(Compression compression, std::uint64_t stored_size);

// Expands into `out`, which is empty, until the input ends or `out` has `limit` bytes. Throws Malformed when
// the input is not valid or would pass the limit.
void expand(Compression compression, const NextWindow& next, std::size_t limit, std::string& out);

}  // namespace notestream::notes
