#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "base/tally.h"
#include "cdc/sources/dxl/note_reader.h"

// One DXL file. Both functions throw Error for a file that is missing, empty, malformed or not DXL.
namespace notestream::dxl {

// Reads little more than the root element. In upper case, and empty when the file does not say.
std::string read_replica_id(const std::filesystem::path& path);

struct ExportCallbacks {
  std::function<void(NoteReader&)> on_note;  // For each data note, in file order.
  std::function<void(std::uint64_t bytes_read)> on_progress;
};

// Returns the number of documents that the file says its database holds.
std::optional<std::uint64_t> read_export(const std::filesystem::path& path, const cdc::SourceOptions& options,
                                         const ExportCallbacks& callbacks, Tally& tally);

}  // namespace notestream::dxl
