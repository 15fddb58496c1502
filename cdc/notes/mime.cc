#include "cdc/notes/mime.h"

#include <fmt/core.h>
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

constexpr std::string_view kHtmlHeaders =
    "Content-Type: text/html; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n";

void append_encoded(std::string& out, std::string_view bytes, GMimeContentEncoding encoding) {
  GMimeEncoding state;
  g_mime_encoding_init_encode(&state, encoding);
  // In pieces, as GMime asks for room for the worst case.
  constexpr std::size_t kPiece = 16'384;
  std::string encoded(g_mime_encoding_outlen(&state, std::min(bytes.size(), kPiece) + 128), '\0');
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, kPiece);
    bytes.remove_prefix(piece.size());
    const auto encode = bytes.empty() ? g_mime_encoding_flush : g_mime_encoding_step;
    std::string_view rest(encoded.data(), encode(&state, piece.data(), piece.size(), encoded.data()));
    for (std::size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
      out.append(rest.substr(0, end)).append("\r\n");
      rest.remove_prefix(end + 1);
    }
    out += rest;
  }
}

bool is_base64(std::string_view text) {
  std::size_t count = 0;
  for (const char c : text) {
    if (g_ascii_isalnum(c) || c == '+' || c == '/' || c == '=') {
      ++count;
    } else if (c != '\r' && c != '\n') {
      return false;
    }
  }
  return count % 4 == 0;
}

bool is_quoted_printable(std::string_view text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (static_cast<signed char>(text[i]) <= 0) return false;
    if (text[i] != '=' || i + 2 >= text.size() || g_ascii_isspace(text[i + 1])) continue;
    if (!g_ascii_isxdigit(text[i + 1]) || !g_ascii_isxdigit(text[i + 2])) return false;
  }
  return true;
}

bool is_valid_text(std::string_view text) {
  return text.empty() || g_utf8_validate_len(text.data(), text.size(), nullptr) != 0;
}

std::string_view bytes_in(GMimeStream* memory) {
  const GByteArray* const bytes = g_mime_stream_mem_get_byte_array(GMIME_STREAM_MEM(memory));
  return {reinterpret_cast<const char*>(bytes->data), bytes->len};
}

std::string bytes_of(GMimeObject* entity) {
  const Object<GMimeStream> memory(g_mime_stream_mem_new());
  const Handle<GMimeFormatOptions, g_mime_format_options_free> options(g_mime_format_options_new());
  g_mime_format_options_set_newline_format(options.get(), GMIME_NEWLINE_FORMAT_DOS);
  g_mime_object_write_to_stream(entity, options.get(), memory.get());
  return std::string(bytes_in(memory.get()));
}

// The message in a message/rfc822 part, or the body of a message. Null for anything else.
GMimeObject* enclosed_in(GMimeObject* entity) {
  if (GMIME_IS_MESSAGE(entity)) return g_mime_message_get_mime_part(GMIME_MESSAGE(entity));
  if (!GMIME_IS_MESSAGE_PART(entity)) return nullptr;
  return GMIME_OBJECT(g_mime_message_part_get_message(GMIME_MESSAGE_PART(entity)));
}

void encode_invalid_headers(GMimeObject* entity) {
  GMimeHeaderList* const headers = g_mime_object_get_header_list(entity);
  for (int i = 0; i < g_mime_header_list_get_count(headers); ++i) {
    GMimeHeader* const header = g_mime_header_list_get_header_at(headers, i);
    const char* const raw = g_mime_header_get_raw_value(header);
    if (raw == nullptr || is_valid_text(raw)) continue;
    const Text value(g_utf8_make_valid(g_mime_header_get_value(header), -1));
    g_mime_header_set_value(header, nullptr, value.get(), "utf-8");
  }
}

void encode_invalid(GMimeObject* entity) {  // NOLINT(misc-no-recursion)
  encode_invalid_headers(entity);
  if (GMIME_IS_MULTIPART(entity)) {
    GMimeMultipart* const parts = GMIME_MULTIPART(entity);
    for (int i = 0; i < g_mime_multipart_get_count(parts); ++i)
      encode_invalid(g_mime_multipart_get_part(parts, i));
  } else if (GMimeObject* const enclosed = enclosed_in(entity)) {
    encode_invalid(enclosed);
  } else if (GMIME_IS_PART(entity)) {
    GMimeDataWrapper* const content = g_mime_part_get_content(GMIME_PART(entity));
    if (content == nullptr) return;
    const Object<GMimeStream> memory(g_mime_stream_mem_new());
    GMimeStream* const stored = g_mime_data_wrapper_get_stream(content);
    g_mime_stream_reset(stored);
    g_mime_stream_write_to_stream(stored, memory.get());
    if (!is_valid_text(bytes_in(memory.get()))) {
      g_mime_part_set_content_encoding(GMIME_PART(entity), GMIME_CONTENT_ENCODING_BASE64);
    }
  }
}

bool is_attached_file(GMimeObject* entity, bool is_related) {
  if (is_related && has_type(entity, "image", "*")) return false;
  GMimeContentDisposition* const disposition = g_mime_object_get_content_disposition(entity);
  if (disposition != nullptr && g_mime_content_disposition_is_attachment(disposition) != 0) return true;
  if (!GMIME_IS_PART(entity)) return false;
  if (has_type(entity, "image", "*")) return g_mime_object_get_content_id(entity) == nullptr;
  return !GMIME_IS_TEXT_PART(entity) || g_mime_part_get_filename(GMIME_PART(entity)) != nullptr;
}

