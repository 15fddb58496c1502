#include "cdc/sources/nsf/item_reader.h"

#include <algorithm>

#include "cdc/notes/item_codes.h"
#include "cdc/sources/nsf/cx.h"

namespace notestream::cdc::nsf {
namespace {

constexpr std::uint16_t kHasDefaultType = 0x0008;
constexpr std::uint16_t kCompressed = 0x8000;
constexpr std::size_t kRecordHeaderSize = 68;
constexpr std::size_t kWindowSize = std::size_t{256} << 10U;
// A note's compressed items may expand to this much, plus this many times their stored size.
constexpr std::size_t kFreeExpansionMb = 64;
constexpr std::size_t kMostExpansion = 100;

// A non-summary record starts with 10 00, its size, and the note's ID, UNID, sequence number and two times.
void check_owner(std::string_view record, const NoteRecord& note) {
  const std::string_view owner = note.bytes();
  if (u16_at(record, 0) != 0x10 || u32_at(record, 2) != note.non_summary_size() ||
      slice(record, 6, 32) != slice(owner, 6, 32) || u64_at(record, 38) != u64_at(owner, 42) ||
      u16_at(record, 62) != u16_at(owner, 84)) {
    throw Malformed("its non-summary data belongs to another note or revision");
  }
}

}  // namespace

void ItemReader::read(const NoteRecord& note, const std::function<void(const StoredItem&)>& receive) {
  constexpr std::size_t kTableStart = 100;
  constexpr std::size_t kEntrySize = 8;
  if (u32_at(note.bytes(), 2) != note.bytes().size()) throw Malformed("its size is not that of its slot");
  ByteReader summary(slice_from(note.bytes(), kTableStart));
  ByteReader table(summary.take(kEntrySize * note.item_count()));
  find_non_summary(note);
  may_expand_ = kFreeExpansionMb << 20U;
  const std::vector<Catalog::Name>& names = file_->catalog().names;
  std::uint32_t checksum = 0;
  while (!table.empty()) {
    const std::string_view entry = table.take(kEntrySize);  // Name number, flags, size.
    const std::size_t name = u16_at(entry, 0);
    if (name >= names.size()) throw Malformed("the file has no name for one of its items");
    StoredItem item{.name = names[name].text, .type = names[name].default_type, .flags = u16_at(entry, 2)};
    if ((item.flags & notes::item_flag::kSummary) != 0) {
      item.value = summary.take(u16_at(entry, 4));
    } else {
      item.value = take_non_summary(u16_at(entry, 4));
      if (checksum_) checksum ^= xor32(item.value);
    }
    if ((item.flags & (kHasDefaultType | kCompressed)) != kHasDefaultType || item.value.empty()) unpack(item);
    receive(item);
  }
  if (checksum_ && checksum != *checksum_) throw Malformed("the checksum of its non-summary data is wrong");
}

void ItemReader::find_non_summary(const NoteRecord& note) {
  const std::uint32_t locator = note.locator();
  non_summary_ = ByteReader({});
  unread_size_ = 0;
  checksum_.reset();
  std::string_view record;
  switch (note.non_summary()) {
    case NoteRecord::NonSummary::kNone:
      return;
    case NoteRecord::NonSummary::kInline:
      non_summary_ = ByteReader(slice_from(note.bytes(), locator));
      return;
    case NoteRecord::NonSummary::kInBucket: {
      const std::uint32_t number = locator & 0xFF'FFFFU;
      if (bucket_.number() != number && !file_->non_summary().read(number, bucket_)) {
        throw Malformed("its non-summary data is in a bucket that was freed");
      }
      record = bucket_.slot((locator >> 24U) & 0x7FU);
      break;
    }
    case NoteRecord::NonSummary::kAtPosition:
      record = file_->storage().read(offset_of(locator),
                                     std::min<std::size_t>(note.non_summary_size(), kWindowSize), window_);
      unread_offset_ = offset_of(locator) + record.size();
      unread_size_ = note.non_summary_size() - record.size();
      checksum_ = u32_at(record, 58);
      break;
  }
  check_owner(record, note);
  non_summary_ = ByteReader(slice_from(record, kRecordHeaderSize));
}

std::string_view ItemReader::take_non_summary(std::size_t size) {
  const std::size_t left = non_summary_.rest().size();
  if (size > left && unread_size_ > 0) {
    const std::size_t more = std::min<std::uint64_t>(unread_size_, kWindowSize);
    non_summary_ = ByteReader(file_->storage().read(unread_offset_ - left, left + more, window_));
    unread_offset_ += more;
    unread_size_ -= more;
  }
  return non_summary_.take(size);
}

// A compressed value is its plain size and a CX stream.
void ItemReader::unpack(StoredItem& item) {
  constexpr std::size_t kLargestValue = std::size_t{1} << 20U;
  bool typed = (item.flags & kHasDefaultType) != 0;
  const auto take_type = [&] {
    item.type = u16_at(item.value, 0);
    item.value.remove_prefix(2);
    typed = true;
  };
  if (item.value.empty()) {
    if (!typed) item.type = notes::item_type::kText;
    return;
  }
  if ((item.flags & kCompressed) != 0) {
    // No real file at hand shows whether a type word comes before the size or inside the stream.
    if (!typed && !starts_as_cx(slice_from(item.value, 4))) take_type();
    const std::size_t size = u32_at(item.value, 0);
    may_expand_ += kMostExpansion * item.value.size();
    if (size > may_expand_) {
      throw Malformed(
          "its compressed items expand to more than {} MB beyond {} times their size, which is the limit",
          kFreeExpansionMb, kMostExpansion);
    }
    may_expand_ -= size;
    plain_.clear();
    append_cx(plain_, item.value.substr(4), std::min(size, kLargestValue));
    if (plain_.size() != size) throw Malformed("a compressed item has the wrong size");
    item.value = plain_;
  }
  if (!typed) take_type();
}

}  // namespace notestream::cdc::nsf
