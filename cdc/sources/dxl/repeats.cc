#include "cdc/sources/dxl/repeats.h"

#include <functional>
#include <unordered_map>
#include <utility>

#include "base/error.h"

namespace notestream::dxl {
namespace {

// Up to 6 MB of unwritten blocks wait in memory. With 100 million UNIDs, one pile takes as much again.
constexpr std::size_t kPiles = 1024;
constexpr std::size_t kBlockEntries = 256;

}  // namespace

RepeatFinder::RepeatFinder(std::filesystem::path scratch) : scratch_(std::move(scratch)), piles_(kPiles) {}

void RepeatFinder::add(const Unid& unid) {
  Pile& pile = piles_[std::hash<Unid>()(unid) % kPiles];
  pile.latest.push_back({.unid = unid, .position = count_++});
  if (pile.latest.size() < kBlockEntries) return;
  if (!file_) file_ = File::temporary(scratch_);
  pile.block_offsets.push_back(file_->size());
  file_->append({reinterpret_cast<const char*>(pile.latest.data()), kBlockEntries * sizeof(Entry)});
  pile.latest.clear();
}

std::vector<bool> RepeatFinder::superseded(const Task& task) const {
  std::vector<bool> result(count_);
  std::unordered_map<Unid, std::uint64_t> last_positions;
  const auto enter = [&](const std::vector<Entry>& entries) {
    for (const Entry& entry : entries) {
      const auto [found, is_new] = last_positions.try_emplace(entry.unid, entry.position);
      if (!is_new) result[std::exchange(found->second, entry.position)] = true;
    }
  };
  std::vector<Entry> block(kBlockEntries);
  const std::span bytes(reinterpret_cast<char*>(block.data()), kBlockEntries * sizeof(Entry));
  for (const Pile& pile : piles_) {
    task.throw_if_stopped();
    last_positions.clear();
    for (const std::uint64_t offset : pile.block_offsets) {
      if (!file_ || file_->read_at(offset, bytes) != bytes.size()) {
        throw Error("a temporary file in {} was cut short", scratch_.string());
      }
      enter(block);
    }
    enter(pile.latest);
  }
  return result;
}

}  // namespace notestream::dxl
