#include "app/reports/document_text.h"

#include <fmt/core.h>
#include <glib.h>

#include "base/handle.h"
#include "proto/text.h"
#include "proto/time.h"

namespace notestream::app {

std::vector<Line> header_lines(const Document& document) {
  const auto time = [](bool known, const google::protobuf::Timestamp& timestamp) {
    return known ? Time::of(instant_of(timestamp)).text() : "";
  };
  const Place& place = document.place();
  std::vector<Line> lines{
      {.label = "UNID", .value = document.unid()},
      {.label = place.kind() == Place::PROFILE ? "Profile" : "Form", .value = place.form()},
      {.label = "Profile key", .value = document.profile_key()},
      {.label = "Created", .value = time(document.has_created(), document.created())},
      {.label = "Modified", .value = time(document.has_modified(), document.modified())},
      {.label = place.kind() == Place::CONFLICT ? "Conflict of" : "Response to",
       .value = document.parent_unid()}};
  std::erase_if(lines, [](const Line& line) { return line.value.empty(); });
  for (const Attachment& attachment : document.attachments()) {
    std::string value = fmt::format("{}, {} bytes", attachment.name(), attachment.size());
    if (attachment.unavailable() != v1::AVAILABLE) value += ", " + unavailable_text(attachment.unavailable());
    lines.push_back({.label = "Attachment", .value = std::move(value)});
  }
  return lines;
}

std::string item_text(const Item& item) {
  if (item.type() == Item::UNAVAILABLE) return unavailable_text(item.unavailable());
  if (item.type() == Item::OPAQUE || item.type() == Item::ERROR) {
    const Handle<char, g_free> encoded(
        g_base64_encode(reinterpret_cast<const guchar*>(item.raw().data()), item.raw().size()));
    return fmt::format("({} of Notes type {}, in base64) {}",
                       item.type() == Item::ERROR ? "error value" : "bytes", item.raw_type(), encoded.get());
  }
  std::string text;
  for (int i = 0; i < value_count(item); ++i) append_value(text.append(i == 0 ? "" : "\n"), item, i);
  return text;
}

std::string unavailable_text(v1::Unavailable reason) {
  return fmt::format("unavailable ({})", fold_name(v1::Unavailable_Name(reason)));
}

}  // namespace notestream::app
