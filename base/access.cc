#include "base/access.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace notestream {
namespace {

// False when there is no such thing.
bool require(const std::filesystem::path& path, int rights) {
  if (::access(path.c_str(), rights) == 0) return true;
  const int cause = errno;
  if (cause == ENOENT) return false;
  throw Error("cannot write to {}: {}", path.string(), std::generic_category().message(cause));
}

}  // namespace

void require_writable_folder(const std::filesystem::path& folder) {
  std::filesystem::path path = std::filesystem::absolute(folder);
  // The closing slash makes a file in a folder's place fail.
  while (!require(path / "", W_OK | X_OK) && path.has_relative_path()) path = path.parent_path();
}

void require_writable_file(const std::filesystem::path& file) { require(file, R_OK | W_OK); }

}  // namespace notestream
