#include "app/reports/output_folder.h"

#include <algorithm>
#include <vector>

#include "app/reports/file_names.h"
#include "base/error.h"

namespace notestream::app {
namespace {

namespace fs = std::filesystem;

std::size_t hash_of(std::string_view name) { return std::hash<std::string>()(file_name_key(name)); }

std::string numbered(const OutputFolder::Name& name, int number) {
  return safe_file_name(name.wanted, number == 1 ? name.tail : fmt::format("{} ({})", name.tail, number));
}

bool same_content(const File& file, const fs::path& other_path) {
  constexpr std::size_t kPiece = std::size_t{64} << 10U;
  if (!fs::is_regular_file(fs::symlink_status(other_path)) || fs::file_size(other_path) != file.size())
    return false;
  const File other = File::open_to_read(other_path);
  std::vector<char> ours(kPiece);
  std::vector<char> theirs(kPiece);
  for (std::uint64_t at = 0; file.read_at(at, ours) > 0; at += kPiece) {
    other.read_at(at, theirs);
    if (ours != theirs) return false;
  }
  return true;
}

}  // namespace

OutputFolder::OutputFolder(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  const fs::directory_iterator listing(path_, error);
  if (error && error != std::errc::no_such_file_or_directory) {
    throw Error("cannot export into {}: {}", path_.string(), error.message());
  }
  for (const fs::directory_entry& entry : listing)
    entries_.emplace(hash_of(entry.path().filename().native()), false);
}

bool OutputFolder::add(const Name& name, const std::function<void(File&)>& write) {
  if (entries_.empty()) create_private_folder(path_);
  std::vector<std::string> earlier;
  std::string free = numbered(name, 1);
  for (int number = 2; entries_.contains(hash_of(free)); ++number) {
    if (!entries_[hash_of(free)]) earlier.push_back(free);
    free = numbered(name, number);
  }
  File file = File::create_new(path_ / free);
  try {
    write(file);
    const auto same = std::ranges::find_if(
        earlier, [&](const std::string& other) { return same_content(file, path_ / other); });
    const bool is_new = same == earlier.end();
    entries_[hash_of(is_new ? free : *same)] = true;
    if (!is_new) fs::remove(file.path());
    return is_new;
  } catch (...) {
    // Half a file must not pass for a whole one.
    std::error_code ignored;
    fs::remove(file.path(), ignored);
    throw;
  }
}

OutputFolder OutputFolder::subfolder(std::string_view name) {
  for (int number = 1;; ++number) {
    const std::string candidate = numbered({.wanted = std::string(name)}, number);
    if (entries_.emplace(hash_of(candidate), true).second ||
        fs::is_directory(fs::symlink_status(path_ / candidate))) {
      return OutputFolder(path_ / candidate);
    }
  }
}

}  // namespace notestream::app
