#include "cdc/sources/dxl/export_files.h"

#include <algorithm>
#include <system_error>

#include "base/error.h"
#include "base/file.h"
#include "cdc/sources/dxl/digest.h"
#include "cdc/sources/dxl/export_reader.h"
#include "proto/text.h"
#include "proto/unid.h"

namespace notestream::dxl {

namespace fs = std::filesystem;

std::vector<std::string> files_below(const fs::path& folder) {
  std::vector<std::string> paths;
  // Following links, since a folder left out would look like deleted documents.
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink);
       entry != fs::recursive_directory_iterator(); ++entry) {
    const fs::path& path = entry->path();
    const std::string ending = path.extension();
    // Hidden ones belong to other programs: .git, or the ._NAME.xml that macOS puts beside a file.
    if (path.filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory() && (same_name(ending, ".dxl") || same_name(ending, ".xml"))) {
      paths.push_back(path);
    }
  }
  std::ranges::sort(paths);
  return paths;
}

ExportFiles ExportFiles::find(const fs::path& location) {
  ExportFiles files;
  std::error_code ignored;  // file_stamp() names the cause.
  try {
    files.paths =
        fs::is_directory(location, ignored) ? files_below(location) : std::vector{location.string()};
  } catch (const fs::filesystem_error& error) {
    throw Error("cannot list the files below {}: {}", location.string(), error.code().message());
  }
  if (files.paths.empty()) throw Error("the folder {} holds no .dxl or .xml file", location.string());
  std::string digest;
  for (const std::string& path : files.paths) {
    digest = digest_of(digest.append(file_stamp(path)).append(path, location.native().size()));
  }
  files.stamp = Unid::from_bytes(digest).text();
  return files;
}

std::string ExportFiles::read_replica_id() const {
  std::string replica_id;
  std::string_view first_path;
  for (const std::string& path : paths) {
    const std::string id = dxl::read_replica_id(path);
    if (id.empty() || id == replica_id) continue;
    if (!replica_id.empty()) {
      throw Error("{} and {} are from different databases (replica IDs {} and {}); give each its own folder",
                  first_path, path, replica_id, id);
    }
    replica_id = id;
    first_path = path;
  }
  return replica_id;
}

}  // namespace notestream::dxl
