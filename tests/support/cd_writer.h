#pragma once

#include <string>

#include "cdc/notes/cd_records.h"
#include "tests/support/notes_encoding.h"

// Rich text records as Notes stores them.
namespace notestream::testing::cd {

inline std::string record(std::uint16_t signature, const std::string& data = "") {
  const unsigned form = signature >> 8U;
  std::string out(1, static_cast<char>(signature));
  put<std::uint8_t>(out, form == 1 ? data.size() + 2 : form);
  if (form == 0xFF) put<std::uint16_t>(out, data.size() + 4);
  if (form == 0) put<std::uint32_t>(out, data.size() + 6);
  return out + data + std::string(data.size() % 2, '\0');
}

inline std::string paragraph() { return record(notes::kCdParagraph); }

inline std::string text(const std::string& lmbcs, char effects = 0, char face = 1) {
  return record(notes::kCdText, std::string{face, effects, 0, 10} + lmbcs);
}

inline std::string hotspot(int kind, int flags, const std::string& data, const std::string& content) {
  std::string head;
  put<std::uint16_t>(head, kind);
  put<std::uint32_t>(head, flags);
  put<std::uint16_t>(head, data.size());
  return record(notes::kCdHotspotBegin, head + data) + content + record(notes::kCdHotspotEnd);
}

inline std::string link(const std::string& url, const std::string& content) {
  return hotspot(11, 0x1000, url + '\0', content);
}

inline std::string cell(char row, char column, char flags = 0, char rows = 0, char columns = 0) {
  return record(notes::kCdTableCell, {row, column, 0, 0, 0, 0, 0, 0, 0, flags, 0, 0, rows, columns, 0, 0});
}

inline std::string table(const std::string& cells) {
  return record(notes::kCdTableBegin) + cells + record(notes::kCdTableEnd);
}

}  // namespace notestream::testing::cd
