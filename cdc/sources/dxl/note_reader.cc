#include "cdc/sources/dxl/note_reader.h"

#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "cdc/notes/item_codes.h"
#include "cdc/notes/mime.h"
#include "cdc/sources/dxl/digest.h"
#include "cdc/sources/dxl/values.h"
#include "proto/text.h"

namespace notestream::dxl {
namespace {

namespace flag = notes::item_flag;

constexpr Finding kNoUnid{"documents_without_unid",
                          "a document has no valid UNID, so it is keyed by a hash of its content"};
constexpr Finding kTruncated{"truncated_documents",
                             "a document was truncated in the replica that was exported, and lacks content"};
constexpr Finding kInvalidHeader{"invalid_document_properties",
                                 "a document's own time or parent is not valid, and is left out"};

// Of what a document takes in memory. Attachments have a limit of their own, and so has <mime>, which holds
// some.
constexpr std::size_t kLargestDocumentMb = 64;
constexpr std::size_t kLargestMimeMb = 512;
// About what an item or a list entry takes beyond its text.
constexpr std::size_t kItemSize = 256;
constexpr std::size_t kEntrySize = 32;

constexpr std::string_view kProfilePrefix = "$profile_";

// A raw export has no other mark of a profile.
bool is_named_as_profile(const Document& document) {
  const Item* name = find_item(document, "$Name");
  return name != nullptr && !name->texts().empty() &&
         same_name(std::string_view(name->texts(0)).substr(0, kProfilePrefix.size()), kProfilePrefix);
}

// An attachment counts by its SHA-256, so that its bytes are not copied.
std::string digest_of_content(Document& document) {
  google::protobuf::RepeatedPtrField<Attachment> attachments;
  attachments.Swap(document.mutable_attachments());
  std::string content = document.SerializeAsString();
  for (const Attachment& attachment : attachments)
    content.append(attachment.name()).append(attachment.sha256());
  attachments.Swap(document.mutable_attachments());
  return digest_of(content);
}

void reset_list(Item& list, std::string_view name, Item::Type type) {
  list.Clear();
  list.mutable_name()->assign(name);
  list.set_type(type);
  list.set_summary(true);
  list.set_names(type == Item::TEXT_LIST);
}

}  // namespace

bool is_data_note(const Element& element) {
  const std::string_view name = element.name();
  return name == "document" || name == "profiledocument" ||
         (name == "note" && same_name(element["class"], "document"));
}

void NoteReader::begin(const Element& element) {
  builder_.begin(document_);
  items_.begin_document();
  files_.begin_document();
  too_large_ = false;
  note_ = {.revision_is_reliable = false};
  first_line_ = xml_.line();
  size_ = 0;
  moved_ = {};
  has_name_item_ = false;
  reset_list(updated_by_, "$UpdatedBy", Item::TEXT_LIST);
  reset_list(revisions_, "$Revisions", Item::TIME_LIST);

  element.for_each_attribute([this](std::string_view name, std::string_view value) {
    if (name == "form") moved_.form = value;
    if (name == "conflict") moved_.conflict = is_true(value);
    if (name == "truncated" && is_true(value)) warn(kTruncated);
    if (name == "parent" && !value.empty()) {
      moved_.parent = Unid::parse(trimmed(value));
      if (!moved_.parent) warn(kInvalidHeader);
    }
  });
  if (element.name() == "profiledocument") {
    const std::string_view name = element["name"];
    moved_.profile_name = fmt::format("{}{:03}{}_{}", kProfilePrefix, name.size(), name, element["username"]);
  }
}

void NoteReader::start(const Element& element) {
  if (++depth_ == 1) {
    start_part(element);
  } else if (part_ == Part::kFiles ||
             (part_ == Part::kItem && depth_ == 3 && in_object_ && element.name() == "file")) {
    start_in_files(element);
  } else if (part_ == Part::kItem) {
    if (depth_ == 2) in_object_ = !in_list_ && element.name() == "object";
    charge(depth_ == 2 ? kItemSize + items_.name().size() : kEntrySize);
    items_.start(element);
  } else if (part_ == Part::kInfo && depth_ == 2) {
    start_info_time(element.name());
  } else if (part_ == Part::kMime) {
    charge(kEntrySize);
    append_character_element(text_, element);
  }
}

void NoteReader::start_in_files(const Element& element) {
  if (std::exchange(part_, Part::kFiles) == Part::kItem) {
    // The <object> proves to be a file, which is no item.
    items_.end();
    document_.mutable_items()->RemoveLast();
  }
  charge(element.name() == "file" ? kItemSize + element["name"].size() : 0);
  files_.start(element);
}

void NoteReader::text(std::string_view piece) {
  if (part_ == Part::kFiles) {
    files_.text(piece);
  } else if (part_ == Part::kItem) {
    if (items_.keeps_text()) charge(piece.size());
    items_.text(piece);
  } else if (part_ == Part::kMime) {
    if (text_.size() + piece.size() > kLargestMimeMb << 20U) {
      throw Error("{}: <mime> has more than {} MB, which is the limit", xml_.where(), kLargestMimeMb);
    }
    text_ += piece;
  } else if (info_time_ != nullptr) {
    charge(piece.size());
    text_ += piece;
  }
}

void NoteReader::end() {
  if (--depth_ == 0) {
    if (part_ == Part::kItem) items_.finish();
    if (part_ == Part::kMime) moved_.mime = std::move(text_);
    part_ = Part::kOther;
  } else if (part_ == Part::kItem) {
    items_.end();
  } else if (part_ == Part::kFiles) {
    files_.end();
  } else if (depth_ == 1 && info_time_ != nullptr) {
    end_info_time();
  }
}

void NoteReader::start_part(const Element& element) {
  const std::string_view name = element.name();
  in_list_ = name == "updatedby" || name == "revisions";
  if (name == "item") {
    part_ = Part::kItem;
    items_.begin(element);
    files_.begin_item(element);
    charge(kItemSize + items_.name().size());
    has_name_item_ = has_name_item_ || (items_.name().starts_with('$') && same_name(items_.name(), "$Name"));
  } else if (name == "noteinfo") {
    part_ = Part::kInfo;
    note_.unid = Unid::parse(trimmed(element["unid"])).value_or(Unid());
    note_.sequence = parse_integer<std::uint32_t>(element["sequence"]).value_or(0);
  } else if (in_list_) {
    part_ = Part::kItem;
    items_.begin_list(name == "updatedby" ? updated_by_ : revisions_);
  } else if (name == "mime") {
    part_ = Part::kMime;
    text_.clear();
  }
}

void NoteReader::start_info_time(std::string_view name) {
  text_.clear();
  if (name == "created") info_time_ = &moved_.created;
  if (name == "modified") info_time_ = &note_.modified_in_file;
  if (name == "revised") info_time_ = &note_.sequence_time;
}

void NoteReader::end_info_time() {
  const std::optional<DateTime> parsed = parse_datetime(text_);
  if (parsed && parsed->time.date && fits_timestamp(parsed->time.instant())) {
    *info_time_ = parsed->time.instant();
    if (parsed->lacks_zone) warn(kNoZone);
  } else if (!parsed || parsed->time != Time()) {
    warn(kInvalidHeader);
  }
  info_time_ = nullptr;
}

void NoteReader::finish() {
  using Kind = notes::DocumentBuilder::NoteKind;
  if (moved_.mime) add_mime(*moved_.mime);
  add_moved_items();
  read_attachments();
  const bool is_profile = moved_.profile_name || (has_name_item_ && is_named_as_profile(document_));
  builder_.finish(is_profile ? Kind::kProfile : Kind::kDocument);
  tally_.add(builder_.take_tally());
  // The attribute outranks an item that contradicts it.
  if (moved_.form && !is_profile) document_.mutable_place()->set_form(*moved_.form);
  set_identity();
}

Item* NoteReader::add_if_absent(std::string_view name, Item::Type type, std::uint16_t flags) {
  return find_item(document_, name) == nullptr ? &builder_.add(name, type, flags) : nullptr;
}

void NoteReader::add_moved_items() {
  const auto add_text = [this](std::string_view name, Item::Type type, std::string_view text) {
    if (Item* item = add_if_absent(name, type, flag::kSummary)) item->add_texts()->assign(text);
  };
  if (moved_.form) add_text("Form", Item::TEXT, *moved_.form);
  if (moved_.parent) add_text("$REF", Item::REFERENCE, moved_.parent->text());
  if (moved_.conflict) add_text("$Conflict", Item::TEXT, "");
  if (moved_.profile_name) add_text("$Name", Item::TEXT, *moved_.profile_name);
  for (const Item* list : {&updated_by_, &revisions_}) {
    if (value_count(*list) == 0 && list->type() != Item::ERROR) continue;
    if (Item* item = add_if_absent(list->name(), list->type(), 0)) *item = *list;
  }
}

// The exporter writes a message's headers into the stream, in place of the items that held them.
void NoteReader::add_mime(std::string_view stream) {
  stream = trimmed(stream);
  std::unordered_set<std::string> stored;
  for (const Item& item : document_.items()) stored.insert(fold_name(item.name()));
  for (const notes::MailHeader& header : notes::mail_headers(stream)) {
    if (stored.contains(fold_name(header.item_name))) continue;
    charge(kItemSize);
    Item& item = builder_.add(header.item_name, header.time ? Item::TIME : Item::TEXT, flag::kSummary);
    if (header.time) {
      Time::of(*header.time).append_to(*item.add_times());
    } else {
      item.add_texts(header.text);
    }
  }
  builder_.add("Body", Item::RICH_TEXT, 0);
  builder_.rich_text().add_mime("Body", stream);
}

void NoteReader::read_attachments() {
  using Wanted = notes::Attachments::Wanted;
  // Without a UNID they are part of the key, which must not depend on an option.
  const Wanted wanted = wants_attachments_ || note_.unid == Unid() ? Wanted::kAll : Wanted::kMimeParts;
  try {
    builder_.read_attachments(
        wanted, [this](const auto& file, const auto& expand) { return files_.fetch(file, expand); });
  } catch (const notes::AttachmentsTooLarge&) {
    too_large_ = true;
    notes::release_attachments(document_);
  }
}

void NoteReader::set_identity() {
  if (!note_.sequence_time) note_.sequence_time = note_.modified_in_file;
  // The creation time tells look-alikes apart, so it is part of the hash. The other times are not.
  if (moved_.created) set_timestamp(*document_.mutable_created(), *moved_.created);
  if (note_.unid == Unid()) {
    note_.unid = Unid::from_bytes(digest_of_content(document_));
    warn(kNoUnid);
  }
  note_.unid.assign_text(*document_.mutable_unid());
  document_.set_sequence(note_.sequence);
  if (note_.sequence_time) set_timestamp(*document_.mutable_modified(), *note_.sequence_time);
}

void NoteReader::charge(std::size_t bytes) {
  size_ += bytes;
  if (size_ > kLargestDocumentMb << 20U) {
    throw Error("{}: the document that starts on line {} has more than {} MB of values, which is the limit",
                xml_.where(), first_line_, kLargestDocumentMb);
  }
}

void NoteReader::warn(const Finding& finding) {
  report(tally_, finding, [this] { return xml_.where(first_line_); });
}

}  // namespace notestream::dxl
