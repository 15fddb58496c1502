#include "cdc/notes/cd_records.h"

#include <algorithm>

#include "cdc/notes/bytes.h"
#include "cdc/notes/lmbcs.h"

namespace notestream::notes {
namespace {

std::optional<CdRecord> record_at(std::string_view bytes) {
  if (bytes.size() < 2) return std::nullopt;
  std::uint32_t form = u8_at(bytes, 1);
  std::size_t header = 2;
  std::size_t size = form;
  if (form == 0xFF || form == 0) {
    header = form == 0 ? 6 : 4;
    if (bytes.size() < header) return std::nullopt;
    size = form == 0 ? u32_at(bytes, 2) : u16_at(bytes, 2);
  } else {
    form = 1;
  }
  if (size < header || size > bytes.size()) return std::nullopt;
  return CdRecord{.signature = static_cast<std::uint16_t>((form << 8U) | u8_at(bytes, 0)),
                  .bytes = bytes.substr(0, size)};
}

bool starts_content(const std::optional<CdRecord>& record) {
  return record &&
         (record->signature == kCdText || (record->signature == kCdParagraph && record->bytes.size() == 2));
}

}  // namespace

std::optional<CdRecord> CdWalker::next() {
  if (rest_.empty()) return std::nullopt;
  std::optional<CdRecord> record = record_at(rest_);
  if (!record) {
    ++gaps_;
    while (!rest_.empty() && !starts_content(record)) {
      rest_.remove_prefix(std::min<std::size_t>(2, rest_.size()));
      record = record_at(rest_);
    }
    if (!record) return std::nullopt;
  }
  // The pad byte after an odd length can be missing at the end.
  const std::size_t size = record->bytes.size();
  rest_.remove_prefix(std::min(size + (padding_ == Padding::kEven ? size % 2 : 0), rest_.size()));
  return record;
}

bool append_cd_text(std::string& out, std::string_view value) {
  constexpr std::size_t kTextStart = 8;  // After the header and the font.
  bool exact = true;
  bool has_record = value.empty();
  CdWalker walker(value);
  while (const std::optional<CdRecord> record = walker.next()) {
    has_record = true;
    if (record->signature == kCdParagraph) out += '\n';
    if (record->signature != kCdText || record->bytes.size() < kTextStart) continue;
    if (!append_lmbcs(out, record->bytes.substr(kTextStart))) exact = false;
  }
  if (!has_record) throw Malformed("rich text holds no record");
  return exact;
}

}  // namespace notestream::notes
