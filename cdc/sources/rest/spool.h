#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

namespace notestream::rest {

// Holds what the server sent until it has proved whole: a little in memory, and more in a temporary file.
class Spool {
 public:
  struct Extent {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  explicit Spool(std::filesystem::path scratch) : scratch_(std::move(scratch)) {}

  Extent append(std::string_view bytes);
  std::uint64_t size() const { return written_ + buffer_.size(); }
  // Valid until the next call.
  std::string_view read(Extent extent);

 private:
  void flush();

  std::filesystem::path scratch_;
  std::optional<File> file_;
  std::uint64_t written_ = 0;
  std::string buffer_;  // What follows the file's bytes.
  std::string window_;
};

}  // namespace notestream::rest
