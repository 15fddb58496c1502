#include "cdc/notes/document_builder.h"

#include <charconv>
#include <string>
#include <utility>

#include "cdc/notes/bytes.h"
#include "cdc/notes/cd_records.h"
#include "cdc/notes/encryption.h"
#include "cdc/notes/item_codes.h"
#include "cdc/notes/lmbcs.h"
#include "cdc/notes/timedate.h"
#include "proto/text.h"
#include "proto/unid.h"

namespace notestream::notes {
namespace {

constexpr std::string_view kInexactTexts = "texts_with_invalid_characters";

void keep_bytes(Item& item, Item::Type kind, std::uint16_t type, std::string_view value) {
  item.clear_texts();
  item.clear_numbers();
  item.clear_times();
  item.clear_utc_offsets();
  item.clear_number_ranges();
  item.clear_time_ranges();
  item.set_type(kind);
  item.set_raw_type(type);
  item.mutable_raw()->assign(value);
}

ByteReader exactly(std::size_t size, std::string_view value) {
  if (value.size() != size) throw Malformed("a value has the wrong size");
  return ByteReader(value);
}

[[gnu::always_inline]] inline Time read_time(ByteReader& reader) {
  const std::optional<Time> time = decode_timedate(reader.u64());
  if (!time) throw Malformed("a time of day is out of range");
  return *time;
}

// A count of values, a count of ranges, the values, the ranges: 8 bytes for each number or time.
template <typename ReadValue, typename ReadRange>
void read_list(std::string_view value, ReadValue read_value, ReadRange read_range) {
  if (value.empty()) return;
  const std::size_t values = u16_at(value, 0);
  const std::size_t ranges = u16_at(value, 2);
  ByteReader reader = exactly((8 * values) + (16 * ranges), value.substr(4));
  for (std::size_t i = 0; i < values; ++i) read_value(reader);
  for (std::size_t i = 0; i < ranges; ++i) read_range(reader);
}

void decode_number_list(Item& item, std::string_view value) {
  item.set_type(Item::NUMBER_LIST);
  read_list(
      value, [&](ByteReader& reader) { item.add_numbers(reader.f64()); },
      [&](ByteReader& reader) {
        v1::NumberRange& range = *item.add_number_ranges();
        range.set_start(reader.f64());
        range.set_end(reader.f64());
      });
}

void decode_time_list(Item& item, std::string_view value) {
  item.set_type(Item::TIME_LIST);
  read_list(
      value, [&](ByteReader& reader) { add_time(item, read_time(reader)); },
      [&](ByteReader& reader) {
        v1::TimeRange& range = *item.add_time_ranges();
        read_time(reader).append_to(*range.mutable_start());
        read_time(reader).append_to(*range.mutable_end());
      });
}

void decode_time(Item& item, std::string_view value) {
  item.set_type(Item::TIME);
  ByteReader reader = exactly(8, value);
  add_time(item, read_time(reader));
}

void decode_references(Item& item, std::string_view value) {
  item.set_type(Item::REFERENCE);
  if (value.empty()) return;
  const std::size_t count = u16_at(value, 0);
  ByteReader reader = exactly(count * Unid::kSize, value.substr(2));
  while (!reader.empty()) Unid::from_stored(reader.take(Unid::kSize)).assign_text(*item.add_texts());
}

// "$profile_", the name's length in three digits, the name, "_" and the key.
void set_profile(Document& document, std::string_view text) {
  constexpr std::string_view kPrefix = "$profile_";
  constexpr std::size_t kNameStart = kPrefix.size() + 3;
  if (text.size() > kNameStart && same_name(text.substr(0, kPrefix.size()), kPrefix)) {
    std::size_t size = 0;
    std::from_chars(&text[kPrefix.size()], &text[kNameStart], size);
    text.remove_prefix(kNameStart);
    // The length counts LMBCS bytes, so it can miss for a name beyond ASCII.
    if (size >= text.size() || text[size] != '_') size = text.find('_');
    if (size != std::string_view::npos) document.mutable_profile_key()->assign(text.substr(size + 1));
    text = text.substr(0, size);
  }
  document.mutable_place()->mutable_form()->assign(text);
}

}  // namespace

void DocumentBuilder::begin(Document& document) {
  document.Clear();
  attachments_.clear();
  document_ = &document;
  rich_items_ = 0;
  rich_text_.begin(tally_);
}

Item& DocumentBuilder::add(std::string_view name, Item::Type type, std::uint16_t flags) {
  Item& item = *document_->add_items();
  item.mutable_name()->append(name);  // It is empty, and assigning is slower.
  item.set_type(type);
  item.set_summary((flags & item_flag::kSummary) != 0);
  item.set_names((flags & item_flag::kNames) != 0);
  item.set_readers((flags & item_flag::kReaders) != 0);
  item.set_authors((flags & item_flag::kAuthors) != 0);
  item.set_protected_((flags & item_flag::kProtected) != 0);
  item.set_sign((flags & item_flag::kSign) != 0);
  item.set_seal((flags & item_flag::kSeal) != 0);
  if (type == Item::RICH_TEXT) ++rich_items_;
  return item;
}

[[gnu::flatten]] void DocumentBuilder::add_stored(std::string_view name, std::uint16_t type,
                                                  std::uint16_t flags, std::string_view value) {
  // Most items are of these two types, and deserve a short way.
  if (type == item_type::kText) {
    add_text(add(name, Item::TEXT, flags), value);
  } else if (type == item_type::kNumber && value.size() == sizeof(double)) {
    add(name, Item::NUMBER, flags).add_numbers(load<double>(value, 0));
  } else {
    add_other(name, type, flags, value);
  }
}

[[gnu::noinline]] void DocumentBuilder::add_other(std::string_view name, std::uint16_t type,
                                                  std::uint16_t flags, std::string_view value) {
  if (attachments_.take_stored(type, flags, value)) return;
  Item& item = add(name, Item::TEXT, flags);
  try {
    decode(item, type, value);
  } catch (const Malformed&) {
    keep_bytes(item, Item::ERROR, type, value);
  }
  if (item.type() == Item::RICH_TEXT) ++rich_items_;
}

void DocumentBuilder::decode(Item& item, std::uint16_t type, std::string_view value) {
  constexpr std::size_t kLicenceSize = 8;
  if (value.empty() && (type == item_type::kNumber || type == item_type::kTime)) {
    item.add_texts();
    return;
  }
  switch (type) {
    case item_type::kTextList:
      decode_text_list(item, value);
      break;
    case item_type::kNumber:
      throw Malformed("a number has the wrong size");
    case item_type::kNumberList:
      decode_number_list(item, value);
      break;
    case item_type::kTime:
      decode_time(item, value);
      break;
    case item_type::kTimeList:
      decode_time_list(item, value);
      break;
    case item_type::kReferenceList:
      decode_references(item, value);
      break;
    case item_type::kMailHeader:
      decode_mail_header(item, value);
      break;
    case item_type::kUserId:
      add_text(item, slice(value, 0, value.size() - kLicenceSize));
      break;
    case item_type::kComposite:
      if (same_name(item.name(), "$Fonts")) {
        keep_bytes(item, Item::OPAQUE, type, value);
        break;
      }
      item.set_type(Item::RICH_TEXT);
      if (!append_cd_text(*item.add_texts(), value)) tally_.add(kInexactTexts);
      rich_text_.add_records(item.name(), value);
      break;
    case item_type::kMimePart:
      rich_text_.add_mime_part(item.name(), value);
      item.set_type(Item::RICH_TEXT);
      break;
    case item_type::kError:
      keep_bytes(item, Item::ERROR, type, value);
      break;
    case item_type::kObject:
      // Bytes 2 to 5 are the object's ID in this file, which differs between replicas.
      keep_bytes(item, Item::OPAQUE, type, value);
      if (value.size() >= 6) item.mutable_raw()->replace(2, 4, 4, '\0');
      break;
    default:
      keep_bytes(item, Item::OPAQUE, type, value);
  }
}

void DocumentBuilder::add_text(Item& item, std::string_view lmbcs) {
  if (!append_lmbcs(*item.add_texts(), lmbcs)) tally_.add(kInexactTexts);
}

// A count, a length for each entry, the entries.
void DocumentBuilder::decode_text_list(Item& item, std::string_view value) {
  item.set_type(Item::TEXT_LIST);
  if (value.empty()) return;
  ByteReader texts(value);
  ByteReader lengths(texts.take(std::size_t{2} * texts.u16()));
  while (!lengths.empty()) add_text(item, texts.take(lengths.u16()));
}

// 0 header size, 2 flags (u32), 6 size of the Notes value. That value follows the header, before the
// original.
void DocumentBuilder::decode_mail_header(Item& item, std::string_view value) {
  constexpr std::uint32_t kFormatMask = 7;
  constexpr std::uint32_t kDateFormat = 1;
  constexpr std::uint32_t kIsList = 0x10;
  const std::uint32_t flags = u32_at(value, 2);
  const std::string_view native = slice(value, u16_at(value, 0), u16_at(value, 6));
  if ((flags & kFormatMask) == kDateFormat && !native.empty()) {
    decode_time(item, native);
  } else if ((flags & kIsList) != 0) {
    decode_text_list(item, native);
  } else {
    add_text(item, native);
  }
}

void DocumentBuilder::finish(NoteKind kind) {
  if (rich_items_ > 0) rich_text_.finish(*document_);
  mark_encrypted_items(*document_, tally_);
  Place& place = *document_->mutable_place();
  const Item* form = nullptr;
  for (const Item& item : document_->items()) {
    const std::string& name = item.name();
    if (name.size() == 4 && form == nullptr && same_name(name, "Form")) form = &item;
    if (!name.starts_with('$')) continue;
    if (same_name(name, "$Conflict")) place.set_kind(Place::CONFLICT);
    if (item.type() == Item::REFERENCE && !item.texts().empty() && document_->parent_unid().empty() &&
        same_name(name, "$REF")) {
      document_->set_parent_unid(item.texts(0));
    }
  }
  place.clear_form();
  if (form != nullptr && value_count(*form) > 0) append_value(*place.mutable_form(), *form, 0);
  if (kind == NoteKind::kProfile) {
    place.set_kind(Place::PROFILE);
    const Item* name = find_item(*document_, "$Name");
    if (name != nullptr && !name->texts().empty()) set_profile(*document_, name->texts(0));
  }
}

Tally DocumentBuilder::take_tally() { return std::exchange(tally_, {}); }

}  // namespace notestream::notes
