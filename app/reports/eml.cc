#include <gio/gio.h>
#include <gmime/gmime.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <system_error>

#include "app/reports/document_text.h"
#include "app/reports/export.h"
#include "app/reports/file_names.h"
#include "app/reports/mail_headers.h"
#include "base/handle.h"
#include "proto/text.h"

namespace notestream::app {
namespace {

template <typename T>
using Object = Handle<T, g_object_unref>;
using Text = Handle<char, g_free>;

void free_wrapper(GByteArray* array) { g_byte_array_free(array, FALSE); }

std::string escaped(std::string_view text) {
  const Text valid(g_utf8_make_valid(std::string(text).c_str(), std::ssize(text)));
  return Text(g_markup_escape_text(valid.get(), -1)).get();
}

void append_row(std::string& html, const Line& line) {
  html += "<tr><th align=\"left\" valign=\"top\">" + escaped(line.label) +
          "</th><td style=\"white-space:pre-wrap;overflow-wrap:anywhere\">";
  for (const char c : escaped(line.value))
    html += c == '\n' ? std::string_view("<br>") : std::string_view(&c, 1);
  html += "</td></tr>\n";
}

// A file that a MIME item holds.
struct Held {
  std::string name;
  std::string sha256;
};

std::string sha256_of(GMimePart* part) {
  const Object<GMimeStream> nowhere(g_mime_stream_null_new());
  const Object<GMimeStream> stream(g_mime_stream_filter_new(nowhere.get()));
  const Object<GMimeFilter> checksum(g_mime_filter_checksum_new(G_CHECKSUM_SHA256));
  g_mime_stream_filter_add(GMIME_STREAM_FILTER(stream.get()), checksum.get());
  if (GMimeDataWrapper* const content = g_mime_part_get_content(part))
    g_mime_data_wrapper_write_to_stream(content, stream.get());
  return Text(g_mime_filter_checksum_get_string(GMIME_FILTER_CHECKSUM(checksum.get()))).get();
}

// One multipart/mixed: the rich texts, Body first, then a table of everything else, then the attachments. It
// refers to the document's bytes. The same document gives the same message.
class Message {
 public:
  explicit Message(const Document& document) : document_(document) {
    set_mail_headers(message_.get(), document);
    std::string rows;
    for (const Line& line : header_lines(document)) append_row(rows, line);
    for (const Item& item : document.items()) {
      const bool is_body = same_name(item.name(), "Body");
      const bool shown = (item.type() == Item::RICH_TEXT || (is_body && item.type() == Item::TEXT)) &&
                         add_body(item, is_body);
      append_row(rows, {.label = item.name(), .value = shown ? "(shown above)" : item_text(item)});
    }
    const std::string html =
        "<!DOCTYPE html>\n<html><body><hr><table border=\"1\" cellpadding=\"4\" "
        "style=\"border-collapse:collapse;font:small sans-serif\">\n" +
        rows + "</table></body></html>\n";
    g_mime_multipart_add(parts_.get(), text_part("html", html).get());
    add_attachments();
    // No part can hold a boundary that is derived from it.
    const Text digest(g_compute_checksum_for_string(G_CHECKSUM_SHA1, mime_digests_.c_str(), -1));
    g_mime_multipart_set_boundary(parts_.get(), fmt::format("=-{}", digest.get()).c_str());
    g_mime_message_set_mime_part(message_.get(), GMIME_OBJECT(parts_.get()));
  }

  void write(File& file) const {
    const Object<GMimeStream> raw(g_mime_stream_pipe_new(file.descriptor()));
    g_mime_stream_pipe_set_owner(GMIME_STREAM_PIPE(raw.get()), FALSE);
    const Object<GMimeStream> stream(g_mime_stream_buffer_new(raw.get(), GMIME_STREAM_BUFFER_BLOCK_WRITE));
    const Handle<GMimeFormatOptions, g_mime_format_options_free> options(g_mime_format_options_new());
    g_mime_format_options_set_newline_format(options.get(), GMIME_NEWLINE_FORMAT_DOS);
    if (g_mime_object_write_to_stream(GMIME_OBJECT(message_.get()), options.get(), stream.get()) < 0 ||
        g_mime_stream_flush(stream.get()) != 0) {
      throw Error("cannot write {}: {}", file.path().string(), std::generic_category().message(errno));
    }
  }

 private:
  Object<GMimeStream> stream_over(const std::string& bytes) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the stream is only read.
    auto* const data = reinterpret_cast<guint8*>(const_cast<char*>(bytes.data()));
    Object<GMimeStream> stream(g_mime_stream_mem_new_with_byte_array(
        wrappers_.emplace_back(g_byte_array_new_take(data, bytes.size())).get()));
    g_mime_stream_mem_set_owner(GMIME_STREAM_MEM(stream.get()), FALSE);
    return stream;
  }

