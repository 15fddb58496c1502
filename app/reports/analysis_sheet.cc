// An analysis as the table that --mapping reads.

#include <algorithm>
#include <functional>
#include <variant>

#include "app/reports/analysis.h"
#include "app/reports/file_names.h"
#include "app/reports/workbook.h"
#include "base/file.h"
#include "proto/text.h"
#include "sinks/rules.h"

namespace notestream::app {
namespace {

namespace fs = std::filesystem;

using Cell = std::variant<std::string, std::uint64_t>;
using Row = std::vector<Cell>;
using RowWriter = std::function<void(const Row&)>;

std::vector<Workbook::Column> header() {
  std::vector<Workbook::Column> columns{
      {"Form", 24},   {"Kind", 10},     {"Item", 28},        {"Keep"},         {"Table", 22},
      {"Column", 28}, {"Pin type", 14}, {"Index"},           {"Design type"},  {"Documents"},
      {"Empty"},      {"Most values"},  {"Greatest length"}, {"Always empty"}, {"Always same"}};
  for (std::size_t type = 0; type < Item::Type_ARRAYSIZE; ++type) {
    std::string title = "As " + type_text(type);
    std::ranges::replace(title, '_', ' ');
    columns.push_back({std::move(title)});
  }
  columns.insert(columns.end(), {{"Type", 16}, {"SQL type", 22}, {"SQL table", 22}, {"SQL column", 28}});
  return columns;
}

std::string yes_no(bool value) { return value ? "yes" : "no"; }
std::string name_of(const std::optional<sinks::PinnedType>& type) { return type ? type->name() : ""; }

Row item_row(const FormAnalysis& form, const ItemAnalysis& item) {
  Row row{form.rule.place.form(),
          sinks::kind_name(form.rule.place.kind()),
          item.rule.item,
          yes_no(item.rule.keep),
          "",
          item.rule.column,
          name_of(item.rule.type),
          yes_no(item.rule.index),
          name_of(item.rule.declared),
          item.documents,
          item.documents - item.filled,
          item.most_values,
          item.greatest_length,
          yes_no(item.filled == 0),
          yes_no(form.always_same(item))};
  row.insert(row.end(), item.by_type.begin(), item.by_type.end());
  const sinks::Plan::Column planned = item.planned.value_or(sinks::Plan::Column());
  row.insert(row.end(), {planned.type, planned.sql_type, planned.table, planned.column});
  return row;
}

void for_each_row(const Analysis& analysis, const RowWriter& write) {
  const std::size_t columns = header().size();
  for (const auto& [key, form] : analysis.forms()) {
    const auto& rule = form.rule;
    Row row{rule.place.form(),
            sinks::kind_name(rule.place.kind()),
            "",
            yes_no(rule.keep),
            rule.table,
            "",
            "",
            "",
            "",
            form.documents};
    row.resize(columns);
    row[columns - 2] = form.planned_table;
    write(row);
    for (const auto& [name, item] : form.items) {
      // A row without an item is the form's own.
      if (name.find_first_not_of(" \t\r\n") != std::string::npos) write(item_row(form, item));
    }
  }
}

void add_row(Workbook::Sheet& sheet, const Row& row) {
  sheet.add_row();
  for (std::size_t column = 0; column < row.size(); ++column) {
    if (const auto* number = std::get_if<std::uint64_t>(&row[column])) {
      sheet.number(column, static_cast<double>(*number));
    } else if (const auto& text = std::get<std::string>(row[column]); !text.empty()) {
      sheet.text(column, text);
    }
  }
}

void add_help(Workbook& workbook) {
  Workbook::Sheet& sheet =
      workbook.add_sheet("Help", std::vector<Workbook::Column>{{"Heading", 24}, {"Meaning", 120}});
  for (
      const Row& row : std::vector<Row>{
          {"",
           "Edit the first sheet, and give this file, or a CSV saved from it, to notestream sync --mapping."},
          {"Form, Kind, Item", "What the row is about. A row without an item is about the whole form."},
          {"Keep", "Write no to leave the form or the item out."},
          {"Table", "In a form's row. Forms with the same table are merged. Empty means the usual name."},
          {"Column", "In an item's row. Empty means the usual name."},
          {"Pin type",
           "One of integer, decimal(12,2), number, text, text(40), instant, date, time, list. A value that "
           "does not fit is kept beside the column."},
          {"Index", "Write yes for an index on the column."},
          {"Design type", "The field's type in the form's design. It gets a column even without any value."},
          {"Documents", "How many have the form, or the item. From here on, edits have no effect."},
          {"Empty, As ...", "Of those documents, how many have the item empty, and how many with each type."},
          {"Most values", "In one document."},
          {"Greatest length", "Of one text, in characters."},
          {"Always same", "The form has several documents, and all have the same value."},
          {"Type, SQL ...", "What the item gets in the target that was analyzed, by default SQLite."}}) {
    add_row(sheet, row);
  }
}

void write_workbook(const Analysis& analysis, const fs::path& path) {
  Workbook workbook(path);
  Workbook::Sheet& sheet = workbook.add_sheet("Mapping", header());
  for_each_row(analysis, [&sheet](const Row& row) { add_row(sheet, row); });
  add_help(workbook);
  workbook.finish();
}

std::string csv_field(const Cell& cell) {
  if (const auto* number = std::get_if<std::uint64_t>(&cell)) return std::to_string(*number);
  std::string text = std::get<std::string>(cell);
  // An apostrophe keeps a spreadsheet from taking the text for a formula.
  const std::size_t sign = text.find_first_of("=+-@\t\r");
  if (sign != std::string::npos && sign == text.find_first_not_of('\'')) text.insert(0, "'");
  if (text.find_first_of("\",;\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

void write_csv(const Analysis& analysis, const fs::path& path) {
  // Without the byte order mark, Excel reads the system's code page.
  std::string text = "\xEF\xBB\xBF";
  const auto append = [&text](const Row& row) {
    for (const Cell& cell : row) text.append(csv_field(cell)).append(&cell == &row.back() ? "\r\n" : ",");
  };
  Row titles;
  for (const Workbook::Column& column : header()) titles.emplace_back(column.title);
  append(titles);
  for_each_row(analysis, append);
  File file = File::create_new(path);
  try {
    file.append(text);
  } catch (const Error&) {
    std::error_code ignored;
    fs::remove(path, ignored);
    throw;
  }
}

}  // namespace

void check_analysis_path(const fs::path& path) {
  if (!has_ending(path, ".xlsx") && !has_ending(path, ".csv")) {
    throw UsageError("--out: {} must end in .xlsx or .csv", path.string());
  }
  if (fs::exists(fs::symlink_status(path))) {
    throw UsageError("--out: {} exists, and may hold edits: choose another name, or remove it",
                     path.string());
  }
  if (path.has_parent_path() && !fs::is_directory(path.parent_path())) {
    throw UsageError("--out: there is no folder {}", path.parent_path().string());
  }
}

void write_analysis(const Analysis& analysis, const fs::path& path) {
  (has_ending(path, ".csv") ? write_csv : write_workbook)(analysis, path);
}

}  // namespace notestream::app
