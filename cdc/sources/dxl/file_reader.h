#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "cdc/notes/attachments.h"
#include "cdc/sources/dxl/values.h"
#include "cdc/sources/dxl/xml.h"

namespace notestream::dxl {

// Reads the <file> elements of a note. Their bytes wait, on disk when they are many, until the note ends:
// only then is it known how large each is, and whether it is wanted.
class FileReader final : public XmlHandler {
 public:
  FileReader(notes::Attachments& attachments, std::filesystem::path scratch)
      : attachments_(attachments), scratch_(std::move(scratch)) {}

  void begin_document();
  void begin_item(const Element& item);

  // It ignores whatever is outside a <file>.
  void start(const Element& element) override;
  void text(std::string_view piece) override;
  void end() override;

  // An Attachments::Fetch.
  v1::Unavailable fetch(const notes::StoredFile& file, const notes::Attachments::Expand& expand);

 private:
  enum class Part : std::uint8_t { kOther, kCreated, kModified, kData };
  struct Data {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    v1::Unavailable unavailable = v1::EXTERNAL;
  };

  void start_file(const Element& element);
  void end_part();
  void end_file();
  void spill();
  std::uint64_t size() const { return spilled_size_ + bytes_.size(); }

  notes::Attachments& attachments_;
  std::filesystem::path scratch_;
  std::optional<File> spilled_;  // The bytes that come before `bytes_`.
  std::uint64_t spilled_size_ = 0;
  std::string bytes_;
  std::vector<Data> data_;  // By object ID.

  bool seal_ = false;
  bool sealed_ = false;
  int depth_ = 0;  // 1 in a <file>.
  Part part_ = Part::kOther;
  notes::StoredFile file_;
  Base64Decoder decoder_;
  std::string text_;
};

}  // namespace notestream::dxl