  static void set_content(GMimePart* part, GMimeStream* stream, GMimeContentEncoding encoding) {
    const Object<GMimeDataWrapper> content(
        g_mime_data_wrapper_new_with_stream(stream, GMIME_CONTENT_ENCODING_DEFAULT));
    g_mime_part_set_content(part, content.get());
    g_mime_part_set_content_encoding(part, encoding);
  }

  static Object<GMimeObject> text_part(const char* subtype, std::string_view text) {
    Object<GMimeObject> part(GMIME_OBJECT(g_mime_part_new_with_type("text", subtype)));
    g_mime_object_set_content_type_parameter(part.get(), "charset", "utf-8");
    const Object<GMimeStream> stream(g_mime_stream_mem_new_with_buffer(text.data(), text.size()));
    set_content(GMIME_PART(part.get()), stream.get(), GMIME_CONTENT_ENCODING_QUOTEDPRINTABLE);
    return part;
  }

  // False for an item without content.
  bool add_body(const Item& item, bool first) {
    Object<GMimeObject> entity;
    if (!item.mime().empty()) {
      const Object<GMimeParser> parser(g_mime_parser_new_with_stream(stream_over(item.mime()).get()));
      entity.reset(g_mime_parser_construct_part(parser.get(), nullptr));
      mime_digests_ +=
          Text(g_compute_checksum_for_string(G_CHECKSUM_SHA1, item.mime().data(), std::ssize(item.mime())))
              .get();
    }
    if (!entity) {
      const std::string text = item_text(item);
      if (text.empty()) return false;
      entity = text_part("plain", text);
    }
    g_mime_multipart_insert(parts_.get(), first ? 0 : g_mime_multipart_get_count(parts_.get()), entity.get());
    return true;
  }

  std::vector<Held> held_files() const {
    std::vector<Held> held;
    const auto visit = [](GMimeObject*, GMimeObject* entity, gpointer into) {
      if (!GMIME_IS_PART(entity)) return;
      const char* const name = g_mime_part_get_filename(GMIME_PART(entity));
      static_cast<std::vector<Held>*>(into)->push_back(
          {.name = name == nullptr ? "" : name, .sha256 = sha256_of(GMIME_PART(entity))});
    };
    g_mime_multipart_foreach(parts_.get(), visit, &held);
    return held;
  }

  void add_attachments() {
    if (document_.attachments().empty()) return;
    const std::vector<Held> held = held_files();
    // Notes makes up the names under which it stores native MIME's parts.
    const bool native = find_item(document_, "$NoteHasNativeMIME") != nullptr;
    for (const Attachment& attachment : document_.attachments()) {
      const auto is_same = [&](const Held& file) {
        return file.sha256 == attachment.sha256() && (native || file.name == attachment.name());
      };
      if (attachment.unavailable() == v1::AVAILABLE && std::ranges::none_of(held, is_same))
        add_attachment(attachment);
    }
  }

  void add_attachment(const Attachment& attachment) {
    const std::string name = safe_file_name(attachment.name());
    std::string type = Text(g_content_type_guess(name.c_str(), nullptr, 0, nullptr)).get();
    // These may not be in base64, which alone keeps every byte.
    if (type.starts_with("message/") || type.starts_with("multipart/")) type = "application/octet-stream";
    const std::size_t slash = type.find('/');
    const Object<GMimePart> part(
        g_mime_part_new_with_type(type.substr(0, slash).c_str(), type.substr(slash + 1).c_str()));
    g_mime_part_set_filename(part.get(), name.c_str());
    set_content(part.get(), stream_over(attachment.content()).get(), GMIME_CONTENT_ENCODING_BASE64);
    g_mime_multipart_add(parts_.get(), GMIME_OBJECT(part.get()));
  }

  const Document& document_;
  std::vector<Handle<GByteArray, free_wrapper>> wrappers_;
  std::string mime_digests_ = document_.unid();
  Object<GMimeMultipart> parts_{g_mime_multipart_new()};
  Object<GMimeMessage> message_{g_mime_message_new(FALSE)};
};

}  // namespace

void export_eml(const Document& document, OutputFolder& folder, Exported& exported) {
  static std::once_flag started;
  std::call_once(started, g_mime_init);
  const Message message(document);
  exported.count_file(folder.add({.wanted = subject_of(document) + ".eml", .tail = ' ' + document.unid()},
                                 [&message](File& file) { message.write(file); }));
}

}  // namespace notestream::app
