#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Users' text as names and headers.
namespace notestream::app {

// Valid UTF-8, with a space for each control character or line break, and none at the ends.
std::string one_line(std::string_view text);

// One path component that Linux, macOS and Windows all take for an ordinary, visible file. `tail` goes before
// the ending, and is never cut.
std::string safe_file_name(std::string_view name, std::string_view tail = {});

// Equal for names that some file system takes to be the same.
std::string file_name_key(std::string_view name);

// `ending` has its dot, and matches in any case.
bool has_ending(const std::filesystem::path& path, std::string_view ending);

}  // namespace notestream::app
