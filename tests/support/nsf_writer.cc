#include "tests/support/nsf_writer.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "cdc/notes/bytes.h"
#include "cdc/notes/item_codes.h"
#include "proto/text.h"
#include "tests/support/attachment_encoding.h"
#include "tests/support/notes_encoding.h"

// The layouts are described beside their readers, in cdc/sources/nsf.
namespace notestream::testing {
namespace {

using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr std::size_t kSector = 512;
constexpr std::size_t kPage = 8192;
constexpr std::size_t kIndexBlock = 4096;
constexpr std::size_t kLargestBucket = 63'488;
constexpr U32 kFirstId = 0x8F6;
constexpr U32 kTopBit = 0x8000'0000;
constexpr U16 kDeleted = 0x0001;
constexpr U16 kSoftDeleted = 0x8001;
constexpr U16 kProfile = 0x0240;

U64 timedate(Instant instant) { return to_timedate(Time::of(instant)); }
std::size_t round_up(std::size_t size) { return (size + kSector - 1) / kSector * kSector; }

U32 xor32(std::string_view bytes) {
  U32 sum = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i)
    sum ^= U32{static_cast<unsigned char>(bytes[i])} << (i % 4 * 8);
  return sum;
}

// Gives each sector the stamp 5. The bits that it covers go to `saved`, or `step` further for each two
// sectors.
void stamp(std::string& bytes, std::size_t stamp_at, std::size_t saved, int step) {
  for (std::size_t sector = 0; sector < bytes.size() / kSector; ++sector) {
    char& byte = bytes[(sector * kSector) + stamp_at];
    const unsigned old = static_cast<unsigned char>(byte);
    char& home = bytes[saved + (sector / 2 * step)];
    home =
        static_cast<char>(static_cast<unsigned char>(home) | ((old & 0xFU) << (sector % 2 == 0 ? 4U : 0U)));
    byte = static_cast<char>((old & 0xF0U) | 5U);
  }
}

std::string new_index_block(U32 first_id) {
  std::string block(32, '\0');
  put_at<U16>(block, 0, 0x2006);
  put_at<U32>(block, 6, first_id);
  return block;
}

// The buckets of one kind.
struct Buckets {
  U16 kind;
  std::size_t most_slots, entry_size, per_page, last_page_start, external_page_start;
  std::string descriptors;
  std::string records;  // Of the bucket being filled.
  std::vector<U16> sizes;
  Instant time;

  U32 count() const { return descriptors.size() / entry_size; }
  std::size_t size_with(std::size_t record) const {
    return 68 + records.size() + record + (4 * (sizes.size() + 1)) + 64;
  }
};

}  // namespace

class NsfWriter::Parts {
 public:
  Parts(const std::filesystem::path& path, const NsfOptions& options)
      : options_(options),
        summary_{.kind = 1,
                 .most_slots = 2047,
                 .entry_size = 14,
                 .per_page = options.summary_per_page,
                 .last_page_start = 210,
                 .external_page_start = 250},
        non_summary_{.kind = 2,
                     .most_slots = 127,
                     .entry_size = 6,
                     .per_page = options.non_summary_per_page,
                     .last_page_start = 64,
                     .external_page_start = options.non_summary_page_start} {
    file_.exceptions(std::ios::failbit | std::ios::badbit);
    file_.open(path, std::ios::binary);
    write(std::string(1024, '\0'));
  }

  void add(const Document& document, Instant modified, U16 flags) {
    std::string note(flags == kDeleted ? 64 : 100, '\0');
    put_at<U16>(note, 0, 4);
    put_at<U32>(note, 6, next_id_);
    note.replace(10, 16, to_stored_unid(document.unid()));
    put_at<U32>(note, 26, document.sequence());
    put_at<U64>(note, 30, timedate(document.has_modified() ? instant_of(document.modified()) : modified));
    put_at<U16>(note, 38, flags);
    put_at<U16>(note, 40, 1);
    put_at<U64>(note, 42, timedate(modified));
    if (flags != kDeleted) add_items(note, document);
    put_at<U32>(note, 2, note.size());

    const U32 slot = store(summary_, note);
    summary_.time = std::max(summary_.time, modified);
    newest_ = std::max(newest_, std::optional(modified));
    index(slot);
    if (flags == 0 || flags == kSoftDeleted) enter_in_id_table();
    next_id_ += 4;
  }

