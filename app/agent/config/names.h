#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace notestream::app::config {

// The name of a pattern's file, from its path below the fixed part and nothing else. It is valid in every log
// and target. Users' state and tables depend on it, so it must never change.
std::string name_of_match(const std::string& prefix, const std::string& below);

// Two names are one in some folder, topic or schema when they share a key.
std::vector<std::string> name_keys(const std::string& name);

// Which file each name was given to, kept in the state folder so that no later file can take it.
class NameRecord {
 public:
  // Throws Error for a record that cannot be read.
  explicit NameRecord(const std::filesystem::path& state);

  // Null for a name that no file had.
  const std::string* holder(const std::string& name) const;
  void give(const std::string& name, const std::string& path);
  // Writes only after a change. Throws Error.
  void save();

 private:
  std::filesystem::path file_;
  std::map<std::string, std::string> holders_;
  bool changed_ = false;
};

}  // namespace notestream::app::config
