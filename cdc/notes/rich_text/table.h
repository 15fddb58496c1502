#pragma once

#include <string>
#include <vector>

#include "cdc/notes/rich_text/style.h"

namespace notestream::notes {

struct Cell {
  // Of its top left corner. Cells of one position keep their order.
  unsigned row = 0;
  unsigned column = 0;
  unsigned rows = 1;
  unsigned columns = 1;
  bool covered = false;  // By a merged cell that comes later.
  bool has_border = true;
  int width = 0;  // 0 when unknown.
  Colour background;

  // The renderer fills these.
  std::string html;
  bool has_content = false;
};

void append_table(std::string& html, std::vector<Cell> cells);

}  // namespace notestream::notes
