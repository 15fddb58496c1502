#include "tests/support/dxl_writer.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <string_view>
#include <utility>

#include "proto/text.h"
#include "proto/time.h"
#include "proto/unid.h"
#include "tests/support/attachment_encoding.h"

namespace notestream::testing {
namespace {

// `line_break` is markup in text, and a character reference in an attribute.
void append_escaped(std::string& out, std::string_view text, std::string_view line_break = "<break/>") {
  for (const char c : text) {
    switch (c) {
      case '&':
        out += "&amp;";
        break;
      case '<':
        out += "&lt;";
        break;
      case '>':
        out += "&gt;";
        break;
      case '\'':
        out += "&apos;";
        break;
      case '\t':
        out += "&#9;";
        break;
      case '\r':
        out += "&#13;";
        break;
      case '\n':
        out += line_break;
        break;
      default:
        if (static_cast<unsigned char>(c) >= ' ') {
          out += c;
        } else {
          fmt::format_to(std::back_inserter(out), "<nonxmlchar value='{:04X}'/>", static_cast<int>(c));
        }
    }
  }
}

void append_attribute(std::string& out, std::string_view name, std::string_view value) {
  out.append(" ").append(name).append("='");
  append_escaped(out, value, "&#10;");
  out += '\'';
}

template <typename Texts>
void append_texts(std::string& out, std::string_view element, const Texts& texts) {
  for (const std::string& text : texts) {
    out.append("<").append(element).append(">");
    append_escaped(out, text);
    out.append("</").append(element).append(">");
  }
}

// 2023-08-21T12:41:23.85Z becomes 20230821T124123,85+00.
void append_datetime(std::string& out, std::string_view time) {
  out += "<datetime>";
  if (time.find(':') == 2) out += 'T';
  for (const char c : time) {
    if (c == 'Z') {
      out += "+00";
    } else if (c != '-' && c != ':' && c != '+') {
      out += c == '.' ? ',' : c;
    }
  }
  out += "</datetime>";
}

void append_times(std::string& out, const Item& item) {
  for (const std::string& time : item.times()) append_datetime(out, time);
  for (const auto& range : item.time_ranges()) {
    out += "<datetimepair>";
    append_datetime(out, range.start());
    append_datetime(out, range.end());
    out += "</datetimepair>";
  }
}

void append_numbers(std::string& out, const Item& item) {
  const auto append = [&out](double number) {
    out += "<number>";
    append_number(out, number);
    out += "</number>";
  };
  std::ranges::for_each(item.numbers(), append);
  for (const auto& range : item.number_ranges()) {
    out += "<numberpair>";
    append(range.start());
    append(range.end());
    out += "</numberpair>";
  }
}

void append_base64(std::string& out, std::string_view bytes) {
  constexpr std::size_t kLine = 57;
  std::array<char, 80> line{};
  for (std::size_t at = 0; at < bytes.size(); at += kLine) {
    const int size = EVP_EncodeBlock(reinterpret_cast<unsigned char*>(line.data()),
                                     reinterpret_cast<const unsigned char*>(&bytes[at]),
                                     static_cast<int>(std::min(kLine, bytes.size() - at)));
    out.append(line.data(), size).append("\n");
  }
}

void append_time(std::string& out, std::string_view element, const google::protobuf::Timestamp& time) {
  out.append("<").append(element).append(">");
  append_datetime(out, Time::of(instant_of(time)).text());
  out.append("</").append(element).append(">\n");
}

void append_file(std::string& out, const Attachment& attachment, notes::Compression compression) {
  constexpr std::array kCompressions{"none", "huffman", "lz1"};
  const v1::Unavailable unavailable = attachment.unavailable();
  out += "<item name='$FILE' summary='true' seal='true'";
  out += unavailable == v1::ENCRYPTED ? " sealed='true'><object><file" : "><object><file";
  append_attribute(out, "name", attachment.name());
  append_attribute(out, "compression", kCompressions.at(static_cast<std::size_t>(compression)));
  append_attribute(
      out, "size",
      std::to_string(attachment.content().empty() ? attachment.size() : attachment.content().size()));
  out += ">\n";
  if (attachment.has_created()) append_time(out, "created", attachment.created());
  if (attachment.has_modified()) append_time(out, "modified", attachment.modified());
  if (unavailable != v1::EXTERNAL) {
    out += unavailable == v1::DAMAGED ? "<filedata>?" : "<filedata>\n";
    append_base64(out, compressed(compression, attachment.content()));
    out += "</filedata>";
  }
  out += "</file></object></item>\n";
}

void append_raw(std::string& out, std::uint32_t type, std::string_view raw) {
  out += fmt::format("<rawitemdata type='{:x}'>\n", type);
  append_base64(out, raw);
  out += "</rawitemdata>";
}

void append_references(std::string& out, const Item& item) {
  std::string stored{static_cast<char>(item.texts_size()), static_cast<char>(item.texts_size() / 256)};
  // Turning each half round is its own inverse.
  for (const std::string& text : item.texts()) {
    stored += Unid::from_stored(Unid::parse(text).value_or(Unid()).bytes()).bytes();
  }
  append_raw(out, 4, stored);
}

void append_values(std::string& out, const Item& item) {
  switch (item.type()) {
    case Item::TEXT:
      append_texts(out, "text", item.texts());
      break;
    case Item::NUMBER:
      append_numbers(out, item);
      break;
    case Item::TIME:
      append_times(out, item);
      break;
    case Item::REFERENCE:
      append_references(out, item);
      break;
    case Item::TEXT_LIST:
      append_texts(out.append("<textlist>"), "text", item.texts());
      out += "</textlist>";
      break;
    case Item::NUMBER_LIST:
      append_numbers(out.append("<numberlist>"), item);
      out += "</numberlist>";
      break;
    case Item::TIME_LIST:
      append_times(out.append("<datetimelist>"), item);
      out += "</datetimelist>";
      break;
    case Item::RICH_TEXT:
      append_texts(out.append("<richtext><pardef id='1'/>"), "par", item.texts());
      out += "</richtext>";
      break;
    default:
      append_raw(out, item.raw_type(), item.raw());
  }
}

void append_item(std::string& out, const Item& item) {
  out += "<item";
  append_attribute(out, "name", item.name());
  const bool summary_by_default = item.type() <= Item::TIME_LIST;
  if (item.summary() != summary_by_default)
    append_attribute(out, "summary", item.summary() ? "true" : "false");
  for (const auto& [name, set] : {std::pair("names", item.names()),
                                  {"readers", item.readers()},
                                  {"authors", item.authors()},
                                  {"protected", item.protected_()},
                                  {"sign", item.sign()},
                                  {"seal", item.seal() || item.type() == Item::UNAVAILABLE},
                                  {"sealed", item.type() == Item::UNAVAILABLE}}) {
    if (set) append_attribute(out, name, "true");
  }
  out += '>';
  append_values(out, item);
  out += "</item>\n";
}

void append_note_info(std::string& out, const Document& document) {
  out += "<noteinfo";
  if (!document.unid().empty()) append_attribute(out, "unid", document.unid());
  append_attribute(out, "sequence", std::to_string(document.sequence()));
  out += ">\n";
  if (document.has_created()) append_time(out, "created", document.created());
  if (document.has_modified()) {
    append_time(out, "modified", document.modified());
    append_time(out, "revised", document.modified());
  }
  out += "</noteinfo>\n";
}

const Item* find_of_type(const Document& document, std::string_view name, Item::Type type) {
  const Item* item = find_item(document, name);
  return item != nullptr && item->type() == type && value_count(*item) > 0 ? item : nullptr;
}

}  // namespace

DxlWriter::DxlWriter(const std::filesystem::path& path, const DxlHeader& header)
    : compression_(header.compression) {
  file_.exceptions(std::ios::failbit | std::ios::badbit);
  file_.open(path, std::ios::binary);
  file_
      << "<?xml version='1.0' encoding='utf-8'?>\n<database xmlns='http://www.lotus.com/dxl' version='12.0'";
  if (!header.replica_id.empty()) file_ << " replicaid='" << header.replica_id << "'";
  file_ << ">\n";
  if (header.number_of_documents) {
    file_ << "<databaseinfo numberofdocuments='" << *header.number_of_documents << "'/>\n";
  }
}

void DxlWriter::add(const Document& document) {
  const Place& place = document.place();
  const bool is_profile = place.kind() == Place::PROFILE;
  const Item* form = is_profile ? nullptr : find_of_type(document, "Form", Item::TEXT);
  const Item* updated_by = find_of_type(document, "$UpdatedBy", Item::TEXT_LIST);
  const Item* revisions = find_of_type(document, "$Revisions", Item::TIME_LIST);

  text_ = is_profile ? "<profiledocument" : "<document";
  if (is_profile) {
    append_attribute(text_, "name", place.form());
    if (!document.profile_key().empty()) append_attribute(text_, "username", document.profile_key());
  } else if (form != nullptr) {
    append_attribute(text_, "form", form->texts(0));
  } else if (!place.form().empty()) {
    append_attribute(text_, "form", place.form());
  }
  if (!document.parent_unid().empty()) {
    append_attribute(text_, "parent", document.parent_unid());
    append_attribute(text_, "response", "true");
  }
  if (place.kind() == Place::CONFLICT) append_attribute(text_, "conflict", "true");
  text_ += ">\n";
  append_note_info(text_, document);
  if (updated_by != nullptr) {
    append_texts(text_.append("<updatedby>"), "name", updated_by->texts());
    text_ += "</updatedby>\n";
  }
  if (revisions != nullptr) {
    append_times(text_.append("<revisions>"), *revisions);
    text_ += "</revisions>\n";
  }
  for (const Item& item : document.items()) {
    if (&item != form && &item != updated_by && &item != revisions) append_item(text_, item);
  }
  for (const Attachment& attachment : document.attachments()) append_file(text_, attachment, compression_);
  text_ += is_profile ? "</profiledocument>\n" : "</document>\n";
  file_ << text_;
}

void DxlWriter::finish() {
  file_ << "</database>\n";
  file_.close();
}

void write_dxl(const std::filesystem::path& path, std::span<const Document> documents) {
  const auto count = std::ranges::count_if(
      documents, [](const Document& document) { return document.place().kind() != Place::PROFILE; });
  DxlWriter writer(path, {.number_of_documents = count});
  for (const Document& document : documents) writer.add(document);
  writer.finish();
}

}  // namespace notestream::testing
