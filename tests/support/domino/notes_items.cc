#include "tests/support/domino/notes_items.h"

#include "cdc/notes/bytes.h"
#include "cdc/notes/item_codes.h"
#include "tests/support/attachment_encoding.h"
#include "tests/support/notes_encoding.h"

namespace notestream::testing::libnotes {
namespace {

namespace type = notes::item_type;
namespace flag = notes::item_flag;

constexpr std::uint32_t kOpenSummary = 0x1;
constexpr std::uint32_t kOpenRawHeaders = 0x0100'0000;
constexpr std::uint32_t kOpenRawMime = 0x0200'0000;

void add(std::vector<WireItem>& items, const Item& item) {
  StoredValue value = to_stored(item);
  for (std::string& piece : value.pieces) {
    items.push_back(
        {.name = to_lmbcs(item.name()), .flags = value.flags, .type = value.type, .value = std::move(piece)});
  }
}

std::vector<WireItem> encode(const Document& document) {
  std::vector<WireItem> items;
  for (const Item& item : document.items()) add(items, item);
  for (const Item& item : implied_items(document)) add(items, item);
  std::uint32_t object_id = 0x100;
  for (const Attachment& attachment : document.attachments()) {
    // The item names a compression, but what is extracted is plain.
    add(items, to_file_item(attachment, notes::Compression::kLz1, object_id += 4));
  }
  return items;
}

bool is_file(const WireItem& item) {
  return item.type == type::kObject && item.value.starts_with(std::string_view("\0\0", 2));
}

// The reference does not say how the last two fail.
void set_content(WireItem& item, const Attachment& attachment) {
  item.content = attachment.content();
  item.extraction = 0;
  if (attachment.unavailable() == v1::ENCRYPTED) item.extraction = status::kEncrypted;
  if (attachment.unavailable() == v1::EXTERNAL) item.extraction = status::kNoFile;
  if (attachment.unavailable() == v1::DAMAGED) item.content.resize(item.content.size() / 2);
}

// The value starts with its header's size, u32 flags and the size of the Notes value that follows the header.
void convert_mail_header(WireItem& item) {
  const std::uint32_t flags = notes::u32_at(item.value, 2);
  item.value = item.value.substr(notes::u16_at(item.value, 0), notes::u16_at(item.value, 6));
  const bool is_date = (flags & 7U) == 1 && !item.value.empty();
  const bool is_list = (flags & 0x10U) != 0;
  item.type = is_list ? type::kTextList : type::kText;
  if (is_date) item.type = type::kTime;
}

// Only the plain text survives.
void convert_mime(std::vector<WireItem>& items, const Document& document) {
  for (const Item& item : document.items()) {
    if (item.type() != Item::RICH_TEXT) continue;
    const std::string name = to_lmbcs(item.name());
    const auto is_part = [&](const WireItem& part) {
      return part.type == type::kMimePart && part.name == name;
    };
    if (std::erase_if(items, is_part) > 0) add(items, item);
  }
}

}  // namespace

std::vector<WireItem> items_of(const NotesModel::Stored& stored, std::uint32_t open_flags) {
  std::vector<WireItem> items;
  items.reserve(stored.raw.size());
  for (const auto& raw : stored.raw) {
    items.push_back({.name = to_lmbcs(raw.name), .flags = raw.flags, .type = raw.type, .value = raw.value});
  }
  if (items.empty()) items = encode(stored.document);
  int files = 0;
  for (WireItem& item : items) {
    if (is_file(item) && files < stored.document.attachments_size()) {
      set_content(item, stored.document.attachments(files++));
    }
    if (item.type == type::kMailHeader && (open_flags & kOpenRawHeaders) == 0) convert_mail_header(item);
  }
  if ((open_flags & kOpenRawMime) == 0) convert_mime(items, stored.document);
  if ((open_flags & kOpenSummary) != 0) {
    std::erase_if(items, [](const WireItem& item) { return (item.flags & flag::kSummary) == 0; });
  }
  return items;
}

std::vector<WireItem> sealed(std::vector<WireItem> items) {
  for (WireItem& item : items) {
    if (is_file(item)) {
      item.flags |= flag::kSeal;
      item.content.clear();
      item.extraction = status::kEncrypted;
    } else if ((item.flags & flag::kSeal) != 0) {
      item.value.clear();
    }
  }
  items.push_back({.name = "$Seal", .type = type::kSeal, .value = "key"});
  items.push_back({.name = "$SealData", .type = type::kSealData, .value = "ciphertext"});
  return items;
}

bool has_large_summary(const Document& document) {
  constexpr std::size_t kLargestOrdinary = 65'535;
  std::size_t size = 0;
  for (const Item& item : document.items()) {
    if (!item.summary()) continue;
    size += 8 * static_cast<std::size_t>(item.numbers_size() + item.times_size());
    for (const std::string& text : item.texts()) size += text.size();
  }
  return size > kLargestOrdinary;
}

}  // namespace notestream::testing::libnotes
