#pragma once

#include <cstdlib>
#include <set>
#include <string>

#include "proto/event.h"

namespace notestream::fuzz {

// Ends the run unless a consumer could parse the document, which takes valid UTF-8, and trust its
// attachments.
inline void require_readable(const Document& document) {
  if (!Document().ParseFromString(document.SerializeAsString())) std::abort();
  std::set<std::string> names;
  for (const Attachment& attachment : document.attachments()) {
    const std::size_t size = attachment.unavailable() == v1::AVAILABLE ? attachment.size() : 0;
    if (attachment.content().size() != size || !names.insert(attachment.name()).second) std::abort();
  }
}

}  // namespace notestream::fuzz
