#include "sinks/names.h"

#include <fmt/core.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>
#include <xxhash.h>

#include "proto/text.h"

namespace notestream::sinks {
namespace {

std::string_view whole_characters(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  while (max_bytes > 0 && U8_IS_TRAIL(text[max_bytes])) --max_bytes;
  return text.substr(0, max_bytes);
}

}  // namespace

std::string plain_name(std::string_view name) {
  const auto wide = icu::UnicodeString::fromUTF8((name.starts_with('$') ? "sys" : "") + fold_name(name));
  icu::UnicodeString plain;
  bool gap = false;
  for (int i = 0; i < wide.length(); i = wide.moveIndex32(i, 1)) {
    const UChar32 c = wide.char32At(i);
    // Many scripts write their vowels as marks.
    // MySQL takes no character past U+FFFF in a name.
    const bool stays = U_IS_BMP(c) && (U_GET_GC_MASK(c) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_ND_MASK)) != 0;
    if (stays && gap && plain.length() > 0) plain.append(u'_');
    if (stays) plain.append(u_tolower(c));
    gap = !stays;
  }
  std::string out;
  return plain.toUTF8String(out);
}

std::string free_name(const WantedName& wanted, std::size_t max_bytes,
                      const std::function<bool(const std::string&)>& taken) {
  std::string name = wanted.stem + wanted.ending;
  if (!wanted.stem.empty() && name.size() <= max_bytes && !taken(name)) return name;
  const std::string folded = fold_name(wanted.origin);
  for (XXH32_hash_t attempt = 0;; ++attempt) {
    const std::string tail =
        fmt::format("_{:08x}{}", XXH32(folded.data(), folded.size(), attempt), wanted.ending);
    std::string_view stem = whole_characters(wanted.stem, max_bytes - tail.size());
    if (stem.ends_with('_')) stem.remove_suffix(1);
    name = std::string(stem.empty() ? "unnamed" : stem) + tail;
    if (!taken(name)) return name;
  }
}

}  // namespace notestream::sinks
