#pragma once

#include <cstdint>
#include <cstdio>
#include <deque>
#include <exception>
#include <filesystem>
#include <vector>

#include "base/file.h"

namespace notestream::app {

// Any number of C streams in one private temporary file, for a library that would otherwise keep a file open
// for each and not notice when the disk is full. A stream is written, rewound once, and read.
class Spool {
 public:
  explicit Spool(const std::filesystem::path& folder) : file_(File::temporary(folder)) {}
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  // Closes the streams that their users have not closed.
  ~Spool();

  std::FILE* open();
  std::uint64_t size() const { return size_; }
  // Throws the first failure of any stream.
  void check() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct Extent {
    std::uint64_t begin;
    std::uint64_t end;
  };
  struct Stream {
    Spool* spool;
    std::FILE* handle = nullptr;
    std::vector<Extent> extents{};
    std::size_t extents_read = 0;
  };

  static ssize_t write(void* cookie, const char* bytes, std::size_t size);
  static ssize_t read(void* cookie, char* buffer, std::size_t size);

  File file_;
  std::uint64_t size_ = 0;
  std::deque<Stream> streams_;
  std::exception_ptr failure_;
};

}  // namespace notestream::app
