#include "cdc/formula/characters.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace notestream::formula {

char32_t take_character(std::string_view& text) {
  const char* bytes = text.data();
  std::size_t length = 0;
  UChar32 character = 0;
  U8_NEXT(bytes, length, text.size(), character);
  text.remove_prefix(length);
  return character < 0 ? kInvalidCharacter : static_cast<char32_t>(character);
}

std::size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return !U8_IS_TRAIL(c); });
}

std::string_view first_characters(std::string_view text, std::int64_t count) {
  std::string_view rest = text;
  for (; count > 0 && !rest.empty(); --count) take_character(rest);
  return text.substr(0, text.size() - rest.size());
}

std::string_view last_characters(std::string_view text, std::int64_t count) {
  return text.substr(
      first_characters(text, static_cast<std::int64_t>(count_characters(text)) - count).size());
}

std::string_view without_outer_spaces(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view before = text.substr(0, find_text(text, separator));
  text.remove_prefix(std::min(text.size(), before.size() + separator.size()));
  return before;
}

std::size_t find_text(std::string_view text, std::string_view part) {
  if (part.empty()) return 0;
  if (part.size() > text.size()) return kNotFound;
  const void* found = memmem(text.data(), text.size(), part.data(), part.size());
  return found == nullptr ? kNotFound : static_cast<const char*>(found) - text.data();
}

char32_t fold_case(char32_t character) {
  if (character < 0x80) return character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character;
  return u_foldCase(static_cast<UChar32>(character), U_FOLD_CASE_DEFAULT);
}

int compare_folded(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty()) {
    const char32_t of_a = fold_case(take_character(a));
    const char32_t of_b = fold_case(take_character(b));
    if (of_a != of_b) return of_a < of_b ? -1 : 1;
  }
  return static_cast<int>(b.empty()) - static_cast<int>(a.empty());
}

void append_in_case(std::string& out, std::string_view text, Case wanted) {
  bool starts_word = true;
  while (!text.empty()) {
    const auto character = static_cast<UChar32>(take_character(text));
    const bool upper = wanted == Case::kUpper || (wanted == Case::kProper && starts_word);
    append_character(out, upper ? u_toupper(character) : u_tolower(character));
    if (wanted == Case::kProper) starts_word = !u_isalnum(character) && character != '\'';
  }
}

void append_character(std::string& out, char32_t character) {
  std::array<char, U8_MAX_LENGTH> bytes{};
  std::size_t length = 0;
  if (character >= kInvalidCharacter) character = U'\uFFFD';
  U8_APPEND_UNSAFE(bytes, length, character);
  out.append(bytes.data(), length);
}

}  // namespace notestream::formula