  void end_buckets() {
    flush(summary_);
    flush(non_summary_);
  }

  void finish() {
    end_buckets();
    write_object_index();
    std::string header(1024, '\0');
    put_at<U32>(header, 560, write_superblock());
    put_at<U32>(header, 564, size_ - (U64{256} * notes::u32_at(header, 560)));
    put_at<U32>(header, 628, write_catalog());
    put_at<U32>(header, 624, size_ - (U64{256} * notes::u32_at(header, 628)));
    put_at<U16>(header, 0, 0x1A);
    put_at<U32>(header, 2, header.size());
    put_at<U32>(header, 6, 52);
    put_at<U64>(header, 10, options_.database_id);
    put_at<U16>(header, 44, options_.left_open);
    put_at<U32>(header, 88, size_ / 256);
    if (const auto time = options_.time ? options_.time : newest_) put_at<U64>(header, 136, timedate(*time));
    put_at<U64>(header, 180, options_.replica_id);
    if (options_.purge_cutoff) put_at<U64>(header, 192, timedate(*options_.purge_cutoff));
    put_at<U32>(header, 898, external_count_);
    file_.seekp(0) << header;
    file_.close();
  }

 private:
  struct Name {
    U16 number, type;
  };
  struct Values {
    std::string summary, non_summary;
    U32 checksum = 0;
  };

  // Returns the position.
  U32 write(std::string bytes) {
    bytes.resize(round_up(bytes.size()));
    file_ << bytes;
    size_ += bytes.size();
    return (size_ - bytes.size()) / 256;
  }

  Name name_of(const std::string& text, U16 type) {
    const auto [found, added] =
        names_.emplace(fold_name(text), Name{.number = static_cast<U16>(names_.size()), .type = type});
    if (added) {
      const std::string stored = to_lmbcs(text);
      put<U32>(name_entries_, name_text_.size());
      put<U16>(name_entries_, stored.size());
      put<U32>(name_entries_, type);
      name_text_ += stored;
    }
    return found->second;
  }

  void add_item(std::string& table, Values& values, const Item& item) {
    const StoredValue stored = to_stored(item);
    const Name name = name_of(item.name(), stored.type);
    const bool compress = options_.compress_items && !item.summary();
    for (const std::string& piece : stored.pieces) {
      std::string value;
      if (stored.type != name.type) put<U16>(value, stored.type);
      value += piece;
      if (compress) {
        const std::size_t size = value.size();
        value = std::string(4, '\0') + to_cx(value);
        put_at<U32>(value, 0, size);
      }
      if (value.size() > 0xFFFF) throw Error("the item {} is too large for Notes", item.name());
      put<U16>(table, name.number);
      put<U16>(table, stored.flags | (stored.type == name.type ? 8U : 0U) | (compress ? 0x8000U : 0U));
      put<U32>(table, value.size());
      (item.summary() ? values.summary : values.non_summary) += value;
      if (!item.summary()) values.checksum ^= xor32(value);
    }
  }

  // Returns the $FILE item.
  Item add_object(const Attachment& attachment) {
    if (object_index_.size() == kIndexBlock) write_object_index();
    if (object_index_.empty()) object_index_ = new_index_block(next_object_id_);
    put<U64>(object_index_, write(to_object(attachment, options_.compression)));
    if (attachment.unavailable() == v1::EXTERNAL) ++external_count_;
    next_object_id_ += 4;
    return to_file_item(attachment, options_.compression, next_object_id_ - 4);
  }

  void write_object_index() {
    if (object_index_.empty()) return;
    object_index_.resize(kIndexBlock);
    put<U32>(index_entries_, write(object_index_) | 1U);
    index_entries_ += object_index_.substr(6, 4);
    object_index_.clear();
  }

