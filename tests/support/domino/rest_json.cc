#include "tests/support/domino/rest_json.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <cmath>

#include "proto/text.h"
#include "tests/support/notes_encoding.h"

namespace notestream::testing {
namespace {

using Kind = RestField::Kind;
using std::chrono::minutes;

void append_text(std::string& out, std::string_view text) {
  out += '"';
  for (const char letter : text) {
    if (static_cast<unsigned char>(letter) < ' ') {
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", static_cast<int>(letter));
      continue;
    }
    if (letter == '"' || letter == '\\') out += '\\';
    out += letter;
  }
  out += '"';
}

void append_key(std::string& out, std::string_view name) {
  out += ',';
  append_text(out, name);
  out += ':';
}

std::string without_zeros(std::string clock) {
  if (clock.ends_with(".00")) return clock.erase(clock.size() - 3);
  if (clock.ends_with('0')) clock.pop_back();
  return clock;
}

std::string time_text(const std::string& text, minutes offset = {}) {
  const Time time = Time::parse(text).value_or(Time());
  if (time.is_instant()) return rfc3339(time.instant(), offset);
  return time.clock ? without_zeros(text) : text;
}

std::string html_of(std::string_view text) {
  std::string html = "<html><body>";
  for (const char letter : text) {
    switch (letter) {
      case '<':
        html += "&lt;";
        break;
      case '&':
        html += "&amp;";
        break;
      case '\n':
        html += "<br>";
        break;
      default:
        html += letter;
    }
  }
  return html + "</body></html>";
}

std::string plain_text(const Item& item) {
  std::string text;
  for (int index = 0; index < value_count(item); ++index)
    append_value(text.append(index > 0 ? "\n" : ""), item, index);
  return text;
}

std::string base64(std::string_view bytes) {
  std::string out(((bytes.size() + 2) / 3 * 4) + 1, '\0');
  out.resize(static_cast<std::size_t>(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(out.data()),
                                                      reinterpret_cast<const unsigned char*>(bytes.data()),
                                                      static_cast<int>(bytes.size()))));
  return out;
}

void append_rich_text(std::string& out, const Item& item, const Rendering& how) {
  const std::string text = plain_text(item);
  if (how.rich_text_as == "plain" || how.rich_text_as == "markdown") {
    out += fmt::format(R"({{"type":"text/{}","encoding":"PLAIN","content":{}}})", how.rich_text_as,
                       json_text(text));
  } else if (how.rich_text_as == "html") {
    out += fmt::format(R"({{"type":"text/html","encoding":"BASE64","content":"{}"}})", base64(html_of(text)));
  } else if (item.mime().empty() && text.empty()) {
    out += R"({"type":"multipart/mixed","encoding":"BASE64","content":""})";
  } else {
    // The header differs with each read.
    std::string mime =
        fmt::format("X-MIMETrack: Serialize by Keep on Hub/Example at\r\n {}\r\n", rfc3339(how.time));
    mime += item.mime().empty() ? "Content-Type: text/plain; charset=UTF-8\r\n\r\n" + text : item.mime();
    out += fmt::format(R"({{"type":"multipart/mixed","encoding":"BASE64","content":"{}"}})", base64(mime));
  }
}

void append_values(std::string& out, const Item& item, bool list, bool as_text) {
  const int count = list ? value_count(item) : 1;
  if (list) out += '[';
  for (int index = 0; index < count; ++index) {
    if (index > 0) out += ',';
    const std::size_t start = out.size();
    append_json_value(out, item, index);
    if (as_text && out[start] != '"') out.insert(start, 1, '"') += '"';
  }
  if (list) out += ']';
}

// False, with nothing appended, where the document has no value of the field's type.
bool append_field(std::string& out, const Document& document, const RestField& field, const Rendering& how) {
  if (field.kind == Kind::kFiles) {
    Item files;
    for (const Attachment& file : document.attachments()) files.add_texts(file.name());
    if (files.texts().empty()) return false;
    append_key(out, field.name);
    append_values(out, files, field.list, true);
    return true;
  }
  const Item* item = find_item(document, field.name);
  if (item == nullptr || !has_json_form(*item)) return false;
  const bool as_text = field.kind == Kind::kText || field.kind == Kind::kUnknown;
  if (field.kind == Kind::kRichText) {
    append_key(out, field.name);
    append_rich_text(out, *item, how);
    return true;
  }
  if (value_count(*item) == 0 || (!as_text && item->texts_size() > 0)) return false;
  if (item->type() == Item::TIME && item->times(0).empty()) return false;
  append_key(out, field.name);
  append_values(out, *item, field.list, as_text);
  return true;
}

bool is_written_apart(std::string_view name) {
  return same_name(name, "Form") || same_name(name, "$Conflict");
}

void append_raw_items(std::string& out, const Document& document) {
  for (const Item& item : document.items()) {
    if (!has_json_form(item) || is_written_apart(item.name()) || find_item(document, item.name()) != &item)
      continue;
    append_key(out, item.name());
    if (item.type() == Item::RICH_TEXT) {
      append_text(out, html_of(plain_text(item)));
    } else {
      append_values(
          out, item,
          item.type() == Item::TEXT_LIST || item.type() == Item::NUMBER_LIST || value_count(item) != 1,
          false);
    }
  }
  if (document.place().kind() == Place::PROFILE && find_item(document, "$Name") == nullptr) {
    const std::string& name = document.place().form();
    append_key(out, "$Name");
    append_text(out, fmt::format("$profile_{:03}{}_{}", name.size(), name, document.profile_key()));
  }
}

void append_meta(std::string& out, const NotesModel::Stored& stored, const Rendering& how) {
  const cdc::Note& note = stored.note;
  // Half of the documents were written in another zone than the server's.
  const minutes offset((note.unid.bytes().back() & 1) * 60);
  const std::string unid = note.unid.text();
  const std::string created =
      stored.document.has_created() ? rfc3339(instant_of(stored.document.created()), offset) : "";
  const Instant edited = note.sequence_time.value_or(Instant());
  const std::string in_file = rfc3339(note.modified_in_file.value_or(Instant()));
  const auto to = std::back_inserter(out);
  if (how.flat_meta) {
    fmt::format_to(to,
                   R"("@unid":"{}","@noteid":{},"@created":"{}","@lastmodified":"{}","@lastaccessed":"{}",)"
                   R"("@size":512,"@unread":true,"@etag":{})",
                   unid, how.note_id, created,
                   rfc3339(std::chrono::floor<std::chrono::seconds>(edited), offset), in_file,
                   json_text(etag_of(note)));
    return;
  }
  Time written = Time::of(edited);
  written.utc_offset = offset;
  const std::uint64_t words = to_timedate(written);
  fmt::format_to(
      to,
      R"("@meta":{{"noteid":{0},"unid":"{1}","created":"{2}","lastmodified":"{3}","lastaccessed":"{4}",)"
      R"("lastmodifiedinfile":"{4}","addedtofile":"{4}","noteclass":["DATA","DOCUMENT"],"unread":true,)"
      R"("editable":false,"revision":"{5:08X}{6:08X}{7:08X}","size":512)",
      how.note_id, unid, created, rfc3339(edited, offset), in_file, note.sequence, words & 0xFFFFFFFFU,
      words >> 32U);
  if (offset != minutes()) out.append(R"(,"etag":)").append(json_text(etag_of(note)));
  if (!stored.document.parent_unid().empty())
    fmt::format_to(to, R"(,"parentunid":"{}")", stored.document.parent_unid());
  out += '}';
}

}  // namespace

