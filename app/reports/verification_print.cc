// A verification on the terminal, as JSON, and as a report.

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/reports/file_names.h"
#include "app/reports/verification.h"
#include "app/reports/workbook.h"
#include "base/file.h"
#include "cdc/notes/rich_text/style.h"
#include "sinks/rules.h"

namespace notestream::app {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;
using sinks::Difference;
using Row = std::vector<std::string>;

struct Table {
  std::string title;
  Row header;
  std::vector<Row> rows;
  enum class Cells : std::uint8_t { kText, kCounts, kSideBySide } cells = Cells::kText;
};

std::string form_text(const Place& place) {
  return (place.form().empty() ? "(no form)" : one_line(place.form())) +
         (place.kind() == Place::DOCUMENT ? "" : " (" + sinks::kind_name(place.kind()) + ")");
}

const char* kind_text(Difference::Kind kind) {
  using enum Difference::Kind;
  if (kind == kMissingRow) return "missing";
  if (kind == kSurplusRow) return "surplus";
  return kind == kValue ? "value" : "attachment";
}

std::vector<Verification::Form> sorted_forms(const Verification& verification) {
  auto forms = verification.forms;
  std::erase_if(forms, [](const auto& form) { return form.counts.notes + form.counts.sql == 0; });
  std::ranges::sort(forms, {},
                    [](const auto& form) { return std::pair(form.place.kind(), form.place.form()); });
  return forms;
}

Table counts_table(const Verification& verification) {
  Table table{.title = "Forms",
              .header = {"Form", "Notes", "SQL", "Missing", "Differing", "Surplus", "On its way"},
              .cells = Table::Cells::kCounts};
  for (const auto& [place, counts] : sorted_forms(verification)) {
    Row& row = table.rows.emplace_back(Row{form_text(place)});
    for (const auto count :
         {counts.notes, counts.sql, counts.missing, counts.differing, counts.surplus, counts.on_its_way}) {
      row.push_back(std::to_string(count));
    }
  }
  return table;
}

bool is_whole_row(const Difference& difference) {
  return difference.kind == Difference::Kind::kMissingRow || difference.kind == Difference::Kind::kSurplusRow;
}

Row detail_row(const Difference& difference) {
  Row row{difference.unid.text(), form_text(difference.place), kind_text(difference.kind)};
  if (is_whole_row(difference)) return row;
  row.insert(row.end(),
             {difference.name, difference.in_notes.value_or("(none)"), difference.in_sql.value_or("(none)")});
  return row;
}

// The verdict, and all that limits it.
Row summary(const Settings& settings, const Verification& verification) {
  const Verification::Counts total = verification.total();
  Row lines{fmt::format(
      "{}: {} {}: {} compared, {} missing, {} differing, {} surplus, {} on their way, {} unreadable",
      settings.name, sinks::describe_target(settings.sink.url),
      verification.equal() ? "equals the source" : "is not proven equal to the source", total.notes,
      total.missing, total.differing, total.surplus, total.on_its_way, verification.failed)};
  if (!settings.verify.unids.empty()) {
    lines.push_back(fmt::format("This covers only the documents of {}.",
                                settings.verify.sample > 0 ? "--sample" : "--unid"));
  }
  if (!verification.incomplete.empty()) {
    lines.push_back(fmt::format(
        "The source's listing proves no row surplus, since {}. Rows without a listed document: {}.",
        verification.incomplete, verification.unproven));
  }
  if (verification.repaired > 0)
    lines.push_back(fmt::format("Sent again or removed by --repair: {}.", verification.repaired));
  if (total.on_its_way > 0) {
    lines.emplace_back("To deliver what is on its way, run notestream sync, or capture and then apply.");
  }
  if (std::max({verification.faults.size(), verification.on_their_way.size(),
                verification.unreadable.size()}) >= Verification::kMostDetails) {
    lines.push_back(
        fmt::format("Each list ends after {} entries; the counts are complete.", Verification::kMostDetails));
  }
  return lines;
}

std::vector<Table> report_tables(const Settings& settings, const Verification& verification) {
  const Row wide{"UNID", "Form", "Difference", "Name", "Notes", "SQL"};
  Table result{.title = "Result", .header = {"Verified at " + Time::of(now()).text()}};
  for (const std::string& line : summary(settings, verification)) result.rows.push_back({line});
  Table rows{.title = "Missing and surplus", .header = {wide.begin(), wide.begin() + 3}};
  Table values{.title = "Values", .header = wide, .cells = Table::Cells::kSideBySide};
  Table late{.title = "On their way", .header = wide, .cells = Table::Cells::kSideBySide};
  Table unreadable{.title = "Unreadable", .header = {"UNID", "Reason"}};
  for (const Difference& fault : verification.faults)
    (is_whole_row(fault) ? rows : values).rows.push_back(detail_row(fault));
  for (const Difference& change : verification.on_their_way) late.rows.push_back(detail_row(change));
  for (const auto& [unid, reason] : verification.unreadable) unreadable.rows.push_back({unid.text(), reason});
  std::vector<Table> tables{result, counts_table(verification)};
  for (Table* table : {&rows, &values, &late, &unreadable}) {
    if (!table->rows.empty()) tables.push_back(std::move(*table));
  }
  return tables;
}

// What the two values of a row start with, what lies between, and what both end with.
std::array<std::string_view, 3> split_at_difference(std::string_view text, std::string_view other) {
  const auto inside_character = [text](std::size_t at) {
    return at < text.size() && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80U;
  };
  auto start = static_cast<std::size_t>(std::ranges::mismatch(text, other).in1 - text.begin());
  std::size_t end = text.size();
  for (std::size_t rest = other.size(); end > start && rest > start && text[end - 1] == other[rest - 1];
       --rest)
    --end;
  while (start > 0 && inside_character(start)) --start;
  while (inside_character(end)) ++end;
  return {text.substr(0, start), text.substr(start, end - start), text.substr(end)};
}

constexpr std::size_t kNotesColumn = 4;

std::array<std::string_view, 3> marked(const Row& row, std::size_t column) {
  return split_at_difference(row[column], row[column == kNotesColumn ? column + 1 : kNotesColumn]);
}

void append_cells(std::string& html, const Table& table, const Row& row) {
  for (std::size_t column = 0; column < row.size(); ++column) {
    std::array<std::string_view, 3> parts{row[column]};
    if (table.cells == Table::Cells::kSideBySide && column >= kNotesColumn) parts = marked(row, column);
    if (table.cells == Table::Cells::kCounts && column >= 3 && row[column] != "0")
      std::swap(parts[0], parts[1]);
    html += "<td>";
    notes::append_escaped(html, parts[0]);
    if (!parts[1].empty()) {
      html += "<mark>";
      notes::append_escaped(html, parts[1]);
      html += "</mark>";
    }
    notes::append_escaped(html, parts[2]);
    html += "</td>";
  }
}

void write_html(const std::vector<Table>& tables, const fs::path& path) {
  std::string html = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>notestream verify</title>
<style>body{font:14px sans-serif;margin:2em}table{border-collapse:collapse}th{background:#eee}mark{background:#fbb}
td,th{border:1px solid #bbb;padding:.3em .6em;text-align:left;vertical-align:top;white-space:pre-wrap}
td:nth-child(n+5){overflow-wrap:anywhere}</style>
</head><body><h1>notestream verify</h1>
)";
  for (const Table& table : tables) {
    html += fmt::format("<h2>{}</h2>\n<table><tr><th>{}</th></tr>\n", table.title,
                        fmt::join(table.header, "</th><th>"));
    for (const Row& row : table.rows) {
      html += "<tr>";
      append_cells(html, table, row);
      html += "</tr>\n";
    }
    html += "</table>\n";
  }
  File::create_new(path).append(html + "</body></html>\n");
}

void add_sheet(Workbook& workbook, const Table& table) {
  const bool counts = table.cells == Table::Cells::kCounts;
  const bool side_by_side = table.cells == Table::Cells::kSideBySide;
  std::vector<Workbook::Column> columns;
  columns.reserve(table.header.size());
  for (const std::string& title : table.header)
    columns.push_back({title, counts && !columns.empty() ? 12.0 : 36.0});
  if (side_by_side) columns.insert(columns.end(), {{"Only in Notes", 36}, {"Only in SQL", 36}});
  Workbook::Sheet& sheet = workbook.add_sheet(table.title, columns);
  for (const Row& row : table.rows) {
    sheet.add_row();
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (counts && column > 0) {
        sheet.number(column, std::stod(row[column]));
      } else {
        sheet.text(column, row[column]);
      }
      if (side_by_side && column >= kNotesColumn) sheet.text(column + 2, marked(row, column)[1]);
    }
  }
}

void add_counts(Json& json, const Verification::Counts& counts) {
  json.update({{"notes", counts.notes},
               {"sql", counts.sql},
               {"missing", counts.missing},
               {"differing", counts.differing},
               {"surplus", counts.surplus},
               {"on_its_way", counts.on_its_way}});
}

Json place_json(const Place& place) {
  return {{"form", place.form()}, {"kind", sinks::kind_name(place.kind())}};
}

Json details_json(const std::vector<Difference>& differences) {
  Json list = Json::array();
  for (const Difference& difference : differences) {
    Json& json = list.emplace_back(place_json(difference.place));
    json.update({{"unid", difference.unid.text()}, {"difference", kind_text(difference.kind)}});
    if (is_whole_row(difference)) continue;
    json["name"] = difference.name;
    json["notes"] = difference.in_notes ? Json(*difference.in_notes) : Json();
    json["sql"] = difference.in_sql ? Json(*difference.in_sql) : Json();
  }
  return list;
}

void print_json(const Settings& settings, const Verification& verification) {
  Json json{{"name", settings.name},
            {"target", sinks::describe_target(settings.sink.url)},
            {"equal", verification.equal()}};
  add_counts(json, verification.total());
  json.update({{"failed", verification.failed},
               {"unproven", verification.unproven},
               {"incomplete", verification.incomplete.empty() ? Json() : Json(verification.incomplete)},
               {"repaired", verification.repaired},
               {"forms", Json::array()},
               {"faults", details_json(verification.faults)},
               {"changes_on_their_way", details_json(verification.on_their_way)},
               {"unreadable", Json::array()}});
  for (const auto& [place, counts] : sorted_forms(verification))
    add_counts(json["forms"].emplace_back(place_json(place)), counts);
  for (const auto& [unid, reason] : verification.unreadable) {
    json["unreadable"].push_back({{"unid", unid.text()}, {"reason", reason}});
  }
  fmt::print("{}\n", json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void print_details(std::string_view title, const std::vector<Difference>& differences) {
  constexpr std::size_t kMostLines = 20;
  if (differences.empty()) return;
  fmt::print("\n{}:\n", title);
  for (const Difference& difference :
       std::span(differences).first(std::min(kMostLines, differences.size()))) {
    const Row row = detail_row(difference);
    fmt::print("  {} {}: {}", row[0], row[1], row[2]);
    if (!is_whole_row(difference)) {
      fmt::print(" {}: {:.60} in Notes, {:.60} in SQL", one_line(row[3]), one_line(row[4]), one_line(row[5]));
    }
    fmt::print("\n");
  }
  if (differences.size() > kMostLines) fmt::print("  and more: see --report or --json\n");
}

}  // namespace

void print_verification(const Settings& settings, const Verification& verification) {
  if (settings.json) {
    print_json(settings, verification);
    return;
  }
  Table table = counts_table(verification);
  table.rows.insert(table.rows.begin(), table.header);
  std::size_t width = 0;
  for (const Row& row : table.rows) width = std::max(width, row[0].size());
  for (const Row& row : table.rows)
    fmt::print("{:<{}} {:>10}\n", row[0], width, fmt::join(row.begin() + 1, row.end(), " "));
  print_details("Faults", verification.faults);
  print_details("On their way", verification.on_their_way);
  fmt::print("\n{}\n", fmt::join(summary(settings, verification), "\n"));
}

void check_report_path(const fs::path& path) {
  if (!has_ending(path, ".xlsx") && !has_ending(path, ".html")) {
    throw UsageError("--report: {} must end in .xlsx or .html", path.string());
  }
  if (fs::exists(fs::symlink_status(path))) {
    throw UsageError("--report: {} exists: choose another name, or remove it", path.string());
  }
  if (path.has_parent_path() && !fs::is_directory(path.parent_path())) {
    throw UsageError("--report: there is no folder {}", path.parent_path().string());
  }
}

void write_report(const Settings& settings, const Verification& verification) {
  const std::vector<Table> tables = report_tables(settings, verification);
  if (has_ending(settings.verify.report, ".html")) {
    write_html(tables, settings.verify.report);
    return;
  }
  Workbook workbook(settings.verify.report);
  for (const Table& table : tables) add_sheet(workbook, table);
  workbook.finish();
}

}  // namespace notestream::app
