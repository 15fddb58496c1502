#include "cdc/notes/rich_text/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace notestream::notes {
namespace {

// What a covered cell holds moves into the next merged one. With none left, the cell stays.
void drop_covered(std::vector<Cell>& cells) {
  std::vector<Cell*> waiting;
  for (Cell& cell : cells) {
    if (cell.covered) {
      waiting.push_back(&cell);
    } else if (cell.rows > 1 || cell.columns > 1) {
      std::string moved;
      for (const Cell* covered : waiting) {
        if (covered->has_content) moved += covered->html;
      }
      cell.html.insert(0, moved);
      waiting.clear();
    }
  }
  for (Cell* cell : waiting) cell->covered = false;
  std::erase_if(cells, [](const Cell& cell) { return cell.covered; });
}

void append_cell(std::string& html, const Cell& cell) {
  html += "<td";
  if (cell.rows > 1) html += fmt::format(" rowspan=\"{}\"", cell.rows);
  if (cell.columns > 1) html += fmt::format(" colspan=\"{}\"", cell.columns);
  html += " style=\"";
  if (cell.has_border) html += "border:1px solid #888;";
  if (cell.width > 0 && cell.columns == 1) html += fmt::format("width:{}px;", cell.width / kTwipsPerPixel);
  if (cell.background) html += fmt::format("background:#{:06x};", *cell.background);
  html += "\">";
  html += cell.html;
  html += "</td>";
}

}  // namespace

void append_table(std::string& html, std::vector<Cell> cells) {
  if (cells.empty()) return;
  drop_covered(cells);
  std::vector<const Cell*> ordered;
  ordered.reserve(cells.size());
  for (const Cell& cell : cells) ordered.push_back(&cell);
  std::ranges::sort(ordered, {}, [](const Cell* cell) { return std::tuple(cell->row, cell->column, cell); });
  html += "<table><tr>";
  unsigned row = ordered.front()->row;
  for (const Cell* cell : ordered) {
    // A row that merged cells cover whole still counts in their spans.
    for (; row < cell->row; ++row) html += "</tr>\n<tr>";
    append_cell(html, *cell);
  }
  html += "</tr></table>\n";
}

}  // namespace notestream::notes
