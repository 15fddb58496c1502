#pragma once

namespace notestream::testing {

// A sanitizer's own bookkeeping outweighs the program's memory.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kMemoryIsComparable = false;
#else
inline constexpr bool kMemoryIsComparable = true;
#endif

}  // namespace notestream::testing
