#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/file.h"

namespace notestream::app {

// A folder that takes files under any names, and never changes what it already holds or follows a link in it.
// A name is made safe, and numbered if another has it in any case. The folder is created with its first file.
class OutputFolder {
 public:
  explicit OutputFolder(std::filesystem::path path);

  struct Name {
    std::string wanted;
    std::string tail;  // See safe_file_name().
  };
  // False when an earlier export has left the very same file, which then stands for this one.
  bool add(const Name& name, const std::function<void(File&)>& write);
  // A new one, or the one that an earlier export made.
  OutputFolder subfolder(std::string_view name);

 private:
  std::filesystem::path path_;
  // By the hash of each entry's key: whether this export has used it.
  std::unordered_map<std::size_t, bool> entries_;
};

}  // namespace notestream::app
