#pragma once

#include <cstdint>
#include <filesystem>

namespace notestream::app {

// What the file system says of a file, or of the files of a folder, without opening them.
struct Stamp {
  std::uint64_t digest = 0;
  // False when a file was written so lately that another write could leave its times as they are.
  bool settled = false;

  // Of a database, an export or a folder of exports. One that is absent or unreadable has a stamp too.
  static Stamp of_source(const std::filesystem::path& path);
  // Of a file, or of all that is directly in a folder.
  static Stamp of(const std::filesystem::path& path);

  bool vouches_for(const Stamp& later) const { return settled && digest == later.digest; }
};

}  // namespace notestream::app
