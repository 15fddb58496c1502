#include "cdc/sources/nsf/directory.h"

#include <algorithm>
#include <functional>
#include <map>

#include "cdc/notes/lmbcs.h"
#include "cdc/notes/timedate.h"
#include "cdc/sources/nsf/cx.h"

namespace notestream::cdc::nsf {
namespace {

// Where the fields are in a block that the file keeps in alternating copies. A block is a header, a body and
// a trailer, which repeats the time and holds the body's checksum.
struct BlockLayout {
  std::string_view name;
  std::uint16_t signature;
  std::size_t header_size, time, plain_size, write_count, stored_size, compression;
  std::size_t header_checksum;  // 0 for none.
};

constexpr BlockLayout kSuperblock{.name = "superblock",
                                  .signature = 0x0E,
                                  .header_size = 100,
                                  .time = 2,
                                  .plain_size = 10,
                                  .write_count = 60,
                                  .stored_size = 64,
                                  .compression = 68,
                                  .header_checksum = 0};
constexpr BlockLayout kCatalog{.name = "table of item names",
                               .signature = 0x01,
                               .header_size = 66,
                               .time = 18,
                               .plain_size = 6,
                               .write_count = 10,
                               .stored_size = 14,
                               .compression = 4,
                               .header_checksum = 54};

struct Block {
  std::string header;
  std::string body;
};

// A compressed body is a run of segments, each a u32 size and a CX stream.
Block read_copy(const Storage& storage, const BlockLayout& layout, std::uint32_t position) {
  constexpr std::size_t kTrailerSize = 12;
  constexpr std::size_t kLargest = std::size_t{128} << 20U;
  Block block;
  const std::string_view header = storage.read(offset_of(position), layout.header_size, block.header);
  const std::size_t stored_size = u32_at(header, layout.stored_size);
  const std::size_t plain_size = u32_at(header, layout.plain_size);
  if (u16_at(header, 0) != layout.signature || std::max(stored_size, plain_size) > kLargest ||
      (layout.header_checksum != 0 &&
       xor32(header.substr(0, layout.header_checksum)) != u32_at(header, layout.header_checksum))) {
    throw Malformed("its header is not valid");
  }
  std::string buffer;
  ByteReader stored(storage.read(offset_of(position), stored_size, buffer));
  stored.take(layout.header_size);
  const std::string_view body = stored.take(stored.rest().size() - kTrailerSize);
  if (stored.u64() != u64_at(header, layout.time)) throw Malformed("it was only partly written");

  std::uint32_t sum_of_segments = 0;
  if (u16_at(header, layout.compression) == 0) block.body = body;
  for (ByteReader segments(body); block.body.size() < plain_size;) {
    const std::uint32_t size = segments.u32();
    const std::string_view stream = segments.take(size);
    sum_of_segments ^= size ^ xor32(stream);
    append_cx(block.body, stream, plain_size);
  }
  // The two sums are the same for a body of one segment.
  const std::uint32_t checksum = stored.u32();
  if (checksum != xor32(body) && (checksum != sum_of_segments || u16_at(header, layout.compression) == 0)) {
    throw Malformed("its checksum is wrong");
  }
  return block;
}

// An older copy is expanded only when the newer ones are not valid.
Block read_newest(const Storage& storage, const BlockLayout& layout,
                  const std::vector<std::uint32_t>& copies) {
  std::multimap<std::uint32_t, std::uint32_t, std::greater<>> by_write_count;
  for (const std::uint32_t position : copies) {
    std::string word;
    const std::uint64_t offset = offset_of(position) + layout.write_count;
    by_write_count.emplace(storage.holds(offset, 4) ? u32_at(storage.read(offset, 4, word), 0) : 0, position);
  }
  std::string problem;
  for (const auto& [write_count, position] : by_write_count) {
    try {
      return read_copy(storage, layout, position);
    } catch (const Malformed& error) {
      if (problem.empty()) problem = fmt::format(" ({})", error.what());
    }
  }
  throw Malformed("it has no valid {}{}", layout.name, problem);
}

// A directory with an entry for each page, then the last page.
DescriptorPages take_pages(ByteReader& body, std::uint32_t buckets, std::size_t pages,
                           std::size_t entry_size) {
  DescriptorPages result{.bucket_count = buckets};
  const std::string_view directory = body.take(pages * entry_size);
  for (std::size_t page = 0; page + 1 < pages; ++page) {
    result.external.push_back(u32_at(directory, page * entry_size));
  }
  if (pages > 0) result.last = body.take(kPageSize);
  if (buckets > pages * (kPageSize / entry_size)) throw Malformed("it counts more buckets than it describes");
  return result;
}

}  // namespace

Header read_header(const Storage& storage, const std::string& path) {
  constexpr unsigned kOldestVersion = 41;
  constexpr unsigned kNewestVersion = 55;
  constexpr unsigned kDaosAllowed = 81;
  constexpr unsigned kLargeSummaries = 104;
  constexpr unsigned kLargeItems = 110;
  if (storage.size() == 0) throw Error("{} is empty: copy the database again", path);
  std::string buffer;
  const std::string_view bytes =
      storage.read(0, std::min<std::uint64_t>(storage.size(), kHeaderSize), buffer);
  if (!bytes.starts_with(std::string_view("\x1A\0", 2))) {
    throw Error("{} is not a Notes database: give a .nsf or .ntf file, or a DXL export", path);
  }
  if (bytes.size() < kHeaderSize)
    throw Error("{} is cut short, inside its header: copy the database again", path);
  const unsigned version = u16_at(bytes, 6);
  if (version < kOldestVersion) {
    throw Error(
        "{} is too old (on-disk structure {}; {} and later are read): compact it with Notes 5 or later", path,
        version, kOldestVersion);
  }
  if (u8_at(bytes, 642) != 0) {
    throw Error("{} is locally encrypted: make a copy or replica in Notes without encryption", path);
  }

  const auto id_at = [&](std::size_t at) { return fmt::format("{:016X}", u64_at(bytes, at)); };
  const auto time_at = [&](std::size_t at) { return notes::timedate_instant(u64_at(bytes, at)); };
  const auto option = [&](unsigned bit) { return ((u8_at(bytes, 708 + (bit / 8)) >> (bit % 8)) & 1U) != 0; };
  // The last change to a document is at 136, and to any note at 34.
  Header header{
      .database = {.replica_id = id_at(180),
                   .database_id = id_at(10),
                   .time = time_at(136) ? time_at(136) : time_at(34),
                   .purge_cutoff = time_at(192),
                   .purge_interval = std::chrono::days(u16_at(bytes, 190))},
      .declared_size = offset_of(u32_at(bytes, 88)),
      .left_open = (u16_at(bytes, 44) & 1U) != 0,
      .layout_is_known = version <= kNewestVersion && !option(kLargeSummaries) && !option(kLargeItems),
      .uses_daos = option(kDaosAllowed) || u32_at(bytes, 898) != 0,
      .superblock_writes = u32_at(bytes, 748),
      .superblocks = {u32_at(bytes, 560), u32_at(bytes, 568), u32_at(bytes, 576), u32_at(bytes, 584)},
      .catalogs = {u32_at(bytes, 628), u32_at(bytes, 636)}};
  std::erase(header.superblocks, 0);
  std::erase(header.catalogs, 0);
  return header;
}

Superblock read_superblock(const Storage& storage, const Header& header) {
  constexpr std::size_t kBitmapDescriptorSize = 20;
  const Block block = read_newest(storage, kSuperblock, header.superblocks);
  const auto field = [&](std::size_t at) { return u32_at(block.header, at); };
  // The older copy would pass for the database as it once was.
  if (!header.left_open && field(kSuperblock.write_count) < header.superblock_writes) {
    throw Malformed("its newest superblock is not valid");
  }
  ByteReader body(block.body);
  Superblock superblock;
  superblock.summary = take_pages(body, field(14), field(70), 14);
  superblock.non_summary = take_pages(body, field(18), field(74), 6);
  body.take(field(22) * kBitmapDescriptorSize);
  superblock.newest_index_block = body.take(field(26));
  superblock.newest_index_position = field(30);
  body.take(field(42));  // A bitmap.
  superblock.document_id_table = body.take(field(46));
  return superblock;
}

Catalog read_catalog(const Storage& storage, const Header& header) {
  const Block block = read_newest(storage, kCatalog, header.catalogs);
  ByteReader body(block.body);
  ByteReader index_blocks(body.take(std::size_t{8} * u32_at(block.header, 38)));
  ByteReader names(body.take(std::size_t{10} * u32_at(block.header, 26)));
  const std::string_view text = body.take(body.u32());

  Catalog catalog;
  while (!index_blocks.empty()) {
    const std::uint32_t word = index_blocks.u32();  // Its lowest bit marks a block of design notes.
    catalog.index_blocks.push_back(
        {.position = word & ~1U, .first_note_id = index_blocks.u32(), .holds_documents = (word & 1U) == 0});
  }
  std::ranges::sort(catalog.index_blocks, {}, &Catalog::IndexBlock::first_note_id);
  // Entries can overlap, so a small table could spell any amount of text.
  constexpr std::size_t kMostNameBytes = std::size_t{16} << 20U;
  for (std::size_t bytes = 0; !names.empty();) {
    const std::string_view entry = names.take(10);
    bytes += entry.size() + u16_at(entry, 4);
    if (bytes > kMostNameBytes) throw Malformed("its item names take more than 16 MB");
    Catalog::Name name{.default_type = u16_at(entry, 6)};
    notes::append_lmbcs(name.text, slice(text, u32_at(entry, 0), u16_at(entry, 4)));
    catalog.names.push_back(std::move(name));
  }
  return catalog;
}

}  // namespace notestream::cdc::nsf
