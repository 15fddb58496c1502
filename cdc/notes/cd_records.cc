#include "cdc/notes/cd_records.h"

#include <algorithm>

#include "cdc/notes/bytes.h"
#include "cdc/notes/lmbcs.h"

namespace notestream::notes {

std::optional<CdRecord> CdWalker::next() {
  if (rest_.empty()) return std::nullopt;
  std::uint32_t form = u8_at(rest_, 1);
  std::size_t header = 2;
  std::size_t size = form;
  if (form == 0xFF) {
    header = 4;
    size = u16_at(rest_, 2);
  } else if (form == 0) {
    header = 6;
    size = u32_at(rest_, 2);
  } else {
    form = 1;
  }
  if (size < header) throw Malformed("a rich text record is shorter than its header");
  const CdRecord record{.signature = static_cast<std::uint16_t>((form << 8U) | u8_at(rest_, 0)),
                        .bytes = slice(rest_, 0, size)};
  // The pad byte after an odd length can be missing at the end.
  rest_.remove_prefix(std::min(size + (size % 2), rest_.size()));
  return record;
}

bool append_cd_text(std::string& out, std::string_view value) {
  constexpr std::size_t kTextStart = 8;  // After the header and the font.
  bool exact = true;
  CdWalker walker(value);
  while (const std::optional<CdRecord> record = walker.next()) {
    if (record->signature == kCdParagraph) out += '\n';
    if (record->signature == kCdText && !append_lmbcs(out, slice_from(record->bytes, kTextStart)))
      exact = false;
  }
  return exact;
}

}  // namespace notestream::notes
