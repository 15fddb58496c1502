#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Tables as spreadsheet programs save them and as people type them.
namespace notestream::app::sheets {

struct Cell {
  std::size_t column = 0;  // From 0.
  std::string text;        // UTF-8. A truth value is true or false.
  // Why the cell has no value to rely on. It matters only to a reader that needs this column.
  std::string_view flaw = {};
};

struct Row {
  std::uint64_t number = 0;  // From 1, as a spreadsheet program shows it.
  std::vector<Cell> cells;   // A workbook's empty cells may be absent.
  // Why the row cannot be cut into cells.
  std::string_view flaw = {};
};

// Returns false to stop.
using RowVisitor = std::function<bool(const Row&)>;

struct Sheet {
  std::string origin;  // For messages: "mapping.xlsx, sheet Items", or a CSV file's path.
  // Each call starts at the first row. Merged cells come after the last, as rows of their own with a flaw.
  std::function<void(const RowVisitor&)> read;
  // Cells are told apart by a separator, so a row can have too many.
  bool separated = false;
};

// Of a file, and of a workbook's shared strings.
inline constexpr std::uint64_t kMostFileBytes = std::uint64_t{32} << 20U;
// Of what is unpacked from a workbook to read one sheet.
inline constexpr std::uint64_t kMostUnpackedBytes = std::uint64_t{256} << 20U;

// The sheets of an .xlsx or CSV file, whatever its name ends in. CSV gives one for each separator that it
// could have, as only its headers tell which it is. This call and Sheet::read throw Error.
std::vector<Sheet> open_sheets(const std::filesystem::path& path);

// The same for a file's bytes, with `name` for messages.
std::vector<Sheet> csv_sheets(const std::string& name, std::string_view bytes);
std::vector<Sheet> xlsx_sheets(const std::string& name, std::string bytes);

}  // namespace notestream::app::sheets
