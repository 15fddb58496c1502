#pragma once

#include <cstdint>
#include <filesystem>

namespace notestream::testing {

// Puts an NSF of sample documents of one form, Order, in place of `path` in one step. The first `resaved` of
// them are in revision 1, and the others in revision 0.
void publish_samples(const std::filesystem::path& path, std::uint64_t documents, std::uint64_t resaved = 0);

}  // namespace notestream::testing
