#pragma once

#include <memory>

#include "cdc/sources/source.h"

namespace notestream::cdc {

// Reads the .nsf or .ntf file at `options.location`, with no Notes or Domino. See docs/nsf.md.
std::unique_ptr<Source> make_nsf_source(const SourceOptions& options);

}  // namespace notestream::cdc
