#include "state/folder.h"

#include <algorithm>

#include "base/error.h"

namespace notestream::state {
namespace {

std::vector<std::filesystem::path> missing_folders(std::filesystem::path path) {
  std::vector<std::filesystem::path> missing;
  for (std::error_code error; !path.empty() && !std::filesystem::exists(path, error) && !error;
       path = path.parent_path()) {
    missing.push_back(path);
  }
  return missing;
}

File lock(const std::filesystem::path& folder) {
  create_private_folder(folder);
  File file = File::open_or_create(folder / "lock");
  if (!file.try_lock()) {
    throw Error("another notestream is already using {}: stop it first, or pass another --name or --state",
                folder.string());
  }
  return file;
}

}  // namespace

Folder::Folder(const std::filesystem::path& state, const std::string& source) : path_(state / source) {
  constexpr std::size_t kLongestName = 200;
  const bool odd = std::ranges::any_of(source, [](unsigned char c) { return c < ' ' || c == '/'; });
  if (source.empty() || source.size() > kLongestName || source.starts_with('.') || odd) {
    throw UsageError(
        "'{}' cannot name a source: pass --name with 1 to {} characters, no slash and no leading dot", source,
        kLongestName);
  }
}

Claim::Claim(const Folder& folder) : created_(missing_folders(folder.path())), lock_(lock(folder.path())) {}

Claim::~Claim() {
  std::error_code ignored;
  if (!created_.empty()) std::filesystem::remove_all(created_.front(), ignored);
  // A parent stays if another source has moved in meanwhile.
  for (const auto& folder : created_) std::filesystem::remove(folder, ignored);
}

}  // namespace notestream::state
