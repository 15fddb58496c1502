// Stored rich text or, after a first byte of M, a MIME stream. The DXL target covers rich text as XML.

#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

#include "cdc/notes/document_builder.h"
#include "cdc/notes/item_codes.h"
#include "cdc/notes/mime.h"

namespace notestream::notes {
namespace {

std::string build(bool is_mime, std::string_view bytes) {
  Document document;
  DocumentBuilder builder;
  builder.begin(document);
  if (is_mime) {
    builder.add("Body", Item::RICH_TEXT, 0);
    builder.rich_text().add_mime("Body", bytes);
  } else {
    builder.add_stored("Body", item_type::kComposite, 0, bytes);
    builder.add_stored("$Fonts", item_type::kComposite, 0, bytes);
    builder.add_stored("$Links", 7, 0, bytes);
  }
  builder.finish(DocumentBuilder::NoteKind::kDocument);
  std::string stripped = document.items(0).mime();
  remove_attached_files(stripped);
  document.add_items()->set_mime(stripped);
  return document.SerializeAsString();
}

}  // namespace
}  // namespace notestream::notes

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const bool is_mime = input[0] == 'M';
  const std::string built = notestream::notes::build(is_mime, input.substr(1));
  // It must be valid UTF-8, and the same every time.
  if (!notestream::Document().ParseFromString(built)) std::abort();
  if (built != notestream::notes::build(is_mime, input.substr(1))) std::abort();
  return 0;
}
