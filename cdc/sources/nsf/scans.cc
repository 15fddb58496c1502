#include "cdc/sources/nsf/scans.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

namespace notestream::cdc::nsf {
namespace {

using Kind = NoteRecord::Kind;

class ClosedScan {
 public:
  ClosedScan(DatabaseFile& file, Walker& walker, Task& task, Cursor& next)
      : file_(&file), walker_(&walker), task_(&task), next_(&next) {
    // A change costs the listing of its whole group, and the cursor 16 bytes for each group.
    constexpr std::uint32_t kMostGroups = 65'536;
    const std::uint32_t buckets = file.summary().count();
    next.group_size = std::bit_ceil((buckets + kMostGroups - 1) / kMostGroups);
    next.groups.assign((buckets + next.group_size - 1) / next.group_size, {});
  }

  bool run(const Cursor& previous, std::optional<Instant> since) {
    std::vector<std::uint32_t> changed;
    std::vector<std::uint32_t> unchanged;
    const std::size_t known = previous.group_size == next_->group_size ? previous.groups.size() : 0;
    for (std::uint32_t index = 0; index < next_->groups.size(); ++index) {
      const bool recent = digest(index, since);
      const bool same =
          !recent && index < known && previous.groups[index].digest == next_->groups[index].digest;
      if (same) next_->groups[index] = previous.groups[index];
      (same ? unchanged : changed).push_back(index);
    }
    list(changed);
    if (!unchanged.empty()) {
      if (!walker_->damage().empty() || agrees_with_id_table()) return false;
      list(unchanged);
    }
    if (walker_->damage().empty()) {
      if (indexed_ != file_->index_fingerprint(*task_))
        throw Malformed("its index and its buckets list different notes");
      if (!agrees_with_id_table())
        throw Malformed("its table of documents and its buckets list different notes");
    }
    return true;
  }

 private:
  std::pair<std::uint32_t, std::uint32_t> first_and_last(std::uint32_t group) const {
    return {(group * next_->group_size) + 1,
            std::min((group + 1) * next_->group_size, file_->summary().count())};
  }

  // Returns whether a bucket of the group was written at or after `since`.
  bool digest(std::uint32_t group, std::optional<Instant> since) {
    std::uint64_t& sum = next_->groups[group].digest;
    bool recent = false;
    const auto [first, last] = first_and_last(group);
    for (std::uint32_t bucket = first; bucket <= last; ++bucket) {
      const std::string_view descriptor = file_->summary().descriptor(bucket);
      sum = XXH3_64bits_withSeed(descriptor.data(), descriptor.size(), sum);
      if (since && notes::timedate_instant(u64_at(descriptor, 4)).value_or(*since) >= *since) recent = true;
    }
    return recent;
  }

  void list(const std::vector<std::uint32_t>& groups) {
    std::uint64_t done = 0;
    for (const std::uint32_t index : groups) {
      Cursor::Group& group = next_->groups[index];
      group = {.digest = group.digest};
      const auto [first, last] = first_and_last(index);
      for (std::uint32_t bucket = first; bucket <= last; ++bucket) list_bucket(bucket, group);
      task_->report(++done, groups.size());
    }
  }

  void list_bucket(std::uint32_t bucket, Cursor::Group& group) {
    walker_->walk(bucket, [&](const NoteRecord& note, unsigned slot) {
      const Kind kind = note.kind();
      indexed_ += fingerprint(note.id(), bucket, slot);
      if (kind == Kind::kDocument || kind == Kind::kProfile) ++group.live_notes;
      if (kind == Kind::kDocument || kind == Kind::kSoftDeleted) {
        group.ids += static_cast<std::uint32_t>(fingerprint(note.id()));
      }
      walker_->deliver(note);
    });
  }

  // The table's counts have 16 bits, and its form in a larger database is not known.
  bool agrees_with_id_table() const {
    constexpr std::uint64_t kMostDocuments = 60'000;
    std::uint32_t ids = 0;
    std::uint64_t live_notes = 0;
    for (const Cursor::Group& group : next_->groups) {
      ids += group.ids;
      live_notes += group.live_notes;
    }
    if (live_notes > kMostDocuments) return true;
    return ids == static_cast<std::uint32_t>(file_->id_table_fingerprint().value_or(ids));
  }

  DatabaseFile* file_;
  Walker* walker_;
  Task* task_;
  Cursor* next_;
  std::uint64_t indexed_ = 0;
};

// Tells in bounded memory which UNIDs may have been added twice. It errs only towards yes.
class RepeatFilter {
 public:
  explicit RepeatFilter(std::uint64_t buckets)
      : once_(std::min((buckets + 1) * kBitsPerBucket, kMostBits)), twice_(once_.size()) {}

  void add(const Unid& unid) {
    const std::size_t at = bit(unid);
    (once_[at] ? twice_ : once_)[at] = true;
  }
  bool may_repeat(const Unid& unid) const { return twice_[bit(unid)]; }

 private:
  static constexpr std::uint64_t kBitsPerBucket = 4096;
  static constexpr std::uint64_t kMostBits = std::uint64_t{1} << 28U;
  std::size_t bit(const Unid& unid) const { return std::hash<Unid>()(unid) % once_.size(); }

  std::vector<bool> once_;
  std::vector<bool> twice_;
};

}  // namespace

bool scan_closed_file(DatabaseFile& file, Walker& walker, Task& task, const Cursor& previous,
                      std::optional<Instant> since, Cursor& next) {
  return ClosedScan(file, walker, task, next).run(previous, since);
}

void scan_open_file(DatabaseFile& file, Walker& walker, Task& task) {
  const std::uint32_t buckets = file.summary().count();
  RepeatFilter filter(buckets);
  for (std::uint32_t bucket = 1; bucket <= buckets; ++bucket) {
    walker.walk(bucket, [&](const NoteRecord& note, unsigned) { filter.add(note.unid()); });
  }

  struct Copy {
    std::optional<Instant> modified;
    std::uint32_t bucket = 0;
    unsigned slot = 0;
  };
  std::unordered_map<Unid, Copy> newest;
  for (std::uint32_t bucket = 1; bucket <= buckets; ++bucket) {
    walker.walk(bucket, [&](const NoteRecord& note, unsigned slot) {
      if (!filter.may_repeat(note.unid())) {
        walker.deliver(note);
      } else if (note.kind() != Kind::kGhost) {
        Copy& copy = newest[note.unid()];
        if (note.modified_in_file() >= copy.modified) {
          copy = {.modified = note.modified_in_file(), .bucket = bucket, .slot = slot};
        }
      }
    });
    task.report(bucket, buckets);
  }

  std::set<std::uint32_t> with_newest;
  for (const auto& [unid, copy] : newest) with_newest.insert(copy.bucket);
  for (const std::uint32_t bucket : with_newest) {
    walker.walk(bucket, [&](const NoteRecord& note, unsigned slot) {
      const auto found = newest.find(note.unid());
      if (found != newest.end() && found->second.bucket == bucket && found->second.slot == slot)
        walker.deliver(note);
    });
  }
}

}  // namespace notestream::cdc::nsf
