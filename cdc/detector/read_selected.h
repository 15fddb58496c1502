#pragma once

#include <functional>
#include <string_view>

#include "cdc/detector/filter.h"
#include "cdc/sources/source.h"

namespace notestream::cdc {

struct DocumentVisitor {
  std::function<void(Document&)> read;
  std::function<void(const Unid&, std::string_view reason)> unreadable;
};

// Gives every live document that a detector with this filter would send, as it would send it, and needs no
// state. The source must be open.
ScanResult read_selected(Source& source, Filter& filter, const DocumentVisitor& visitor, Task& task);

}  // namespace notestream::cdc
