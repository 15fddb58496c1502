#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Paths and URLs as a configuration file has them. Each function throws UsageError, which quotes no URL.
namespace notestream::app::config {

bool is_url(std::string_view text);

// With slashes for backslashes. Refuses what cannot be meant on this system.
std::string plain_path(std::string text);
std::filesystem::path path_from(const std::filesystem::path& folder, const std::string& text);
// With its symbolic links resolved, as far as it exists.
std::filesystem::path real_path(const std::filesystem::path& path);
// Makes the path of a `file:PATH` absolute, and leaves any other text as it is.
std::string secret_from(const std::filesystem::path& folder, const std::string& text);

// A target, for any source.
struct TargetUrl {
  std::string text;              // May hold {name}.
  std::string password;          // To be put into it.
  std::filesystem::path folder;  // Where its relative paths start. Empty for the working folder.

  std::string of(const std::string& source) const;
};

// Equal for two targets that are the same tables, as far as their URLs tell. Holds no password.
std::string tables_key(const std::string& url, const std::string& source);

}  // namespace notestream::app::config
