#include "cdc/notes/rich_text/fields.h"

#include <utility>

#include "cdc/notes/item_codes.h"
#include "cdc/notes/lmbcs.h"
#include "cdc/notes/rich_text/cd_reader.h"
#include "proto/text.h"

namespace notestream::notes {
namespace {

// So that a small note cannot multiply a large file.
constexpr int kMostUsesOfFile = 4;

// As in the headers of a multipart that a program wrote through Notes' API.
bool lacks_blank_line(std::string_view head) {
  return head.find(':') != std::string_view::npos && head.ends_with('\n') && !head.ends_with("\n\n") &&
         !head.ends_with("\n\r\n");
}

NoteTables tables_of(const Document& document) {
  NoteTables tables;
  for (const Item& item : document.items()) {
    if (item.type() != Item::OPAQUE) continue;
    if (same_name(item.name(), "$Fonts")) tables.add_fonts(item.raw());
    if (tables.links.empty() && same_name(item.name(), "$Links")) tables.links = item.raw();
  }
  return tables;
}

}  // namespace

void RichTextFields::begin(Tally& tally) {
  allowance_ = {.tally = &tally};
  if (names_.empty()) return;
  names_.clear();
  fields_ = {};
  files_ = {};
}

RichTextFields::Field& RichTextFields::field(std::string_view name) {
  std::string folded = fold_name(name);
  if (const auto found = fields_.find(folded); found != fields_.end()) return found->second;
  names_.push_back(folded);
  return fields_.emplace(std::move(folded), Field{.renderer = Renderer(allowance_)}).first->second;
}

void RichTextFields::add_records(std::string_view name, std::string_view value) {
  field(name).records.emplace_back(value);
}

void RichTextFields::add_mime_part(std::string_view name, std::string_view value) {
  const MimePart part = MimePart::parse(value);
  field(name).parts.push_back({.head = std::string(part.head),
                               .body = std::string(part.body),
                               .body_is_file_name = part.body_is_file_name});
}

void RichTextFields::add_mime(std::string_view name, std::string_view stream) {
  field(name).parts.push_back({.body = std::string(stream)});
}

void RichTextFields::join(Document& document) {
  auto& items = *document.mutable_items();
  int kept = 0;
  for (int i = 0; i < items.size(); ++i) {
    Item& item = items[i];
    if (item.type() == Item::RICH_TEXT) {
      if (item.texts().empty()) item.add_texts();
      Item*& first = field(item.name()).item;
      if (first != nullptr) {
        first->mutable_texts(0)->append(item.texts(0));
        continue;
      }
      first = &item;
    }
    items.SwapElements(kept++, i);
  }
  while (items.size() > kept) items.RemoveLast();
}

std::string RichTextFields::mime_stream(const std::vector<Part>& parts) {
  std::string stream;
  bool after_file = false;
  for (const Part& part : parts) {
    // The line break before a boundary is stored with the body before it, unless that is a file.
    if (part.head.starts_with("--") && !stream.empty() && (after_file || !stream.ends_with('\n')))
      stream += "\r\n";
    after_file = part.body_is_file_name;
    stream += part.head;
    if (part.body.empty() && lacks_blank_line(part.head)) stream += "\r\n";
    if (!part.body_is_file_name) {
      stream += part.body;
      continue;
    }
    std::string name;
    append_lmbcs(name, part.body);
    name.erase(name.find_last_not_of("\r\n") + 1);
    const auto file = files_.find(fold_name(name));
    if (file == files_.end() || ++file->second.uses > kMostUsesOfFile) {
      allowance_.tally->add("mime_parts_without_content");
    } else {
      append_part_body(stream, part.head, file->second.attachment->content());
    }
  }
  return stream;
}

void RichTextFields::add_native(Item& item, const std::vector<Part>& parts) {
  std::string stream = mime_stream(parts);
  if (stream.empty()) return;
  std::string& text = *item.mutable_texts(0);
  if (append_mime_text(text, stream)) {
    if (text.find("\uFFFD") != std::string::npos) allowance_.tally->add("texts_with_invalid_characters");
    make_mime_valid_text(stream);
    item.set_mime(item.mime().empty() ? std::move(stream) : pack_mixed(item.mime(), stream));
    return;
  }
  item.set_raw_type(item_type::kMimePart);
  item.set_raw(std::move(stream));
  if (item.mime().empty()) {
    item.set_type(Item::ERROR);
    item.clear_texts();
  }
}

void RichTextFields::finish(Document& document) {
  join(document);
  const NoteTables tables = tables_of(document);
  for (const v1::Attachment& attachment : document.attachments()) {
    if (attachment.unavailable() == v1::AVAILABLE)
      files_[fold_name(attachment.name())] = {.attachment = &attachment};
  }
  for (const std::string& name : names_) {
    Field& field = fields_.at(name);
    if (field.item == nullptr) continue;
    CdReader reader(field.renderer, tables);
    for (const std::string& value : field.records) reader.read(value);
    reader.finish();
    field.item->set_mime(field.renderer.finish());
    add_native(*field.item, field.parts);
  }
}

}  // namespace notestream::notes
