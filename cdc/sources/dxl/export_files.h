#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace notestream::dxl {

// The .dxl and .xml files, sorted. Throws filesystem_error.
std::vector<std::string> files_below(const std::filesystem::path& folder);

// The files of one export at one moment.
struct ExportFiles {
  // The file at `location`, or the .dxl and .xml files below that folder. Opens none of them. Throws Error
  // when there is none.
  static ExportFiles find(const std::filesystem::path& location);

  // Checks the root element of every file. Empty when none gives an ID; throws Error when two differ.
  std::string read_replica_id() const;

  std::vector<std::string> paths;  // Sorted.
  std::string stamp;               // Differs once any file was written, added or removed.
};

}  // namespace notestream::dxl