  void add_items(std::string& note, const Document& document) {
    Values values;
    for (const Item& item : document.items()) add_item(note, values, item);
    for (const Item& item : implied_items(document)) add_item(note, values, item);
    for (const Attachment& attachment : document.attachments())
      add_item(note, values, add_object(attachment));
    put_at<U16>(note, 50, (note.size() - 100) / 8);
    note += values.summary;
    if (values.non_summary.empty()) return;

    std::string record = note.substr(0, 38) + note.substr(42, 8) + std::string(22, '\0') + values.non_summary;
    put_at<U16>(record, 0, 0x10);
    put_at<U32>(record, 2, record.size());
    put_at<U32>(note, 60, record.size());
    if (record.size() < 2000) {
      const U32 slot = store(non_summary_, record);
      put_at<U32>(note, 56, kTopBit | (slot << 24U) | (non_summary_.count() + 1));
    } else {
      put_at<U32>(record, 58, values.checksum);
      put_at<U32>(note, 56, write(record));
    }
  }

  // Returns the slot.
  U32 store(Buckets& buckets, const std::string& record) {
    if (buckets.size_with(record.size()) > options_.bucket_size || buckets.sizes.size() == buckets.most_slots)
      flush(buckets);
    if (buckets.size_with(record.size()) > kLargestBucket)
      throw Error("a note's summary is too large for Notes");
    buckets.records += record;
    buckets.sizes.push_back(record.size());
    return buckets.sizes.size();
  }

  void flush(Buckets& buckets) {
    if (buckets.sizes.empty()) return;
    const std::size_t size = std::max(options_.bucket_size, round_up(buckets.size_with(0)));
    std::string bytes(size, '\0');
    put_at<U16>(bytes, 0, 0x4202);
    put_at<U32>(bytes, 2, buckets.count());
    put_at<U32>(bytes, 6, size);
    put_at<U16>(bytes, 38, buckets.kind);
    put_at<U16>(bytes, 44, buckets.sizes.size());
    put_at<U32>(bytes, 50, 64);
    bytes.replace(68, buckets.records.size(), buckets.records);
    std::size_t record = 68;
    std::size_t slot = size - 64;
    for (const U16 length : buckets.sizes) {
      slot -= 4;
      put_at<U16>(bytes, slot, record);
      put_at<U16>(bytes, slot + 2, length);
      record += length;
    }
    stamp(bytes, 66, size - 1, -1);
    put<U32>(buckets.descriptors, write(std::move(bytes)));
    if (&buckets == &summary_) put<U64>(buckets.descriptors, timedate(buckets.time));
    // Notes changes a descriptor whenever it saves a note in the bucket. Here the free-space bytes do that.
    put<U16>(buckets.descriptors, std::hash<std::string>()(buckets.records));
    buckets.records.clear();
    buckets.sizes.clear();
    buckets.time = {};
  }

  void index(U32 slot) {
    if (index_block_.size() == kIndexBlock) write_index_block(index_block_);
    if (index_block_.empty()) index_block_ = new_index_block(next_id_);
    put<U32>(index_block_, kTopBit | (summary_.count() + 1));
    put<U32>(index_block_, slot);
  }

  U32 write_index_block(const std::string& bytes) {
    const U32 position = write(bytes);
    put<U32>(index_entries_, position);
    index_entries_ += index_block_.substr(6, 4);
    index_block_.clear();
    return position;
  }

  void enter_in_id_table() {
    if (next_id_ == last_in_table_ + 4 && id_table_[id_table_.size() - 5] != '\xFF') {
      char& more = id_table_[id_table_.size() - 5];
      more = static_cast<char>(more + 1);
    } else {
      id_table_ += '\0';
      put<U32>(id_table_, next_id_);
    }
    last_in_table_ = next_id_;
    put_at<U16>(id_table_, 4, ++ids_in_table_);
    put_at<U16>(id_table_, 6, (id_table_.size() - 18) / 5);
  }

