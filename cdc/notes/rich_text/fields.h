#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/tally.h"
#include "cdc/notes/rich_text/renderer.h"
#include "proto/event.h"

namespace notestream::notes {

// The rich text of one document, by item name. It waits here until the whole note is known, since fonts,
// links and MIME bodies are in other items.
class RichTextFields {
 public:
  RichTextFields() = default;
  RichTextFields(const RichTextFields&) = delete;
  RichTextFields& operator=(const RichTextFields&) = delete;
  ~RichTextFields() = default;

  // `tally` must live until finish().
  void begin(Tally& tally);

  void add_records(std::string_view name, std::string_view value);
  // Throws Malformed.
  void add_mime_part(std::string_view name, std::string_view value);
  void add_mime(std::string_view name, std::string_view stream);
  // Valid until the next begin().
  Renderer& renderer(std::string_view name) { return field(name).renderer; }

  // Joins the RICH_TEXT items of each name into the first, and gives that its MIME.
  void finish(Document& document);

 private:
  struct Part {
    std::string head;
    std::string body;
    bool body_is_file_name = false;
  };
  struct Field {
    Renderer renderer;
    std::vector<std::string> records;
    std::vector<Part> parts;
    Item* item = nullptr;
  };
  struct File {
    const v1::Attachment* attachment = nullptr;
    int uses = 0;
  };

  Field& field(std::string_view name);
  void join(Document& document);
  std::string mime_stream(const std::vector<Part>& parts);
  void add_native(Item& item, const std::vector<Part>& parts);

  Allowance allowance_;
  std::vector<std::string> names_;  // Folded, in stored order.
  std::unordered_map<std::string, Field> fields_;
  std::unordered_map<std::string, File> files_;
};

}  // namespace notestream::notes
