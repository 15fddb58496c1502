#include "cdc/notes/attachments.h"

#include <algorithm>
#include <unordered_map>

#include "cdc/notes/bytes.h"
#include "cdc/notes/encryption.h"
#include "cdc/notes/item_codes.h"
#include "cdc/notes/lmbcs.h"
#include "cdc/notes/mime.h"
#include "cdc/notes/sha.h"
#include "cdc/notes/timedate.h"
#include "proto/text.h"

namespace notestream::notes {
namespace {

std::string file_name(std::string_view lmbcs) {
  std::string name;
  append_lmbcs(name, lmbcs.substr(0, lmbcs.find_last_not_of('\0') + 1));
  return name;
}

Compression compression_of(unsigned code) {
  constexpr unsigned kForcedHuffman = 3;
  if (code == 0) return Compression::kNone;
  if (code == 1 || code == kForcedHuffman) return Compression::kHuffman;
  return code == 2 ? Compression::kLz1 : Compression::kUnknown;
}

//  0  u16 0, for a file     10  u16 compression    28  modified
//  2  u32 object ID         16  u32 size           36  the name
//  6  u16 name length       20  created
StoredFile parse_file(std::string_view value, std::uint16_t flags) {
  StoredFile file{.seal = (flags & item_flag::kSeal) != 0};
  try {
    file.size = u32_at(value, 16);
    file.created = timedate_instant(u64_at(value, 20));
    file.modified = timedate_instant(u64_at(value, 28));
    file.name = file_name(slice(value, 36, u16_at(value, 6)));
    file.object_id = u32_at(value, 2);
    file.compression = compression_of(u16_at(value, 10));
  } catch (const Malformed&) {
    file.compression = Compression::kUnknown;  // It is still a file, and will prove damaged.
  }
  return file;
}

// `budget` is what the document may still take. A size is believed only as far as the stored bytes allow.
void fill(std::string& content, const StoredFile& file, std::uint64_t stored_size, const NextWindow& next,
          std::uint64_t& budget) {
  const bool is_plain = file.compression == Compression::kNone;
  const std::uint64_t most = most_expanded(file.compression, stored_size);
  const std::optional<std::uint64_t> size = is_plain ? file.size.value_or(stored_size) : file.size;
  if (size > most || (is_plain && size != stored_size)) {
    throw Malformed("an attachment's stored bytes do not match its size");
  }
  const std::uint64_t limit = size.value_or(most);
  if (limit > budget) throw AttachmentsTooLarge();
  budget -= limit;
  content.reserve(limit);
  if (stored_size > 0) expand(file.compression, next, limit, content);
  if (size && content.size() != size) throw Malformed("an attachment is shorter than it says");
  budget += limit - content.size();
}

// The first of a name keeps it, as rich text refers to it. The second "a.txt" becomes "a (2).txt".
void make_names_unique(Document& document) {
  std::unordered_map<std::string, unsigned> last_numbers;
  std::vector<Attachment*> repeats;
  for (Attachment& attachment : *document.mutable_attachments()) {
    if (attachment.name().empty()) attachment.set_name("attachment");
    if (!last_numbers.emplace(fold_name(attachment.name()), 1).second) repeats.push_back(&attachment);
  }
  for (Attachment* attachment : repeats) {
    const std::string name = attachment->name();
    const std::size_t dot = std::min(name.rfind('.'), name.size());
    unsigned& number = last_numbers[fold_name(name)];
    do {  // NOLINT(cppcoreguidelines-avoid-do-while)
      attachment->set_name(fmt::format("{} ({}){}", name.substr(0, dot), ++number, name.substr(dot)));
    } while (!last_numbers.emplace(fold_name(attachment->name()), 1).second);
  }
}

}  // namespace

void Attachments::clear() {
  files_.clear();
  if (!mime_parts_.empty()) mime_parts_ = {};
}

bool Attachments::take_stored(std::uint16_t type, std::uint16_t flags, std::string_view value) {
  if (type == item_type::kMimePart) {
    try {
      const MimePart part = MimePart::parse(value);
      if (part.body_is_file_name) mime_parts_.insert(fold_name(file_name(part.body)));
    } catch (const Malformed&) {
      return false;  // The builder makes it an ERROR item.
    }
  }
  if (type != item_type::kObject || value.size() < 2 || u16_at(value, 0) != 0) return false;
  add(parse_file(value, flags));
  return true;
}

void Attachments::read(Document& document, Wanted wanted, const Fetch& fetch, Tally& tally) const {
  if (files_.empty()) return;
  const bool sealed = has_seal_data(document);
  std::uint64_t budget = kMostAttachmentMb << 20U;
  for (const StoredFile& file : files_) {
    if (wanted != Wanted::kAll && !mime_parts_.contains(fold_name(file.name))) {
      tally.add("attachments_left_out");
      continue;
    }
    Attachment& attachment = *document.add_attachments();
    attachment.set_name(file.name);
    if (file.created) set_timestamp(*attachment.mutable_created(), *file.created);
    if (file.modified) set_timestamp(*attachment.mutable_modified(), *file.modified);
    std::string& content = *attachment.mutable_content();
    const Expand expand = [&](std::uint64_t stored_size, const NextWindow& next) {
      fill(content, file, stored_size, next, budget);
    };
    try {
      attachment.set_unavailable(sealed && file.seal ? v1::ENCRYPTED : fetch(file, expand));
    } catch (const Malformed&) {
      attachment.set_unavailable(v1::DAMAGED);
    }
    if (attachment.unavailable() == v1::AVAILABLE) {
      attachment.set_size(content.size());
      attachment.set_sha256(Sha(Sha::Kind::kSha256).add(content).hex());
    } else {
      attachment.set_size(file.size.value_or(0));
      std::string().swap(content);
      tally.add("unavailable_attachments");
    }
  }
  make_names_unique(document);
}

void release_attachments(Document& document) {
  google::protobuf::RepeatedPtrField<Attachment>().Swap(document.mutable_attachments());
}

}  // namespace notestream::notes