  // Writes the full pages, appends the directory and the last page to `body`, and returns the count of pages.
  U32 write_pages(const Buckets& buckets, std::string& body) {
    const std::size_t full = buckets.per_page * buckets.entry_size;
    for (std::size_t done = 0;; done += full) {
      const bool last = buckets.descriptors.size() - done <= full;
      std::string page(last ? buckets.last_page_start : buckets.external_page_start, '\0');
      page += buckets.descriptors.substr(done, full);
      page.resize(kPage);
      if (last) {
        body.append(buckets.entry_size, '\0').append(page);
        return (done / full) + 1;
      }
      page[0] = 0x11;
      stamp(page, 40, 22, 1);
      put<U32>(body, write(page));
      body.append(buckets.entry_size - 4, '\0');
    }
  }

  // `at` has the offsets of the plain size, the stored size and the compression.
  static std::string block(std::string header, std::string_view body, std::array<std::size_t, 3> at) {
    std::string stored(4, '\0');
    stored += to_cx(body);
    put_at<U32>(stored, 0, stored.size() - 4);
    put_at<U32>(header, at[0], body.size());
    put_at<U32>(header, at[1], header.size() + stored.size() + 12);
    put_at<U16>(header, at[2], 1);
    header.append(stored).append(8, '\0');
    put<U32>(header, xor32(stored));
    return header;
  }

  U32 write_superblock() {
    std::string header(100, '\0');
    std::string body;
    header[0] = 0x0E;
    put_at<U32>(header, 14, summary_.count());
    put_at<U32>(header, 18, non_summary_.count());
    put_at<U32>(header, 70, write_pages(summary_, body));
    put_at<U32>(header, 74, write_pages(non_summary_, body));
    if (!index_block_.empty()) {
      // The newest index block is in the superblock, and its copy in the file is stale.
      index_block_.resize(kIndexBlock);
      body += index_block_;
      put_at<U32>(header, 26, kIndexBlock);
      put_at<U32>(header, 30, write_index_block(std::string(kIndexBlock, '\0')));
    }
    put_at<U32>(header, 46, id_table_.size());
    return write(block(header, body + id_table_, {10, 64, 68}));
  }

  U32 write_catalog() {
    std::string header(66, '\0');
    header[0] = 1;
    put_at<U32>(header, 26, names_.size());
    put_at<U32>(header, 34, name_text_.size());
    put_at<U32>(header, 38, index_entries_.size() / 8);
    std::string body = index_entries_ + name_entries_;
    put<U32>(body, name_text_.size());
    std::string bytes = block(header, body + name_text_, {6, 14, 4});
    put_at<U32>(bytes, 54, xor32(bytes.substr(0, 54)));
    return write(bytes);
  }

  NsfOptions options_;
  std::ofstream file_;
  U64 size_ = 0;
  Buckets summary_;
  Buckets non_summary_;
  std::optional<Instant> newest_;
  U32 next_id_ = kFirstId;
  std::string index_block_;
  std::string index_entries_;
  U32 next_object_id_ = 0x4000'0002;
  std::string object_index_;
  U32 external_count_ = 0;
  std::string id_table_ = std::string(18, '\0');
  U32 ids_in_table_ = 0;
  U32 last_in_table_ = 0;
  std::unordered_map<std::string, Name> names_;
  std::string name_entries_;
  std::string name_text_;
};

NsfWriter::NsfWriter(const std::filesystem::path& path, const NsfOptions& options)
    : parts_(std::make_unique<Parts>(path, options)) {}
NsfWriter::~NsfWriter() = default;

void NsfWriter::add(const Document& document, Instant modified_in_file) {
  parts_->add(document, modified_in_file, document.place().kind() == Place::PROFILE ? kProfile : 0);
}
void NsfWriter::add_soft_deleted(const Document& document, Instant modified_in_file) {
  parts_->add(document, modified_in_file, kSoftDeleted);
}
void NsfWriter::add_stub(const Document& document, Instant modified_in_file) {
  parts_->add(document, modified_in_file, kDeleted);
}
void NsfWriter::end_bucket() { parts_->end_buckets(); }
void NsfWriter::finish() { parts_->finish(); }

}  // namespace notestream::testing
