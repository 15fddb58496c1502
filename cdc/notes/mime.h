#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/time.h"

namespace notestream::notes {

// One stored MIME item. The items of one name, joined in order, are a MIME stream.
struct MimePart {
  std::string_view head;  // The boundary and the headers.
  std::string_view body;
  bool body_is_file_name = false;  // The real body is the attachment of that name.

  // Throws Malformed.
  static MimePart parse(std::string_view value);
  // Whether the headers announce text that is not an attachment.
  bool is_inline_text() const;
};

// Appends the readable text of a MIME stream as valid UTF-8: of alternatives the plain one, of HTML what a
// reader sees, and no attachment. False, with nothing appended, when it is not MIME.
bool append_mime_text(std::string& out, std::string_view stream);

struct MailHeader {
  std::string item_name;        // As Notes names it, such as SendTo for To.
  std::string text;             // Decoded, as valid UTF-8.
  std::optional<Instant> time;  // Of a valid Date header.
};

// The headers of a message, without those that only describe its body.
std::vector<MailHeader> mail_headers(std::string_view stream);

}  // namespace notestream::notes
