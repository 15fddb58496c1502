#include "app/reports/workbook.h"

#include <unistd.h>
#include <xlsxwriter.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <deque>
#include <limits>
#include <new>
#include <set>
#include <utility>
#include <vector>

#include "app/reports/cell_text.h"
#include "app/reports/spool.h"
#include "base/error.h"
#include "base/file.h"
#include "base/handle.h"
#include "proto/text.h"

namespace notestream::app {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::size_t kLongestCell = 32'767;
// Leaves room for the pointer to a text's next part.
constexpr std::size_t kLongestStart = kLongestCell - 128;
constexpr double kWidestColumn = 80;
constexpr double kFilterButtonWidth = 4;
// Not every reader takes ZIP64, so only a sheet that may pass 4 GiB gets it.
constexpr std::uint64_t kMostWithoutZip64 = 4'000'000'000;

// Excel takes 1900 for a leap year and other programs do not, so they agree only from March on.
constexpr std::chrono::sys_days kDayZero = 1899y / 12 / 30;
constexpr std::chrono::sys_days kFirstDay = 1900y / 3 / 1;
constexpr std::chrono::sys_days kLastDay = 9999y / 12 / 31;

// libxlsxwriter writes 16 digits. Excel shows zeros from the 16th on, which matters before the decimal point.
bool fits_cell(double value) {
  const double size = std::abs(value);
  if (value != 0 && !(size >= std::numeric_limits<double>::min() && size < 1e308)) return false;
  std::array<char, 32> digits{};
  const auto written =
      std::to_chars(digits.begin(), digits.end(), value, std::chars_format::general, size < 1e15 ? 16 : 15);
  double read = 0;
  std::from_chars(digits.data(), written.ptr, read);
  return read == value;
}

// A new file that is removed again unless it has been renamed.
struct Draft {
  explicit Draft(const fs::path& folder)
      : file(File::create_new(
            folder / fmt::format(".workbook-{}-{}", ::getpid(), now().time_since_epoch().count()))) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { ::unlink(file.path().c_str()); }

  File file;
};

}  // namespace

struct Workbook::Parts {
  explicit Parts(const fs::path& file) : path(file), folder(fs::absolute(file).parent_path()), spool(folder) {
    lxw_workbook_options options{};
    options.constant_memory = LXW_TRUE;
    options.tmpdir = folder.data();
    book.reset(workbook_new_opt(path.c_str(), &options));
    if (!book) throw std::bad_alloc();
    header = add_format("@");
    format_set_bold(header);
    // With this format, a text stays one even when somebody edits its cell.
    text = add_format("@");
    whole = add_format("0");
    instant = add_format("yyyy-mm-dd hh:mm:ss.00");
    date = add_format("yyyy-mm-dd");
    clock = add_format("hh:mm:ss.00");
  }

  lxw_format* add_format(const char* pattern) const;
  Sheet& add_sheet(std::string_view name, std::span<const Column> columns);
  void continue_text(const Sheet& from, std::size_t column, std::string_view rest, std::string& pointer);
  void check(lxw_error result) const {
    spool.check();
    if (result != LXW_NO_ERROR) throw Error("cannot write {}: {}", path.string(), lxw_strerror(result));
  }

  fs::path path;
  std::string folder;
  Spool spool;
  Handle<lxw_workbook, lxw_workbook_free> book;
  lxw_format* header = nullptr;
  lxw_format* text = nullptr;
  lxw_format* whole = nullptr;
  lxw_format* instant = nullptr;
  lxw_format* date = nullptr;
  lxw_format* clock = nullptr;
  std::deque<Sheet> sheets;
  std::set<std::string> folded_names{fold_name("History")};  // Excel keeps that one for itself.
  Sheet* long_texts = nullptr;
  std::string cell;
  Counts counts;
};

lxw_format* Workbook::Parts::add_format(const char* pattern) const {
  lxw_format* format = workbook_add_format(book.get());
  if (format == nullptr) throw std::bad_alloc();
  format_set_num_format(format, pattern);
  return format;
}

Workbook::Sheet& Workbook::Parts::add_sheet(std::string_view name, std::span<const Column> columns) {
  std::string legal = legal_sheet_name(name, "");
  for (int number = 2; !folded_names.insert(fold_name(legal)).second; ++number) {
    legal = legal_sheet_name(name, fmt::format(" ({})", number));
  }
  if (columns.empty() || columns.size() > kMostColumns) check(LXW_ERROR_WORKSHEET_INDEX_OUT_OF_RANGE);
  std::FILE* stream = spool.open();
  lxw_worksheet* sheet = workbook_add_worksheet(book.get(), legal.c_str());
  if (sheet == nullptr) throw Error("cannot add the sheet {} to {}", legal, path.string());
  static_cast<void>(std::fclose(sheet->optimize_tmpfile));
  sheet->file = sheet->optimize_tmpfile = stream;

  worksheet_freeze_panes(sheet, 1, 0);
  for (lxw_col_t index = 0; const Column& column : columns) {
    const double width =
        std::max(column.width, static_cast<double>(column.title.size()) + kFilterButtonWidth);
    check(worksheet_set_column(sheet, index, index, std::min(width, kWidestColumn), nullptr));
    cell.clear();
    append_cell_text(cell, column.title, kLongestCell);
    check(worksheet_write_string(sheet, 0, index++, cell.c_str(), header));
  }
  return sheets.emplace_back(Sheet(*this, sheet, std::move(legal), columns.size()));
}

