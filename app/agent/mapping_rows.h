#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace notestream::app {

// A row of a mapping file, as text without the space around it. A column that the file lacks is empty.
struct MappingRow {
  std::string origin;  // "mapping.xlsx, sheet Items, row 12"
  std::string form;
  std::string kind;
  std::string item;
  std::string keep;
  std::string table;
  std::string column;
  std::string pin_type;
  std::string index;
  std::string design_type;
  // With that space.
  std::string exact_form;
  std::string exact_item;
};

// Finds the sheet and its header, and visits the rows below it that are not empty. Throws Error.
void read_mapping_rows(const std::filesystem::path& path,
                       const std::function<void(const MappingRow&)>& visit);

}  // namespace notestream::app
