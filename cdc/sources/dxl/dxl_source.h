#pragma once

#include <memory>

#include "cdc/sources/source.h"

namespace notestream::cdc {

// A DXL export: one file, or a folder of them. A scan lists nothing before all of it has proved well-formed.
std::unique_ptr<Source> make_dxl_source(const SourceOptions& options);

}  // namespace notestream::cdc
