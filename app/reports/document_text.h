#pragma once

#include <string>
#include <vector>

#include "proto/event.h"

// A document as people read it.
namespace notestream::app {

struct Line {
  std::string label;
  std::string value;
};

// What a document has beside its items: its identity, its times and the list of its attachments.
std::vector<Line> header_lines(const Document& document);
// A line for each value. Of rich text the plain text, and bytes in base64.
std::string item_text(const Item& item);
std::string unavailable_text(v1::Unavailable reason);

}  // namespace notestream::app
