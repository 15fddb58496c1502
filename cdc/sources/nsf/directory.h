#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cdc/sources/nsf/storage.h"
#include "cdc/sources/source.h"

// The three structures through which everything else in a file is found. Their readers throw Malformed.
namespace notestream::cdc::nsf {

inline constexpr std::size_t kHeaderSize = 1024;
inline constexpr std::size_t kPageSize = 8192;
inline constexpr std::size_t kIndexBlockSize = 4096;

struct Header {
  Database database;
  std::uint64_t declared_size = 0;  // Sound files can differ from it.
  bool left_open = false;
  bool layout_is_known = true;
  bool uses_daos = false;  // Attachments may be kept outside the file.
  std::uint32_t superblock_writes = 0;
  std::vector<std::uint32_t> superblocks;  // The positions of the copies.
  std::vector<std::uint32_t> catalogs;
};

// Throws Error, naming `path`, for a file that is no database or one that cannot be read.
Header read_header(const Storage& storage, const std::string& path);

// The pages of descriptors for one kind of bucket. All but the last are elsewhere in the file.
struct DescriptorPages {
  std::uint32_t bucket_count = 0;
  std::vector<std::uint32_t> external;
  std::string last;
};

struct Superblock {
  DescriptorPages summary;
  DescriptorPages non_summary;
  // When not empty, it replaces the stale index block at that position.
  std::string newest_index_block;
  std::uint32_t newest_index_position = 0;
  std::string document_id_table;
};

Superblock read_superblock(const Storage& storage, const Header& header);

// What Notes calls the bucket descriptor block, although it describes index blocks and item names.
struct Catalog {
  struct IndexBlock {
    std::uint32_t position = 0;
    std::uint32_t first_note_id = 0;
    bool holds_documents = false;
  };
  struct Name {
    std::string text;  // UTF-8.
    std::uint16_t default_type = 0;
  };

  std::vector<IndexBlock> index_blocks;  // By first note ID.
  std::vector<Name> names;
};

Catalog read_catalog(const Storage& storage, const Header& header);

}  // namespace notestream::cdc::nsf
