#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include "cdc/notes/compression.h"
#include "proto/event.h"
#include "proto/time.h"

namespace notestream::testing {

struct NsfOptions {
  std::uint64_t replica_id = 0x8525'0000'0000'0001;
  std::uint64_t database_id = 0x8525'0000'0000'0002;
  std::optional<Instant> purge_cutoff;
  std::optional<Instant> time;  // Of the last change; by default that of the newest note.
  bool left_open = false;

  std::size_t bucket_size = 32'768;  // A bucket grows for a note that needs more.
  bool compress_items = false;
  notes::Compression compression = notes::Compression::kNone;  // Of attachments.
  // The parts of the layout that no real file confirms.
  std::size_t summary_per_page = 567;
  std::size_t non_summary_per_page = 1344;
  std::size_t non_summary_page_start = 104;
};

// Writes a database of any size for notestream to read, a bucket at a time. Notes could not open it.
//
// As in Notes, a document's creation time is part of its UNID, so `created` is ignored, and an item's name
// has one spelling in the whole file. Form, $REF, $Conflict and $Name are added where the document's place or
// parent needs them, and $SealData where an item is UNAVAILABLE or an attachment ENCRYPTED. One value holds
// under 64 KB, but rich text any amount.
class NsfWriter {
 public:
  explicit NsfWriter(const std::filesystem::path& path, const NsfOptions& options = {});
  ~NsfWriter();

  // The document's `modified` is its sequence time, or else `modified_in_file` is.
  void add(const Document& document, Instant modified_in_file);
  void add_soft_deleted(const Document& document, Instant modified_in_file);
  // Takes the document's UNID, sequence number and `modified`, which is the time of deletion.
  void add_stub(const Document& document, Instant modified_in_file);
  // Makes the next note start new buckets.
  void end_bucket();
  // The file is not valid before this.
  void finish();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace notestream::testing
