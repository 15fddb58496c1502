#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "cdc/notes/timedate.h"
#include "cdc/sources/nsf/storage.h"
#include "proto/unid.h"

namespace notestream::cdc::nsf {

// A view of a note in a summary bucket. A stub ends at offset 64.
//    0  04 00                        40  u16 class
//    2  u32 size                     42  modified in this file
//    6  u32 note ID                  50  u16 count of items
//   10  UNID; created, at 18         56  u32 where the non-summary values are
//   26  u32 sequence number          60  u32 their size
//   30  sequence time                84  u16 that the non-summary record repeats
//   38  u16 flags                   100  8 bytes for each item, then the summary values
class NoteRecord {
 public:
  enum class Kind : std::uint8_t { kDocument, kProfile, kStub, kSoftDeleted, kGhost, kDesign };
  enum class NonSummary : std::uint8_t { kNone, kInline, kInBucket, kAtPosition };
  static constexpr std::size_t kStubSize = 64;

  // Nothing when the slot holds no note.
  static std::optional<NoteRecord> in(std::string_view slot) {
    if (slot.size() < kStubSize || u16_at(slot, 0) != 4) return std::nullopt;
    return NoteRecord(slot);
  }

  std::string_view bytes() const { return bytes_; }
  std::uint32_t id() const { return u32_at(bytes_, 6); }
  Unid unid() const { return Unid::from_stored(bytes_.substr(10)); }
  std::uint32_t sequence() const { return u32_at(bytes_, 26); }
  std::optional<Instant> created() const { return time_at(18); }
  std::optional<Instant> sequence_time() const { return time_at(30); }
  std::optional<Instant> modified_in_file() const { return time_at(42); }
  std::size_t item_count() const { return u16_at(bytes_, 50); }
  std::uint32_t locator() const { return u32_at(bytes_, 56); }
  std::uint32_t non_summary_size() const { return u32_at(bytes_, 60); }

  // Without the bit that marks the default of a class.
  unsigned note_class() const { return u16_at(bytes_, 40) & 0x7FFFU; }
  bool is_deleted() const { return has(0x0001); }

  Kind kind() const {
    constexpr unsigned kGhost = 0x0040;
    constexpr unsigned kNamed = 0x0200;
    constexpr unsigned kInTrash = 0x8000;
    if (note_class() != 1) return Kind::kDesign;
    if (is_deleted()) return has(kInTrash) ? Kind::kSoftDeleted : Kind::kStub;
    if (has(kGhost)) return has(kNamed) ? Kind::kProfile : Kind::kGhost;
    return Kind::kDocument;
  }

  NonSummary non_summary() const {
    constexpr unsigned kInline = 0x2000;
    if (has(kInline)) return NonSummary::kInline;
    if (locator() == 0) return NonSummary::kNone;
    return (locator() >> 31U) != 0 ? NonSummary::kInBucket : NonSummary::kAtPosition;
  }

 private:
  explicit NoteRecord(std::string_view bytes) : bytes_(bytes) {}
  bool has(unsigned flag) const { return (u16_at(bytes_, 38) & flag) != 0; }
  std::optional<Instant> time_at(std::size_t at) const { return notes::timedate_instant(u64_at(bytes_, at)); }

  std::string_view bytes_;
};

}  // namespace notestream::cdc::nsf