// Whether there was any.
bool remove_files_below(GMimeObject* entity) {  // NOLINT(misc-no-recursion)
  if (GMimeObject* const enclosed = enclosed_in(entity)) {
    if (!GMIME_IS_MESSAGE(entity) || !is_attached_file(enclosed, false)) return remove_files_below(enclosed);
    const Object<GMimeTextPart> nothing(g_mime_text_part_new());
    g_mime_message_set_mime_part(GMIME_MESSAGE(entity), GMIME_OBJECT(nothing.get()));
    return true;
  }
  if (!GMIME_IS_MULTIPART(entity)) return false;
  GMimeMultipart* const parts = GMIME_MULTIPART(entity);
  bool removed = false;
  for (int i = g_mime_multipart_get_count(parts) - 1; i >= 0; --i) {
    GMimeObject* const part = g_mime_multipart_get_part(parts, i);
    if (is_attached_file(part, has_type(entity, "multipart", "related"))) {
      g_object_unref(g_mime_multipart_remove_at(parts, i));
      removed = true;
    } else if (remove_files_below(part)) {
      removed = true;
    }
  }
  if (removed && g_mime_multipart_get_count(parts) == 0) {
    // A multipart must have a part.
    const Object<GMimeTextPart> nothing(g_mime_text_part_new());
    g_mime_multipart_add(parts, GMIME_OBJECT(nothing.get()));
  }
  return removed;
}

}  // namespace

// 0 version, 2 flags (u32), 6 kind, 8 data size, 10 boundary size, 12 headers size, 20 data.
MimePart MimePart::parse(std::string_view value) {
  constexpr std::uint32_t kBodyInObject = 4;
  ByteReader data(slice(value, 20, u16_at(value, 8)));
  const std::string_view head = data.take(std::size_t{u16_at(value, 10)} + u16_at(value, 12));
  return {.head = head, .body = data.rest(), .body_is_file_name = (u32_at(value, 2) & kBodyInObject) != 0};
}

void append_part_body(std::string& stream, std::string_view head, std::string_view file) {
  head.remove_prefix(std::min(head.find_first_not_of("\r\n"), head.size()));
  if (head.starts_with("--")) head.remove_prefix(head.find('\n') + 1);
  const Object<GMimeObject> entity = parse_entity(head);
  const GMimeContentEncoding encoding = entity && GMIME_IS_PART(entity.get())
                                            ? g_mime_part_get_content_encoding(GMIME_PART(entity.get()))
                                            : GMIME_CONTENT_ENCODING_DEFAULT;
  // Notes keeps some files as they arrived, and decodes others.
  if ((encoding == GMIME_CONTENT_ENCODING_BASE64 && !is_base64(file)) ||
      (encoding == GMIME_CONTENT_ENCODING_QUOTEDPRINTABLE && !is_quoted_printable(file))) {
    append_encoded(stream, file, encoding);
  } else {
    stream += file;
  }
}

void make_mime_valid_text(std::string& stream) {
  if (is_valid_text(stream)) return;
  if (const Object<GMimeObject> entity = parse_entity(stream)) {
    encode_invalid(entity.get());
    stream = bytes_of(entity.get());
  }
  // What is left is outside every part, where no reader looks.
  stream = Text(g_utf8_make_valid(stream.data(), static_cast<gssize>(stream.size()))).get();
}

void remove_attached_files(std::string& mime) {
  if (mime.empty() || mime.starts_with(kHtmlHeaders)) return;
  const Object<GMimeObject> entity = parse_entity(mime);
  if (!entity) return;
  if (is_attached_file(entity.get(), false)) {
    mime.clear();
  } else if (remove_files_below(entity.get())) {
    mime = bytes_of(entity.get());
    make_mime_valid_text(mime);
  }
}

// The frame is fixed text, as GMime's objects cost more than rendering a small item does, and choose
// boundaries at random. Neither encoding can give "=_".
std::string pack_html(std::string_view html, const std::vector<InlineImage>& images) {
  std::string mime;
  if (!images.empty()) {
    mime =
        "Content-Type: multipart/related; type=\"text/html\"; boundary=\"=_related\"\r\n\r\n--=_related\r\n";
  }
  mime.reserve(kHtmlHeaders.size() + html.size() + (html.size() / 4));
  mime += kHtmlHeaders;
  append_encoded(mime, html, GMIME_CONTENT_ENCODING_QUOTEDPRINTABLE);
  for (const InlineImage& image : images) {
    mime += fmt::format(
        "\r\n--=_related\r\nContent-Type: {}\r\nContent-ID: <{}>\r\nContent-Disposition: inline\r\n"
        "Content-Transfer-Encoding: base64\r\n\r\n",
        image.type, image.id);
    append_encoded(mime, image.file, GMIME_CONTENT_ENCODING_BASE64);
  }
  if (!images.empty()) mime += "\r\n--=_related--\r\n";
  return mime;
}

std::string pack_mixed(std::string_view first, std::string_view second) {
  // No entity holds its own digest.
  const Text digest(
      g_compute_checksum_for_string(G_CHECKSUM_SHA256, second.data(), static_cast<gssize>(second.size())));
  return fmt::format(
      "Content-Type: multipart/mixed; "
      "boundary=\"=_{0}\"\r\n\r\n--=_{0}\r\n{1}\r\n--=_{0}\r\n{2}\r\n--=_{0}--\r\n",
      digest.get(), first, second);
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
