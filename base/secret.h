#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Keeps secrets off the command line and out of messages.
namespace notestream {

// A small file or pipe as UTF-8, without its byte order mark. Throws UsageError.
std::string read_settings_file(const std::filesystem::path& path);

// What `env:NAME` or `file:PATH` stands for, a file without its last line ends. Any other text stands for
// itself. Throws UsageError when the variable or file is missing or empty.
std::string resolve_secret(const std::string& value);

// Replaces each occurrence of `secret` with stars.
void mask_secret(std::string& text, std::string_view secret);

}  // namespace notestream
