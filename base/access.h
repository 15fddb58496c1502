#pragma once

#include <filesystem>

namespace notestream {

// Throws Error unless this user can create files in `folder`, or can create the folder. Creates nothing.
void require_writable_folder(const std::filesystem::path& folder);
// Throws Error unless this user can read and write the file. One that does not exist passes.
void require_writable_file(const std::filesystem::path& file);

}  // namespace notestream
