#pragma once

#include <functional>
#include <string_view>

#include "cdc/detector/filter.h"
#include "cdc/sources/source.h"

namespace notestream::cdc {

struct DocumentVisitor {
  std::function<void(Document&)> read;
  std::function<void(const Unid&, std::string_view reason)> unreadable;
  // The rest is optional. This one sees every note, stubs too; false leaves a document unread.
  std::function<bool(const Note&)> wanted = {};
  // For each document that was read, just before `read` if it is selected.
  std::function<void(const Note&, bool selected)> judged = {};
};

// Gives every live document that a detector with this filter would send, as it would send it, and needs no
// state. The source must be open.
ScanResult read_selected(Source& source, Filter& filter, const DocumentVisitor& visitor, Task& task);

}  // namespace notestream::cdc
