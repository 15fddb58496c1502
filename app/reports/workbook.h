#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "proto/time.h"

struct lxw_worksheet;

namespace notestream::app {

// Writes an .xlsx file in constant memory, with two open files however many sheets it has. Nothing has the
// file's name until finish() returns, and then the file is complete and belongs to its owner alone.
class Workbook {
  struct Parts;

 public:
  static constexpr std::size_t kMostRows = 1'048'575;  // Below the header.
  static constexpr std::size_t kMostColumns = 16'384;

  struct Column {
    std::string title;
    double width = 0;  // In characters. A column is never narrower than its title.
  };

  // Is filled from top to bottom: add_row(), and then that row's cells in any order. Columns count from 0,
  // and a cell past the limits above is an Error. Sheets may be filled in turns.
  class Sheet {
   public:
    const std::string& name() const { return name_; }
    std::size_t rows() const { return rows_; }

    void add_row() { ++rows_; }
    // Never a formula or a link. What one cell cannot hold continues on the sheet "Long texts".
    void text(std::size_t column, std::string_view value);
    // A value that Excel would change or cannot show is written exactly, as text.
    void number(std::size_t column, double value);
    void time(std::size_t column, const Time& value);

   private:
    friend Workbook;
    Sheet(Parts& parts, lxw_worksheet* sheet, std::string name, std::size_t columns);

    Parts* parts_;
    lxw_worksheet* sheet_;
    std::string name_;
    std::size_t columns_;
    std::uint32_t rows_ = 0;
  };

  struct Counts {
    std::uint64_t long_texts = 0;
    std::uint64_t values_as_text = 0;
  };

  // Fails if something has that name. Temporary files go into the same folder, which must exist.
  explicit Workbook(const std::filesystem::path& path);
  Workbook(const Workbook&) = delete;
  Workbook& operator=(const Workbook&) = delete;
  ~Workbook();

  // The sheet has a bold, frozen header with filters, and lives as long as the workbook. Its name is the
  // nearest to `name` that Excel allows and that is still free.
  Sheet& add_sheet(std::string_view name, std::span<const Column> columns);
  // The last call.
  Counts finish();

 private:
  std::unique_ptr<Parts> parts_;
};

}  // namespace notestream::app
