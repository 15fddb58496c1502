#pragma once

#include <chrono>
#include <filesystem>
#include <stop_token>
#include <string>

namespace notestream::app {

// Cuts the wait between polls short when a file is written or replaced. Where the kernel cannot tell, as on a
// network share, the wait just runs out.
class FileWatcher {
 public:
  // For a folder, any file directly in it counts.
  explicit FileWatcher(const std::filesystem::path& path);
  FileWatcher(const FileWatcher&) = delete;
  FileWatcher& operator=(const FileWatcher&) = delete;
  ~FileWatcher();

  void wait(std::chrono::milliseconds longest, const std::stop_token& stop);

 private:
  bool take_events();

  std::filesystem::path folder_;
  std::string file_;
  int events_;
  int wake_;
};

}  // namespace notestream::app
