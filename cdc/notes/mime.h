#pragma once

#include <string>
#include <string_view>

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

}  // namespace notestream::notes
