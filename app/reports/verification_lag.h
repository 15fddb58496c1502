#pragma once

#include <algorithm>
#include <deque>
#include <optional>

#include "app/agent/settings.h"

// What tells a change that is on its way from a fault.
namespace notestream::app {

// A set of UNIDs in 8 bytes each. It answers once it is sorted.
class Hashes {
 public:
  void add(const Unid& unid) { hashes_.push_back(std::hash<Unid>()(unid)); }
  void sort() { std::ranges::sort(hashes_); }
  bool has(const Unid& unid) const { return std::ranges::binary_search(hashes_, std::hash<Unid>()(unid)); }

 private:
  std::deque<std::size_t> hashes_;
};

// How far the detector and the sink have come. The detector is asked first: whatever it had passed by then is
// either in the tables or in the log after the bookmark.
struct Standing {
  bool has_state = false;
  std::optional<Instant> since;
  stream::Bookmark bookmark;

  explicit Standing(const Settings& settings);
  bool operator==(const Standing&) const = default;

  bool has_yet_to_see(const cdc::Note& note) const {
    return has_state && (!since || note.modified_in_file > since);
  }
};

// The documents with an event that the sink has not applied.
Hashes waiting_in_log(const Settings& settings, const Standing& standing, const Task& task);

}  // namespace notestream::app
