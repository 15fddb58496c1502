#pragma once

#include <vector>

#include "cdc/notes/designs.h"
#include "cdc/sources/dxl/export_files.h"

namespace notestream::dxl {

// The forms, subforms and shared fields of an export, whether spelt as elements or as raw notes.
std::vector<notes::DesignNote> read_design_notes(const ExportFiles& files, Task& task);

}  // namespace notestream::dxl
