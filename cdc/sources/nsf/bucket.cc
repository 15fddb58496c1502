#include "cdc/sources/nsf/bucket.h"

#include <algorithm>
#include <utility>

// A bucket:
//    0  02 42          38  u16 kind            68  records
//    2  u32 number - 1  44  u16 count of slots
//    6  u32 size        50  u32 footer size
// The slots, each a u16 offset and a u16 size, run backwards from the footer.
namespace notestream::cdc::nsf {
namespace {

constexpr std::size_t kBucketHeaderSize = 68;
constexpr std::size_t kLargestBucket = 65'536;
constexpr std::size_t kSectorSize = 512;
constexpr std::size_t kPageHeaderSize = 40;

// Notes overwrites the low half of one byte in each sector with a stamp, which shows up a partial write, and
// saves the true bits elsewhere, two sectors to a byte.
template <typename SavedAt>
void remove_stamps(std::string& bytes, std::size_t stamp_at, SavedAt saved_at) {
  const unsigned stamp = u8_at(bytes, stamp_at) & 0x0FU;
  for (std::size_t sector = 0; sector < bytes.size() / kSectorSize; ++sector) {
    const std::size_t at = (sector * kSectorSize) + stamp_at;
    const unsigned byte = u8_at(bytes, at);
    if ((byte & 0x0FU) != stamp) throw Malformed("it was only partly written");
    const unsigned saved = u8_at(bytes, saved_at(sector / 2));
    bytes[at] = static_cast<char>((byte & 0xF0U) | (sector % 2 == 0 ? saved >> 4U : saved & 0x0FU));
  }
}

bool is_bucket(std::string_view header, BucketKind kind) {
  return u16_at(header, 0) == 0x4202 && u16_at(header, 38) == static_cast<std::uint16_t>(kind);
}

}  // namespace

void Bucket::read(const Storage& storage, std::uint32_t position, BucketKind kind, std::uint32_t number) {
  number_ = slot_count_ = 0;
  // Neighbours are mostly of one size, so that one read is enough.
  const std::uint64_t offset = offset_of(position);
  const bool same_size_fits = !bytes_.empty() && storage.holds(offset, bytes_.size());
  storage.read(offset, same_size_fits ? bytes_.size() : kSectorSize, bytes_);
  if (!is_bucket(bytes_, kind) || u32_at(bytes_, 2) != number - 1) {
    throw Malformed("something else is in the bucket's place");
  }
  const std::size_t size = u32_at(bytes_, 6);
  if (size == 0 || size % kSectorSize != 0 || size > kLargestBucket) throw Malformed("its size is not valid");
  if (size > bytes_.size()) storage.read(offset, size, bytes_);
  bytes_.resize(size);
  remove_stamps(bytes_, 66, [size](std::size_t pair) { return size - 1 - pair; });

  const std::size_t slots = u16_at(bytes_, 44);
  const std::size_t footer = u32_at(bytes_, 50);
  if (kBucketHeaderSize + (4 * slots) + footer > size) throw Malformed("its slots do not fit in it");
  slots_end_ = size - footer;
  slot_count_ = slots;
  number_ = number;
}

std::string_view Bucket::slot(unsigned slot) const {
  if (slot == 0 || slot > slot_count_) throw Malformed("a bucket has no slot {}", slot);
  const std::size_t at = slots_end_ - (std::size_t{4} * slot);
  const std::size_t size = u16_at(bytes_, at + 2);
  return size == 0 ? std::string_view() : slice({bytes_.data(), slots_end_}, u16_at(bytes_, at), size);
}

BucketTable::BucketTable(const Storage& storage, BucketKind kind, DescriptorPages pages)
    : storage_(&storage),
      kind_(kind),
      pages_(std::move(pages)),
      entry_size_(kind == BucketKind::kSummary ? 14 : 6),
      entries_per_page_(kind == BucketKind::kSummary ? 567 : 1344),
      last_page_start_(kind == BucketKind::kSummary ? 210 : 64),
      external_page_start_(kPageHeaderSize + last_page_start_) {
  if (!pages_.external.empty() && count() > 0) confirm_layout();
}

// No real file at hand shows how many descriptors a full page holds, or where they start on an external page
// of non-summary buckets. The buckets' own numbers settle both. Should they not, Bucket::read() fails.
void BucketTable::confirm_layout() {
  const std::size_t expected_start = external_page_start_;
  if (first_index_on(0) != 0) {
    constexpr std::size_t kLatestStart = 1024;
    external_page_start_ = kPageHeaderSize;
    while (external_page_start_ < kLatestStart && first_index_on(0) != 0) ++external_page_start_;
    if (external_page_start_ == kLatestStart) external_page_start_ = expected_start;
  }
  // The second page may be unused and hold leftovers. Then the first one goes on where it claims to start.
  const std::size_t room = (kPageSize - external_page_start_) / entry_size_;
  const std::size_t second = first_index_on(1).value_or(0);
  if (second > 0 && second <= room && second < count()) {
    std::string header;
    const std::uint64_t next = second < room ? offset_of(u32_at(entry(0, second), 0)) : 0;
    const bool goes_on = next != 0 && storage_->holds(next, kBucketHeaderSize) &&
                         is_bucket(storage_->read(next, kBucketHeaderSize, header), kind_) &&
                         u32_at(header, 2) == second;
    if (!goes_on) entries_per_page_ = second;
  }
}

// The index, from 0, that the page's first descriptor has according to the first bucket that is found.
std::optional<std::size_t> BucketTable::first_index_on(std::size_t page_index) {
  constexpr std::size_t kProbes = 16;
  std::string header;
  for (std::size_t i = 0; i < kProbes; ++i) {
    const std::uint64_t offset = offset_of(u32_at(entry(page_index, i), 0));
    if (offset == 0 || !storage_->holds(offset, kBucketHeaderSize)) continue;
    if (is_bucket(storage_->read(offset, kBucketHeaderSize, header), kind_) && u32_at(header, 2) >= i) {
      return u32_at(header, 2) - i;
    }
  }
  return std::nullopt;
}

std::string_view BucketTable::page(std::size_t index) {
  if (index == pages_.external.size()) return pages_.last;
  if (index > pages_.external.size()) throw Malformed("it counts more buckets than it describes");
  if (loaded_index_ != index) {
    loaded_index_.reset();
    storage_->read(offset_of(pages_.external[index]), kPageSize, loaded_);
    if (u16_at(loaded_, 0) != 0x11) throw Malformed("a page of bucket descriptors is not in its place");
    remove_stamps(loaded_, kPageHeaderSize, [](std::size_t pair) { return 22 + pair; });
    loaded_index_ = index;
  }
  return loaded_;
}

std::string_view BucketTable::entry(std::size_t page_index, std::size_t index) {
  const std::size_t start = page_index < pages_.external.size() ? external_page_start_ : last_page_start_;
  return slice(page(page_index), start + (index * entry_size_), entry_size_);
}

std::string_view BucketTable::descriptor(std::uint32_t number) {
  if (number == 0 || number > count()) throw Malformed("there is no bucket {}", number);
  return entry((number - 1) / entries_per_page_, (number - 1) % entries_per_page_);
}

bool BucketTable::read(std::uint32_t number, Bucket& bucket) {
  const std::uint32_t position = u32_at(descriptor(number), 0);
  if (position != 0) bucket.read(*storage_, position, kind_, number);
  return position != 0;
}

void BucketTable::require_all() {
  std::uint32_t last = 0;
  for (std::uint32_t number = 1; number <= count(); ++number)
    last = std::max(last, u32_at(descriptor(number), 0));
  if (last == 0) return;
  std::string header;
  const std::size_t size = u32_at(storage_->read(offset_of(last), kBucketHeaderSize, header), 6);
  if (size <= kLargestBucket) storage_->require(offset_of(last), size);
}

}  // namespace notestream::cdc::nsf
