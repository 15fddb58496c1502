#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/file.h"
#include "cdc/sources/capi/connection.h"

namespace notestream::cdc::capi {

// The matches of one finished search, each note once. A long listing is kept in a temporary file.
class Listing {
 public:
  Listing(Connection& connection, const Search& search, const std::filesystem::path& scratch, Task& task);

  std::optional<Instant> until() const { return until_; }
  std::uint64_t size() const { return size_; }
  void for_each(const std::function<void(const Match&)>& visit) const;

 private:
  std::optional<File> earlier_;
  std::string latest_;
  std::unordered_map<std::uint32_t, Match> repeats_;  // Only notes that were saved during the search.
  std::uint64_t size_ = 0;
  std::optional<Instant> until_;
};

}  // namespace notestream::cdc::capi
