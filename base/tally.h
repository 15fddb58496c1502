#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace notestream {

// Counts of what a run wants its user to know, for the closing summary. A name is a plural phrase in
// snake_case, such as "opaque_items": it is a key in --json and, with spaces, a line on the terminal.
// Not thread-safe.
class Tally {
 public:
  using Counts = std::map<std::string, std::uint64_t, std::less<>>;

  void add(std::string_view name, std::uint64_t count = 1) {
    if (count == 0) return;
    auto found = counts_.find(name);
    if (found == counts_.end()) found = counts_.emplace(name, 0).first;
    found->second += count;
  }

  void add(const Tally& other) {
    for (const auto& [name, count] : other.counts_) add(name, count);
  }

  std::uint64_t operator[](std::string_view name) const {
    const auto found = counts_.find(name);
    return found == counts_.end() ? 0 : found->second;
  }

  const Counts& counts() const { return counts_; }

 private:
  Counts counts_;
};

}  // namespace notestream
