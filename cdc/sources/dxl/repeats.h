#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "base/file.h"
#include "base/task.h"
#include "proto/unid.h"

namespace notestream::dxl {

// Finds the repeats in a sequence of UNIDs too long for memory. It deals them by hash into piles in a
// temporary file, and then holds one pile at a time.
class RepeatFinder {
 public:
  explicit RepeatFinder(std::filesystem::path scratch);

  void add(const Unid& unid);
  // For each UNID in the order added, whether it comes again later.
  std::vector<bool> superseded(const Task& task) const;

 private:
  struct Entry {
    Unid unid;
    std::uint64_t position = 0;
  };
  struct Pile {
    std::vector<std::uint64_t> block_offsets;  // Its earlier entries, in the file.
    std::vector<Entry> latest;
  };

  std::filesystem::path scratch_;
  std::optional<File> file_;
  std::vector<Pile> piles_;
  std::uint64_t count_ = 0;
};

}  // namespace notestream::dxl
