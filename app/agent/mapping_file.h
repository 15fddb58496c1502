#pragma once

#include <filesystem>

#include "sinks/mapping.h"

namespace notestream::app {

// The checked rules of an .xlsx or CSV file in the format of docs/mapping.md. Rows that ask for nothing but
// the usual give no rule. Throws UsageError, with the sheet, row and cause.
sinks::Mapping read_mapping(const std::filesystem::path& path);

}  // namespace notestream::app
