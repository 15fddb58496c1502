#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

// The text of a configuration file as keys and values. Only keys, their places and their types are checked.
namespace notestream::app::config {

// A key with one value, as its option would take it. An array gives an entry for each element.
struct Entry {
  std::string key;
  std::string text;
  int line = 0;  // 0 for the command line.
};

struct Section {
  int line = 0;
  std::vector<Entry> entries;

  const Entry* find(std::string_view key) const;
  std::vector<std::string> all(std::string_view key) const;
};

struct Document {
  // Throws UsageError.
  static Document read(const std::filesystem::path& file);

  [[noreturn]] void refuse(int line, std::string_view message) const;
  std::string at(int line, std::string_view message) const;
  // Runs `work`, and adds the entry's place to its UsageError.
  auto about(const Entry& entry, const auto& work) const {
    try {
      return work();
    } catch (const UsageError& error) {
      refuse(entry.line, fmt::format("{}{}: {}", entry.line == 0 ? "--" : "", entry.key, error.what()));
    }
  }

  std::filesystem::path file;
  std::filesystem::path folder;  // Absolute. Relative paths start here.
  Section top;
  std::vector<Section> sources;  // `targets = []` is one entry with no text.
  std::vector<Section> targets;
};

// Whether the setting holds for the whole process, and so stands only at the top.
bool is_process_wide(std::string_view key);

// The choice that takes the fewest edits. Empty when there is none.
std::string nearest(std::string_view word, const std::vector<std::string>& choices);

}  // namespace notestream::app::config
