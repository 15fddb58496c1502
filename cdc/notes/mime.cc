#include "cdc/notes/mime.h"

#include <gmime/gmime.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "base/handle.h"
#include "cdc/notes/bytes.h"
#include "cdc/notes/html_text.h"
#include "proto/text.h"

namespace notestream::notes {
namespace {

template <typename T>
using Object = Handle<T, g_object_unref>;
using Text = Handle<char, g_free>;

Object<GMimeObject> parse_entity(std::string_view bytes) {
  static std::once_flag started;
  std::call_once(started, g_mime_init);
  const Object<GMimeStream> stream(g_mime_stream_mem_new_with_buffer(bytes.data(), bytes.size()));
  const Object<GMimeParser> parser(g_mime_parser_new_with_stream(stream.get()));
  return Object<GMimeObject>(g_mime_parser_construct_part(parser.get(), nullptr));
}

bool has_type(GMimeObject* entity, const char* type, const char* subtype) {
  return g_mime_content_type_is_type(g_mime_object_get_content_type(entity), type, subtype) != 0;
}

bool is_body_text(GMimeObject* entity) {
  return GMIME_IS_TEXT_PART(entity) && g_mime_part_is_attachment(GMIME_PART(entity)) == 0;
}

std::string text_of_part(GMimeObject* part) {
  const Text decoded(g_mime_text_part_get_text(GMIME_TEXT_PART(part)));
  if (!decoded) return {};
  const Text valid(g_utf8_make_valid(decoded.get(), -1));
  std::string text = has_type(part, "text", "html") ? html_text(valid.get()) : valid.get();
  std::erase(text, '\r');
  return text;
}

// GMime bounds the depth of what it parses.
std::string text_of(GMimeObject* entity) {  // NOLINT(misc-no-recursion)
  if (is_body_text(entity)) return text_of_part(entity);
  if (!GMIME_IS_MULTIPART(entity)) return {};
  GMimeMultipart* const parts = GMIME_MULTIPART(entity);
  std::string text;
  for (int i = 0; i < g_mime_multipart_get_count(parts); ++i) {
    const std::string next = text_of(g_mime_multipart_get_part(parts, i));
    if (next.empty()) continue;
    if (!text.empty() && !text.ends_with('\n')) text += '\n';
    text += next;
    // Alternatives start with the plainest.
    if (has_type(entity, "multipart", "alternative")) break;
  }
  return text;
}

}  // namespace

// 0 version, 2 flags (u32), 6 kind, 8 data size, 10 boundary size, 12 headers size, 20 data.
MimePart MimePart::parse(std::string_view value) {
  constexpr std::uint32_t kBodyInObject = 4;
  ByteReader data(slice(value, 20, u16_at(value, 8)));
  const std::string_view head = data.take(std::size_t{u16_at(value, 10)} + u16_at(value, 12));
  return {.head = head, .body = data.rest(), .body_is_file_name = (u32_at(value, 2) & kBodyInObject) != 0};
}

bool MimePart::is_inline_text() const {
  std::string_view headers = head.substr(std::min(head.find_first_not_of("\r\n"), head.size()));
  if (headers.starts_with("--")) headers.remove_prefix(headers.find('\n') + 1);
  const Object<GMimeObject> entity = parse_entity(headers);
  return entity && is_body_text(entity.get());
}

bool append_mime_text(std::string& out, std::string_view stream) {
  const Object<GMimeObject> entity = parse_entity(stream);
  if (entity) out += text_of(entity.get());
  return entity != nullptr;
}

std::vector<MailHeader> mail_headers(std::string_view stream) {
  static constexpr auto kItemNames = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"to", "SendTo"},
      {"cc", "CopyTo"},
      {"bcc", "BlindCopyTo"},
      {"reply-to", "ReplyTo"},
      {"date", "PostedDate"},
      {"message-id", "$MessageID"},
  });
  std::vector<MailHeader> headers;
  const Object<GMimeObject> entity = parse_entity(stream);
  if (!entity) return headers;
  GMimeHeaderList* const list = g_mime_object_get_header_list(entity.get());
  for (int i = 0; i < g_mime_header_list_get_count(list); ++i) {
    GMimeHeader* const header = g_mime_header_list_get_header_at(list, i);
    std::string name = Text(g_utf8_make_valid(g_mime_header_get_name(header), -1)).get();
    const std::string folded = fold_name(name);
    const char* const value = g_mime_header_get_value(header);
    if (value == nullptr || folded.starts_with("content-") || folded == "mime-version") continue;
    std::ranges::replace(name, '-', '_');
    for (const auto& [header_name, item_name] : kItemNames) {
      if (folded == header_name) name = item_name;
    }
    headers.push_back({.item_name = name, .text = Text(g_utf8_make_valid(value, -1)).get()});
    if (folded != "date") continue;
    const Handle<GDateTime, g_date_time_unref> date(g_mime_utils_header_decode_date(value));
    if (date) headers.back().time = Instant(std::chrono::seconds(g_date_time_to_unix(date.get())));
  }
  return headers;
}

}  // namespace notestream::notes
