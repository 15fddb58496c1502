#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/error.h"
#include "base/tally.h"
#include "cdc/notes/compression.h"
#include "proto/event.h"
#include "proto/time.h"

namespace notestream::notes {

// Of one document's attachments together. An event cannot pass 2 GB.
inline constexpr std::uint64_t kMostAttachmentMb = 1536;

class AttachmentsTooLarge : public Error {
 public:
  AttachmentsTooLarge()
      : Error("its attachments have more than {} MB, which is the limit", kMostAttachmentMb) {}
};

// What a $FILE item says of an attachment.
struct StoredFile {
  std::string name;             // UTF-8.
  std::uint32_t object_id = 0;  // How the source finds the bytes.
  Compression compression = Compression::kNone;
  std::optional<std::uint64_t> size;  // When expanded.
  std::optional<Instant> created;
  std::optional<Instant> modified;
  bool seal = false;  // The item's flag, which counts only beside seal data.
};

// Collects the $FILE items of a note, and then makes its attachments. Reusable.
class Attachments {
 public:
  // Expands `stored_size` bytes into the attachment. Throws Malformed when they are not that file.
  using Expand = std::function<void(std::uint64_t stored_size, const NextWindow& next)>;
  // Calls `expand` once, or says why it cannot. To throw Malformed is to say DAMAGED.
  using Fetch = std::function<v1::Unavailable(const StoredFile& file, const Expand& expand)>;
  enum class Wanted : std::uint8_t { kAll, kMimeParts };

  void clear();
  // Looks at each stored item of the note. True for a file, which is then no item.
  bool take_stored(std::uint16_t type, std::uint16_t flags, std::string_view value);
  void add(StoredFile file) { files_.push_back(std::move(file)); }

  // Call it once `document` has all its items. Throws AttachmentsTooLarge.
  void read(Document& document, Wanted wanted, const Fetch& fetch, Tally& tally) const;

 private:
  std::vector<StoredFile> files_;
  std::unordered_set<std::string> mime_parts_;  // The folded names of the files that are their bodies.
};

// Gives back the attachments' memory, which Document::Clear() would keep.
void release_attachments(Document& document);

}  // namespace notestream::notes
