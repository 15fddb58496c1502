#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "app/reports/workbook.h"
#include "base/file.h"
#include "base/tally.h"
#include "base/task.h"
#include "proto/event.h"

namespace notestream::app {

struct SheetLimits {
  std::size_t rows = Workbook::kMostRows;
  std::size_t columns = Workbook::kMostColumns;
};

// Documents as a workbook with a sheet for each place. A header needs every document of its form, so they
// wait in a temporary file beside the workbook, and memory holds only where each one is.
class XlsxExport {
 public:
  explicit XlsxExport(const std::filesystem::path& path, SheetLimits limits = {});

  // Takes from the document what no cell shows: the attachments' content and the formatting of rich text.
  void add(Document& document);
  // Returns the number of documents written.
  std::uint64_t finish(Task& task, Tally& tally);

 private:
  // The items of one name. A document that repeats the name has a further column for each repeat.
  struct Name {
    std::string spelling;
    std::vector<std::size_t> columns;
    std::size_t most_repeats = 0;
    std::size_t width = 0;
    std::uint64_t last_visit = 0;
    std::size_t repeats = 0;  // In the document of that visit.
  };
  struct Form {
    Place place;
    std::map<std::string, Name> names;  // By folded name.
    std::unordered_map<std::string, Name*> by_spelling;
    bool has_attachments = false;
    std::vector<std::pair<std::uint64_t, std::size_t>> documents;  // Offset and size in `waiting_`.
  };

  Name& visit(Form& form, const Item& item) const;
  static std::vector<Workbook::Column> lay_out(Form& form);
  void write_form(Form& form, Workbook::Sheet& contents, Task& task, Tally& tally);
  void write_row(Form& form, std::span<Workbook::Sheet* const> sheets);
  void flush();

  SheetLimits limits_;
  Workbook workbook_;
  File waiting_;
  std::uint64_t flushed_ = 0;
  std::string buffer_;
  std::map<std::pair<Place::Kind, std::string>, Form> forms_;  // By folded name.
  std::uint64_t added_ = 0;
  std::uint64_t visits_ = 0;  // Each document is visited when it is added and when it is written.
  Document document_;
};

}  // namespace notestream::app
