#include "cdc/notes/lmbcs.h"

#include <unicode/ucnv.h>
#include <unicode/ustring.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "base/error.h"
#include "base/handle.h"

namespace notestream::notes {
namespace {

constexpr char16_t kReplacement = 0xFFFD;

void check(UErrorCode status) {
  if (U_FAILURE(status) != 0) throw Error("ICU cannot convert Notes text (LMBCS): {}", u_errorName(status));
}

// The count of leading bytes from 0x20 to 0x7F, which mean the same in UTF-8.
std::size_t printable_prefix(std::string_view text) {
  constexpr std::uint64_t kEachByte = 0x0101'0101'0101'0101;
  constexpr std::size_t kWord = sizeof kEachByte;
  const auto is_printable_word = [text](std::size_t at) {
    std::uint64_t word = 0;
    std::memcpy(&word, &text[at], kWord);
    return ((word | (word - (0x20 * kEachByte))) & (0x80 * kEachByte)) == 0;
  };
  std::size_t size = 0;
  if (text.size() >= kWord) {
    // The last word overlaps the one before it.
    const std::size_t last = text.size() - kWord;
    while (size < last && is_printable_word(size)) size += kWord;
    if (size >= last && is_printable_word(last)) return text.size();
  }
  while (size < text.size() && static_cast<signed char>(text[size]) >= 0x20) ++size;
  return size;
}

[[gnu::noinline]] bool append_converted(std::string& out, std::string_view lmbcs) {
  thread_local Handle<UConverter, ucnv_close> converter;
  thread_local std::u16string wide;
  UErrorCode status = U_ZERO_ERROR;
  if (!converter) converter.reset(ucnv_open("LMBCS-1", &status));
  check(status);

  // No byte gives more than one UTF-16 unit, and no unit more than three bytes.
  wide.resize(lmbcs.size() + 1);
  const std::int32_t units =
      ucnv_toUChars(converter.get(), wide.data(), static_cast<std::int32_t>(wide.size()), lmbcs.data(),
                    static_cast<std::int32_t>(lmbcs.size()), &status);
  check(status);
  wide.resize(units);
  std::ranges::replace(wide, u'\0', u'\n');

  const std::size_t start = out.size();
  out.resize(start + (3 * wide.size()));
  std::int32_t size = 0;
  std::int32_t lone_surrogates = 0;
  u_strToUTF8WithSub(&out[start], 3 * units, &size, wide.data(), units, kReplacement, &lone_surrogates,
                     &status);
  check(status);
  out.resize(start + size);
  return lone_surrogates == 0 && wide.find(kReplacement) == std::u16string::npos;
}

}  // namespace

bool append_lmbcs(std::string& out, std::string_view lmbcs) {
  while (true) {
    const std::size_t plain = printable_prefix(lmbcs);
    out.append(lmbcs.substr(0, plain));
    if (plain == lmbcs.size()) return true;
    const char next = lmbcs[plain];
    if (next != '\0' && next != '\t' && next != '\n' && next != '\r') {
      return append_converted(out, lmbcs.substr(plain));
    }
    out += next == '\0' ? '\n' : next;
    lmbcs.remove_prefix(plain + 1);
  }
}

}  // namespace notestream::notes
