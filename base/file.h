#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace notestream {

// An open file. Every failure is an Error that names the path and the cause.
class File {
 public:
  static File open_to_read(const std::filesystem::path& path);
  // Opens for reading and writing; a new file belongs to its owner alone.
  static File open_or_create(const std::filesystem::path& path);
  // The same, but fails if anything has that name, even a symbolic link.
  static File create_new(const std::filesystem::path& path);
  // A file without a name in `folder`, which is gone when it is closed or the process dies.
  static File temporary(const std::filesystem::path& folder);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  std::uint64_t size() const;
  // Fills `buffer` unless the file ends first, and returns the count read. Thread-safe.
  std::size_t read_at(std::uint64_t offset, std::span<char> buffer) const;
  void append(std::string_view bytes);
  // False when another open file holds the lock. The lock ends with this object or with the process.
  bool try_lock();

  int descriptor() const { return descriptor_; }
  const std::filesystem::path& path() const { return path_; }

 private:
  File(std::filesystem::path path, int descriptor);
  [[noreturn]] void fail(std::string_view action) const;

  std::filesystem::path path_;
  int descriptor_;
};

// Creates `folder` and its missing parents for their owner alone.
void create_private_folder(const std::filesystem::path& folder);

// A token that differs whenever the file was written or replaced between two calls. A file written a moment
// ago can change again within the same tick of the file system's clock, so the call waits that tick out.
std::string file_stamp(const std::filesystem::path& path);

}  // namespace notestream
