#pragma once

#include <cstdint>
#include <filesystem>

#include "app/agent/settings.h"
#include "app/reports/output_folder.h"
#include "base/tally.h"
#include "base/task.h"

namespace notestream::app {

struct Exported {
  std::filesystem::path out;    // The folder, or the workbook.
  std::uint64_t documents = 0;  // Those that gave a file or a row.
  std::uint64_t written = 0;
  std::uint64_t already_there = 0;
  std::uint64_t failed = 0;
  Tally tally;

  void count_file(bool is_new) { ++(is_new ? written : already_there); }
};

// Writes the selected documents in settings.format, and keeps no state. When some are unreadable, it throws
// Error after the others are written.
void export_documents(const Settings& settings, Task& task, Exported& exported);

// The formats, a file each. Each writes what it makes of one document.
void export_eml(const Document& document, OutputFolder& folder, Exported& exported);
void export_files(const Document& document, OutputFolder& folder, Exported& exported);
void export_profile(const Document& document, OutputFolder& folder, Exported& exported);

}  // namespace notestream::app
