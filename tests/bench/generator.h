#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace notestream::bench {

// Writes invented documents of one form, Order, as NSF, or as DXL when the name ends in .dxl. The same seed
// gives the same file. Throws UsageError for an unknown shape.
//   narrow  25 items of about 700 bytes in all
//   sparse  those, and 60 of the form's 1,475 further fields, of which a few are common and most are rare
//   rich    the narrow ones, about 8 KB of rich text, and in every other document a file of 10 to 200 KB
void generate(const std::filesystem::path& path, const std::string& shape, std::uint64_t documents,
              std::uint64_t seed);

}  // namespace notestream::bench