std::string json_text(std::string_view text) {
  std::string out;
  append_text(out, text);
  return out;
}

std::string rfc3339(Instant instant, minutes offset) {
  std::string text = Time::of(instant + offset).text();
  text.pop_back();
  text = without_zeros(std::move(text));
  if (offset == minutes()) return text + 'Z';
  const auto size = std::abs(offset.count());
  return fmt::format("{}{}{:02}:{:02}", text, offset < minutes() ? '-' : '+', size / 60, size % 60);
}

void append_json_value(std::string& out, const Item& item, int index) {
  if (index < item.texts_size()) {
    append_text(out, item.texts(index));
  } else if (index < item.numbers_size() && std::isfinite(item.numbers(index))) {
    const std::size_t start = out.size();
    append_number(out, item.numbers(index));
    if (out.find_first_of(".e", start) == std::string::npos) out += ".0";
  } else if (index < item.times_size()) {
    append_text(out, time_text(item.times(index),
                               minutes(index < item.utc_offsets_size() ? item.utc_offsets(index) : 0)));
  } else if (item.time_ranges_size() > 0) {
    const v1::TimeRange& range = item.time_ranges(index - item.times_size());
    append_text(out, time_text(range.start()) + '/' + time_text(range.end()));
  } else {
    append_value(out += '"', item, index);
    out += '"';
  }
}

std::string etag_of(const cdc::Note& note) {
  return fmt::format("W/\" {:x}\"", note.sequence_time.value_or(Instant()).time_since_epoch().count() / 100);
}

void append_json_document(std::string& out, const NotesModel::Stored& stored, const Rendering& how) {
  const Document& document = stored.document;
  const bool conflict = how.shows_conflict && document.place().kind() == Place::CONFLICT;
  append_meta(out += '{', stored, how);
  std::string warnings;
  if (how.fields == nullptr) {
    append_raw_items(out, document);
    if (conflict) out += R"(,"$Conflict":"")";
  } else {
    for (const RestField& field : *how.fields) {
      if (field.name == "Form") continue;
      if (field.name == "$Conflict" && conflict) {
        out += R"(,"$Conflict":"")";
      } else if (field.name == "$Conflict" || !append_field(out, document, field, how)) {
        append_text(warnings.append(warnings.empty() ? "" : ","), "No values found for item " + field.name);
      }
    }
  }
  if (document.place().kind() != Place::PROFILE || find_item(document, "Form") != nullptr) {
    append_key(out, how.flat_meta ? "form" : "Form");
    append_text(out, how.form);
  }
  if (!warnings.empty()) out.append(R"(,"@warnings":[)").append(warnings) += ']';
  out += '}';
}

}  // namespace notestream::testing
