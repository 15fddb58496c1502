#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <string>

#include "cdc/notes/compression.h"
#include "proto/event.h"

namespace notestream::testing {

struct DxlHeader {
  std::string replica_id = "C125000000000001";  // Empty to leave it out.
  // With the true count, the export proves itself complete.
  std::optional<std::uint64_t> number_of_documents;
  notes::Compression compression = notes::Compression::kNone;  // Of attachments.
};

// Streams documents into a DXL export of any size, laid out as Domino does it. The form and the parent are
// taken from the document's items, or else from its place and parent_unid. An ERROR item is written as raw
// data, like an OPAQUE one.
class DxlWriter {
 public:
  // Replaces the file.
  explicit DxlWriter(const std::filesystem::path& path, const DxlHeader& header = {});

  void add(const Document& document);
  // Without this call the export is cut short.
  void finish();

 private:
  std::ofstream file_;
  notes::Compression compression_;
  std::string text_;
};

// A whole export, whose numberofdocuments proves it complete.
void write_dxl(const std::filesystem::path& path, std::span<const Document> documents);

}  // namespace notestream::testing
