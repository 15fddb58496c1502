#pragma once

#include <filesystem>
#include <memory>

#include "sinks/mapping.h"

namespace notestream::app {

// The checked rules of an .xlsx or CSV file in the format of docs/mapping.md. Rows that ask for nothing but
// the usual give no rule. Throws UsageError, with the sheet, row and cause.
sinks::Mapping read_mapping(const std::filesystem::path& path);

inline sinks::Mapping copy_of(const std::shared_ptr<const sinks::Mapping>& mapping) {
  return mapping ? *mapping : sinks::Mapping();
}

// Copies the mapping only if it has to change.
inline void make_all_text(std::shared_ptr<const sinks::Mapping>& mapping) {
  if (mapping && mapping->all_text) return;
  auto changed = std::make_shared<sinks::Mapping>(copy_of(mapping));
  changed->all_text = true;
  mapping = std::move(changed);
}

}  // namespace notestream::app
