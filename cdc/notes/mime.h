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
};

// Appends the readable text of a MIME stream as valid UTF-8: of alternatives the plain one, of HTML what a
// reader sees, and no attachment. False, with nothing appended, when it is not MIME.
bool append_mime_text(std::string& out, std::string_view stream);

// Appends a body that Notes stored as a file, in the transfer encoding that the part's `head` announces.
void append_part_body(std::string& stream, std::string_view head, std::string_view file);

// Makes a MIME stream valid UTF-8 without zero bytes, by encoding the parts and headers that are not.
void make_mime_valid_text(std::string& stream);

// Takes the attached files out of an Item.mime. Its text and inline images stay, and a value without such
// files is left as it is.
void remove_attached_files(std::string& mime);

struct InlineImage {
  std::string id;  // What follows cid: in the HTML.
  std::string_view type;
  std::string file;
};

// A 7-bit entity that depends on the arguments alone: text/html, or multipart/related when there are images.
std::string pack_html(std::string_view html, const std::vector<InlineImage>& images);
// multipart/mixed, of two entities.
std::string pack_mixed(std::string_view first, std::string_view second);

struct MailHeader {
  std::string item_name;        // As Notes names it, such as SendTo for To.
  std::string text;             // Decoded, as valid UTF-8.
  std::optional<Instant> time;  // Of a valid Date header.
};

// The headers of a message, without those that only describe its body.
std::vector<MailHeader> mail_headers(std::string_view stream);

}  // namespace notestream::notes
