#include "state/staging.h"

#include <endian.h>

#include <algorithm>
#include <cstring>

namespace notestream::state {
namespace {

constexpr std::size_t kFewestSlots = 64;
constexpr std::size_t kUnidsInWord = 3;
constexpr std::size_t kFirstWords = std::size_t{1} << 12U;
constexpr std::size_t kGrowth = 16;
constexpr std::size_t kMostWords = kFirstWords * kGrowth * kGrowth;

// From the upper bits of the hash, since the lower ones choose the word.
std::uint64_t bits_of(std::uint64_t hash) {
  std::uint64_t bits = 0;
  for (unsigned shift = 34; shift < 64; shift += 6) bits |= std::uint64_t{1} << ((hash >> shift) % 64);
  return bits;
}

}  // namespace

// Its own, or the empty one that it would take.
std::size_t Staging::slot_of(const Unid& unid) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t slot = std::hash<Unid>()(unid) & mask;
  while (slots_[slot] != 0 && spans_[slots_[slot] - 1].unid != unid) slot = (slot + 1) & mask;
  return slot;
}

void Staging::put(const Unid& unid, const google::protobuf::MessageLite& entry) {
  if (2 * spans_.size() >= slots_.size()) {
    slots_.assign(std::max(2 * slots_.size(), kFewestSlots), 0);
    for (std::uint32_t i = 0; i < spans_.size(); ++i) slots_[slot_of(spans_[i].unid)] = i + 1;
  }
  const std::size_t start = buffer_.size();
  entry.AppendToString(&buffer_);
  std::uint32_t& slot = slots_[slot_of(unid)];
  if (slot == 0) {
    spans_.emplace_back();
    slot = static_cast<std::uint32_t>(spans_.size());
  }
  spans_[slot - 1] = {.unid = unid, .start = start, .size = buffer_.size() - start};
}

std::optional<std::string_view> Staging::find(const Unid& unid) const {
  const std::uint32_t slot = spans_.empty() ? 0 : slots_[slot_of(unid)];
  if (slot == 0) return std::nullopt;
  return entry_at(spans_[slot - 1]);
}

std::vector<std::pair<std::string_view, std::string_view>> Staging::sorted() const {
  // Comparing the first half as a number nearly always decides.
  std::vector<std::pair<std::uint64_t, const Span*>> order;
  order.reserve(spans_.size());
  for (const Span& span : spans_) {
    std::uint64_t half = 0;
    std::memcpy(&half, span.unid.bytes().data(), sizeof half);
    order.emplace_back(be64toh(half), &span);
  }
  std::ranges::sort(order, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : a.second->unid < b.second->unid;
  });
  std::vector<std::pair<std::string_view, std::string_view>> entries;
  entries.reserve(order.size());
  for (const auto& [half, span] : order) entries.emplace_back(span->unid.bytes(), entry_at(*span));
  return entries;
}

void Staging::clear() {
  buffer_.clear();
  spans_.clear();
  slots_.clear();
}

void UnidFilter::add(const Unid& unid) {
  const std::size_t words = parts_.empty() ? 0 : parts_.back().size();
  if (in_last_part_ >= kUnidsInWord * words && words < kMostWords) {
    parts_.emplace_back(std::max(kGrowth * words, kFirstWords));
    in_last_part_ = 0;
  }
  const std::uint64_t hash = std::hash<Unid>()(unid);
  parts_.back()[hash & (parts_.back().size() - 1)] |= bits_of(hash);
  ++in_last_part_;
}

bool UnidFilter::may_hold(const Unid& unid) const {
  const std::uint64_t hash = std::hash<Unid>()(unid);
  const std::uint64_t bits = bits_of(hash);
  return std::ranges::any_of(
      parts_, [&](const auto& words) { return (words[hash & (words.size() - 1)] & bits) == bits; });
}

}  // namespace notestream::state
