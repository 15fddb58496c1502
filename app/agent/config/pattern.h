#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace notestream::app::config {

// Files below a fixed folder. * and ? match within a name, and ** any depth of folders. No wildcard matches a
// leading dot. The ending's letter case is ignored, and in exclusions all of it.
class Pattern {
 public:
  struct Match {
    std::string path;
    std::string below;  // The part of the path below the fixed folder.
    std::string real;   // With no symbolic link.
    bool linked = false;
  };
  struct Found {
    std::vector<Match> matches;  // Sorted by path.
    std::vector<std::string> faults;
  };

  static bool is_one(const std::string& text);

  // Relative paths start from `folder`. Throws UsageError.
  Pattern(const std::filesystem::path& folder, const std::string& text);
  void exclude(const std::string& text);

  Found find() const;
  // The part of `path` below the fixed folder, if such a file would match. It need not exist.
  std::optional<std::string> covers(const std::filesystem::path& path) const;

 private:
  using Parts = std::vector<std::string>;
  class Walk;

  bool matches(const Parts& below) const;
  bool is_excluded(const Parts& below) const;

  std::filesystem::path folder_;
  std::filesystem::path root_;
  Parts parts_;
  std::vector<Parts> exclusions_;
};

}  // namespace notestream::app::config
