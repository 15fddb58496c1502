#include "app/agent/mapping_rows.h"

#include <algorithm>
#include <array>
#include <map>

#include "app/sheets/sheet.h"
#include "base/error.h"
#include "proto/text.h"
#include "sinks/names.h"

namespace notestream::app {
namespace {

using sheets::Cell;
using sheets::Row;
using sheets::Sheet;

constexpr std::uint64_t kMostRowsAboveHeader = 100;
constexpr std::size_t kMostRows = 250'000;
constexpr std::size_t kMostCellBytes = 1000;

struct Field {
  std::string_view header;
  std::string MappingRow::* text;
};

constexpr auto kFields = std::to_array<Field>({{"Form", &MappingRow::form},
                                               {"Item", &MappingRow::item},
                                               {"Kind", &MappingRow::kind},
                                               {"Keep", &MappingRow::keep},
                                               {"Table", &MappingRow::table},
                                               {"Column", &MappingRow::column},
                                               {"Pin type", &MappingRow::pin_type},
                                               {"Index", &MappingRow::index},
                                               {"Design type", &MappingRow::design_type}});

// Also without the no-break spaces that come with pasted text.
std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\u00A0", "\u200B", "\uFEFF"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

// CSV has an apostrophe before what could pass for a formula. It stays when that file is saved as a workbook.
std::string_view unguarded(std::string_view text) {
  const bool guarded = text.starts_with('\'') && text.find_first_of("=+-@\t\r") == 1;
  return text.substr(guarded ? 1 : 0);
}

std::string letters_of(std::string_view header) {
  std::string letters = sinks::plain_name(header);
  std::erase(letters, '_');
  return letters;
}

const Field* field_named(std::string_view header) {
  if (header.empty() || header.size() > kMostCellBytes) return nullptr;
  const std::string letters = letters_of(header);
  const auto* field =
      std::ranges::find(kFields, letters, [](const Field& f) { return letters_of(f.header); });
  return field == kFields.end() ? nullptr : field;
}

struct Header {
  const Sheet* sheet = nullptr;
  std::uint64_t row = 0;
  std::size_t width = 0;
  std::map<std::size_t, const Field*> fields;  // By column.

  auto count(const Field& field) const {
    return std::ranges::count_if(fields, [&](const auto& entry) { return entry.second == &field; });
  }
};

// At most one letter is wrong, missing or extra, or two are swapped.
bool resembles(std::string_view a, std::string_view b) {
  while (!a.empty() && b.starts_with(a.front())) {
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  while (!a.empty() && b.ends_with(a.back())) {
    a.remove_suffix(1);
    b.remove_suffix(1);
  }
  return std::max(a.size(), b.size()) <= 1 ||
         (a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0]);
}

// Other columns are ignored, so a mistyped Keep would quietly let through what was to be left out.
void refuse_typos(const Header& header, const Row& row) {
  for (const Field& field : kFields) {
    if (header.count(field) > 0) continue;
    for (const Cell& cell : row.cells) {
      if (cell.text.size() > kMostCellBytes || !resembles(letters_of(cell.text), letters_of(field.header)))
        continue;
      throw Error("{}, row {}: is '{}' meant to be {}? Write that, or another name", header.sheet->origin,
                  row.number, trimmed(cell.text), field.header);
    }
  }
}

// Without fields if the sheet has none.
Header header_of(const Sheet& sheet) {
  Header found;
  sheet.read([&](const Row& row) {
    Header header{.sheet = &sheet, .row = row.number, .width = row.cells.size(), .fields = {}};
    for (const Cell& cell : row.cells) {
      if (const Field* field = field_named(cell.text)) header.fields[cell.column] = field;
    }
    if (header.count(kFields[0]) > 0 && header.count(kFields[1]) > 0) found = std::move(header);
    return found.fields.empty() && row.number <= kMostRowsAboveHeader;
  });
  return found;
}

// Other sheets may list forms and items too, so the one with the most of a mapping's columns is it.
Header find_header(const std::filesystem::path& path, const std::vector<Sheet>& all) {
  Header best;
  const Sheet* rival = nullptr;
  for (const Sheet& sheet : all) {
    Header header = header_of(sheet);
    if (header.fields.size() == best.fields.size()) rival = &sheet;
    if (header.fields.size() <= best.fields.size()) continue;
    best = std::move(header);
    rival = nullptr;
  }
  if (best.sheet == nullptr) {
    throw Error(
        "{} has no header row with the columns Form and Item; start from the file that analyze --out writes",
        path.string());
  }
  if (rival != nullptr) {
    throw Error("both {} and {} look like the mapping; delete one of them", best.sheet->origin,
                rival->origin);
  }
  for (const Field& field : kFields) {
    if (best.count(field) < 2) continue;
    throw Error("{}, row {}: there are two columns {}; delete one", best.sheet->origin, best.row,
                field.header);
  }
  return best;
}

// False for an empty row, and for the header again.
bool fill(MappingRow& out, const Header& header, const Row& row) {
  if (!row.flaw.empty()) throw Error("{}: {}", out.origin, row.flaw);
  bool filled = false;
  for (const Cell& cell : row.cells) {
    const std::string_view text = trimmed(unguarded(trimmed(cell.text)));
    if (header.sheet->separated && cell.column >= header.width && !text.empty()) {
      throw Error(
          "{}: it has more cells than the header; put quotation marks around a cell that holds the separator",
          out.origin);
    }
    const auto known = header.fields.find(cell.column);
    if (known == header.fields.end()) continue;
    const Field& field = *known->second;
    if (!cell.flaw.empty()) throw Error("{}: {}: {}", out.origin, field.header, cell.flaw);
    const bool is_form = field.text == &MappingRow::form;
    const bool is_item = field.text == &MappingRow::item;
    if (is_form) out.exact_form = unguarded(cell.text);
    if (is_item) out.exact_item = unguarded(cell.text);
    if (cell.text.size() > kMostCellBytes ||
        (!is_form && !is_item && text.find_first_of("\r\n") != std::string_view::npos)) {
      throw Error("{}: {} must be one line of at most {} bytes", out.origin, field.header, kMostCellBytes);
    }
    out.*field.text = text;
    filled = filled || !text.empty();
  }
  return filled && !(same_name(out.form, "Form") && same_name(out.item, "Item") &&
                     (same_name(out.keep, "Keep") || same_name(out.column, "Column")));
}

}  // namespace

void read_mapping_rows(const std::filesystem::path& path,
                       const std::function<void(const MappingRow&)>& visit) {
  const std::vector<Sheet> all = sheets::open_sheets(path);
  const Header header = find_header(path, all);
  std::size_t count = 0;
  header.sheet->read([&](const Row& row) {
    if (row.number == header.row) refuse_typos(header, row);
    if (row.number <= header.row) return true;
    MappingRow out;
    out.origin = fmt::format("{}, row {}", header.sheet->origin, row.number);
    if (!fill(out, header, row)) return true;
    if (++count > kMostRows) {
      throw Error("{}: the limit is {} rows; delete those that change nothing", out.origin, kMostRows);
    }
    visit(out);
    return true;
  });
}

}  // namespace notestream::app
