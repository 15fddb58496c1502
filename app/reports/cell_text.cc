#include "app/reports/cell_text.h"

#include <fmt/core.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <cstdint>
#include <iterator>

namespace notestream::app {
namespace {

constexpr std::size_t kEscapeLength = 7;
constexpr std::size_t kLongestSheetName = 31;

struct Character {
  UChar32 code;
  std::string_view bytes;
  std::size_t used;

  std::size_t units() const { return U16_LENGTH(code); }
};

Character first_character(std::string_view text) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  const std::size_t size = std::min<std::size_t>(text.size(), U8_MAX_LENGTH);
  std::size_t used = 0;
  UChar32 code = 0;
  U8_NEXT(bytes, used, size, code);
  if (code < 0) return {0xFFFD, "\uFFFD", used};
  return {code, text.substr(0, used), used};
}

// An XML parser would turn a carriage return into a line feed.
bool unfit_for_xml(UChar32 code) {
  return (code < ' ' && code != '\t' && code != '\n') || code == 0xFFFE || code == 0xFFFF;
}

// LibreOffice also takes fewer than four digits. The closing underscore may be that of a following escape.
bool looks_like_escape(std::string_view text) {
  if (!text.starts_with("_x") && !text.starts_with("_X")) return false;
  const std::size_t end = text.substr(0, kEscapeLength).find_first_not_of("0123456789abcdefABCDEF", 2);
  if (end == std::string_view::npos || end == 2) return false;
  return text[end] == '_' || unfit_for_xml(first_character(text.substr(end)).code);
}

}  // namespace

std::size_t append_cell_text(std::string& out, std::string_view text, std::size_t room) {
  std::size_t done = 0;
  while (done < text.size()) {
    const std::string_view rest = text.substr(done);
    const Character next = first_character(rest);
    const bool escaped = unfit_for_xml(next.code) || (next.code == '_' && looks_like_escape(rest));
    // libxlsxwriter measures a text as it is spelled.
    const std::size_t units = escaped ? kEscapeLength : next.units();
    if (units > room) break;
    room -= units;
    done += next.used;
    if (escaped) {
      fmt::format_to(std::back_inserter(out), "_x{:04X}_", next.code);
    } else {
      out += next.bytes;
    }
  }
  return done;
}

std::string legal_sheet_name(std::string_view name, std::string_view suffix) {
  std::string legal;
  std::size_t room = kLongestSheetName - suffix.size();
  while (!name.empty()) {
    const Character next = first_character(name);
    if (next.units() > room) break;
    const bool barred = next.code < ' ' || unfit_for_xml(next.code) || looks_like_escape(name) ||
                        next.bytes.find_first_of("[]:*?/\\") == 0;
    legal += barred ? "-" : next.bytes;
    room -= next.units();
    name.remove_prefix(next.used);
  }
  if (legal.empty()) legal = "Sheet";
  if (legal.front() == '\'') legal.front() = '-';
  if (legal.back() == '\'') legal.back() = '-';
  return legal.append(suffix);
}

}  // namespace notestream::app