void Workbook::Parts::continue_text(const Sheet& from, std::size_t column, std::string_view rest,
                                    std::string& pointer) {
  std::vector<std::string_view> pieces;
  while (!rest.empty()) {
    cell.clear();
    pieces.push_back(rest.substr(0, append_cell_text(cell, rest, kLongestCell)));
    rest.remove_prefix(pieces.back().size());
  }
  if (long_texts == nullptr || long_texts->rows() + pieces.size() > kMostRows) {
    long_texts = &add_sheet("Long texts", {{{"Sheet", 32}, {"Cell", 12}, {"Part"}, {"Text", kWidestColumn}}});
  }
  pointer += fmt::format(" [continues in {} more {} from '{}'!D{}]", pieces.size(),
                         pieces.size() == 1 ? "cell" : "cells", long_texts->name(), long_texts->rows() + 2);
  std::array<char, LXW_MAX_CELL_NAME_LENGTH> place{};
  lxw_rowcol_to_cell(place.data(), from.rows_, static_cast<lxw_col_t>(column));
  for (int part = 2; const std::string_view piece : pieces) {
    long_texts->add_row();
    long_texts->text(0, from.name());
    long_texts->text(1, place.data());
    long_texts->number(2, part++);
    long_texts->text(3, piece);
  }
  ++counts.long_texts;
}

Workbook::Sheet::Sheet(Parts& parts, lxw_worksheet* sheet, std::string name, std::size_t columns)
    : parts_(&parts), sheet_(sheet), name_(std::move(name)), columns_(columns) {}

void Workbook::Sheet::text(std::size_t column, std::string_view value) {
  if (value.empty()) return;
  std::string& cell = parts_->cell;
  cell.clear();
  if (append_cell_text(cell, value, kLongestCell) < value.size()) {
    std::string start;
    const std::size_t used = append_cell_text(start, value, kLongestStart);
    parts_->continue_text(*this, column, value.substr(used), start);
    cell = start;
  }
  parts_->check(
      worksheet_write_string(sheet_, rows_, static_cast<lxw_col_t>(column), cell.c_str(), parts_->text));
}

void Workbook::Sheet::number(std::size_t column, double value) {
  if (!fits_cell(value)) {
    std::string exact;
    append_number(exact, value);
    ++parts_->counts.values_as_text;
    text(column, exact);
    return;
  }
  // The general format would show a long identifier as 1.23457E+11.
  const bool long_whole = std::abs(value) >= 1e11 && std::abs(value) < 1e15 && value == std::trunc(value);
  parts_->check(worksheet_write_number(sheet_, rows_, static_cast<lxw_col_t>(column), value,
                                       long_whole ? parts_->whole : nullptr));
}

void Workbook::Sheet::time(std::size_t column, const Time& value) {
  if (!value.date && !value.clock) return;
  if (value.date && (*value.date < kFirstDay || *value.date > kLastDay)) {
    ++parts_->counts.values_as_text;
    text(column, value.text());
    return;
  }
  const std::chrono::duration<double, std::chrono::days::period> serial =
      value.date.value_or(kDayZero) - kDayZero + value.clock.value_or(Hundredths{});
  lxw_format* with_date = value.clock ? parts_->instant : parts_->date;
  parts_->check(worksheet_write_number(sheet_, rows_, static_cast<lxw_col_t>(column), serial.count(),
                                       value.date ? with_date : parts_->clock));
}

Workbook::Workbook(const fs::path& path) {
  if (fs::exists(fs::symlink_status(path))) {
    throw Error("{} exists already: remove it, or name another file", path.string());
  }
  parts_ = std::make_unique<Parts>(path);
}

Workbook::~Workbook() = default;

Workbook::Sheet& Workbook::add_sheet(std::string_view name, std::span<const Column> columns) {
  return parts_->add_sheet(name, columns);
}

Workbook::Counts Workbook::finish() {
  Parts& parts = *parts_;
  for (const Sheet& sheet : parts.sheets) {
    parts.check(
        worksheet_autofilter(sheet.sheet_, 0, 0, sheet.rows_, static_cast<lxw_col_t>(sheet.columns_ - 1)));
  }
  const Draft draft(parts.folder);
  // The library takes the name when it starts, but opens the file only now.
  char* name = lxw_strdup(draft.file.path().c_str());
  std::free(
      const_cast<char*>(std::exchange(parts.book->filename, name)));  // NOLINT(*-no-malloc,*-const-cast)
  parts.book->options.use_zip64 = parts.spool.size() > kMostWithoutZip64 ? LXW_TRUE : LXW_FALSE;
  parts.check(workbook_close(parts.book.release()));
  if (::fsync(draft.file.descriptor()) != 0) parts.check(LXW_ERROR_ZIP_FILE_OPERATION);
  // Claims the name, since not every file system can rename without replacing.
  File::create_new(parts.path);
  fs::rename(draft.file.path(), parts.path);
  return parts.counts;
}

}  // namespace notestream::app
