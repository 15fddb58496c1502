#include "cdc/sources/nsf/database_file.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <utility>

#include "cdc/sources/nsf/note_record.h"

namespace notestream::cdc::nsf {
namespace {

constexpr std::uint32_t kInSlot = 0x8000'0000;
constexpr std::uint32_t kIdStep = 4;

}  // namespace

std::uint64_t fingerprint(std::uint32_t note_id, std::uint32_t bucket, unsigned slot) {
  const std::array<std::uint32_t, 3> words{note_id, bucket, slot};
  return XXH3_64bits(words.data(), sizeof words);
}

std::unique_ptr<DatabaseFile> DatabaseFile::open(const std::string& path) {
  Storage storage(path);
  const Header header = read_header(storage, path);
  const std::uint64_t size = storage.size();
  const bool seems_short = size < header.declared_size;
  try {
    Superblock superblock = read_superblock(storage, header);
    Catalog catalog = read_catalog(storage, header);
    auto file =
        std::make_unique<DatabaseFile>(std::move(storage), header, std::move(superblock), std::move(catalog));
    file->require_structures();
    if (seems_short) file->require_records();
    return file;
  } catch (const Malformed& error) {
    if (seems_short) {
      throw Error("{} is cut short ({} of {} bytes): copy the database again", path, size,
                  header.declared_size);
    }
    throw Error("{} is damaged: {}; copy the database again, or run Fixup on it", path, error.what());
  }
}

DatabaseFile::DatabaseFile(Storage storage, Header header, Superblock superblock, Catalog catalog)
    : storage_(std::move(storage)),
      header_(std::move(header)),
      superblock_(std::move(superblock)),
      catalog_(std::move(catalog)),
      summary_(storage_, BucketKind::kSummary, std::move(superblock_.summary)),
      non_summary_(storage_, BucketKind::kNonSummary, std::move(superblock_.non_summary)) {}

// An index block is 06 20, its first note ID at 6, and from 32 two words for each ID: a bucket with the top
// bit set and a slot, or else an object's position.
template <typename Visit>
void DatabaseFile::for_each_entry(const Catalog::IndexBlock& block, Visit visit) const {
  std::string buffer;
  const bool replaced =
      !superblock_.newest_index_block.empty() && block.position == superblock_.newest_index_position;
  const std::string_view bytes = replaced ? superblock_.newest_index_block
                                          : storage_.read(offset_of(block.position), kIndexBlockSize, buffer);
  if (u16_at(bytes, 0) != 0x2006 || u32_at(bytes, 6) != block.first_note_id) {
    throw Malformed("a block of its index is not in its place");
  }
  std::uint32_t id = block.first_note_id;
  for (ByteReader entries(slice_from(bytes, 32)); !entries.empty(); id += kIdStep) {
    const std::uint32_t where = entries.u32();
    const std::uint32_t slot = entries.u32() & 0x7FFU;
    const std::uint32_t rest = where & ~kInSlot;
    if (rest != 0 && rest != ~kInSlot) visit(id, where, slot);
  }
}

std::uint64_t DatabaseFile::index_fingerprint(const Task& task) const {
  std::uint64_t sum = 0;
  for (const Catalog::IndexBlock& block : catalog_.index_blocks) {
    if (!block.holds_documents) continue;
    task.throw_if_stopped();
    for_each_entry(block, [&](std::uint32_t id, std::uint32_t where, unsigned slot) {
      sum += fingerprint(id, where & 0xFF'FFFFU, slot);
    });
  }
  return sum;
}

std::uint32_t DatabaseFile::object_position(std::uint32_t id) const {
  const auto& blocks = catalog_.index_blocks;
  const auto after = std::ranges::upper_bound(blocks, id, {}, &Catalog::IndexBlock::first_note_id);
  std::uint32_t position = 0;
  if (after != blocks.begin()) {
    for_each_entry(*std::prev(after), [&](std::uint32_t entry_id, std::uint32_t where, unsigned) {
      if (entry_id == id && (where & kInSlot) == 0) position = where;
    });
  }
  if (position == 0) throw Malformed("its index lacks an attachment");
  return position;
}

// Counts of IDs and of runs at 4 and 6. From 18, each run is a u8 count of further IDs and the first ID.
std::optional<std::uint64_t> DatabaseFile::id_table_fingerprint() const {
  constexpr std::size_t kRunsStart = 18;
  constexpr std::size_t kRunSize = 5;
  const std::string_view table = superblock_.document_id_table;
  if (table.size() < kRunsStart || table.size() != kRunsStart + (kRunSize * u16_at(table, 6)))
    return std::nullopt;
  std::uint64_t sum = 0;
  std::uint64_t count = 0;
  for (std::size_t run = kRunsStart; run < table.size(); run += kRunSize) {
    for (std::uint32_t i = 0; i <= u8_at(table, run); ++i, ++count) {
      sum += fingerprint(u32_at(table, run + 1) + (i * kIdStep));
    }
  }
  return count == u16_at(table, 4) ? std::optional(sum) : std::nullopt;
}

void DatabaseFile::require_structures() {
  summary_.require_all();
  non_summary_.require_all();
  for (const Catalog::IndexBlock& block : catalog_.index_blocks) {
    if (block.position != superblock_.newest_index_position) {
      storage_.require(offset_of(block.position), kIndexBlockSize);
    }
  }
}

// This reads every summary bucket, so it is only for a file that is shorter than it says.
void DatabaseFile::require_records() {
  std::string buffer;
  for (const std::uint32_t position : header_.catalogs) {
    // A copy that was cut off may be the newer one. Its size is at 14.
    const std::string_view start = storage_.read(offset_of(position), 18, buffer);
    if (u16_at(start, 0) == 1) storage_.require(offset_of(position), u32_at(start, 14));
  }
  std::uint32_t last_object = 0;
  for (const Catalog::IndexBlock& block : catalog_.index_blocks) {
    for_each_entry(block, [&](std::uint32_t, std::uint32_t where, unsigned) {
      if ((where & kInSlot) == 0) last_object = std::max(last_object, where);
    });
  }
  if (last_object != 0) {
    storage_.require(offset_of(last_object), u32_at(storage_.read(offset_of(last_object), 6, buffer), 2));
  }
  Bucket bucket;
  for (std::uint32_t number = 1; number <= summary_.count(); ++number) {
    if (!summary_.read(number, bucket)) continue;
    for (unsigned slot = 1; slot <= bucket.slot_count(); ++slot) {
      const std::optional<NoteRecord> note = NoteRecord::in(bucket.slot(slot));
      if (note && note->non_summary() == NoteRecord::NonSummary::kAtPosition) {
        storage_.require(offset_of(note->locator()), note->non_summary_size());
      }
    }
  }
}

}  // namespace notestream::cdc::nsf
