#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "base/file.h"

namespace notestream::fuzz {

// The path of a file that holds `bytes` until the next call, and leaves nothing behind after a crash.
inline std::string input_file(std::string_view bytes) {
  static const File file = File::temporary(std::filesystem::temp_directory_path());
  const auto size = static_cast<ssize_t>(bytes.size());
  if (::pwrite(file.descriptor(), bytes.data(), bytes.size(), 0) != size ||
      ::ftruncate(file.descriptor(), size) != 0) {
    std::abort();
  }
  return fmt::format("/proc/self/fd/{}", file.descriptor());
}

}  // namespace notestream::fuzz
