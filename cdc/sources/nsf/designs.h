#pragma once

#include <string>
#include <vector>

#include "cdc/notes/designs.h"
#include "cdc/sources/nsf/database_file.h"

namespace notestream::cdc::nsf {

// The forms, subforms and shared fields. One that cannot be read is named in a warning, with `path`.
std::vector<notes::DesignNote> read_design_notes(DatabaseFile& file, const std::string& path, Task& task);

}  // namespace notestream::cdc::nsf
