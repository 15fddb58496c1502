#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// UTF-8 text by the character.
namespace notestream::formula {

inline constexpr std::size_t kNotFound = std::string_view::npos;
inline constexpr char32_t kInvalidCharacter = 0x110000;

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Removes the first character of a text that is not empty.
char32_t take_character(std::string_view& text);
std::size_t count_characters(std::string_view text);
// All of the text when it has fewer, and none for a negative count.
std::string_view first_characters(std::string_view text, std::int64_t count);
std::string_view last_characters(std::string_view text, std::int64_t count);
std::string_view without_outer_spaces(std::string_view text);
// Removes the text up to and with the first `separator`, or all of it, and gives what stood before that.
std::string_view take_until(std::string_view& text, std::string_view separator);

// Unlike string_view::find, in linear time whatever the texts.
std::size_t find_text(std::string_view text, std::string_view part);

char32_t fold_case(char32_t character);
// Negative, zero or positive, without regard to case.
int compare_folded(std::string_view a, std::string_view b);

enum class Case : std::uint8_t { kLower, kUpper, kProper };
void append_in_case(std::string& out, std::string_view text, Case wanted);
void append_character(std::string& out, char32_t character);

}  // namespace notestream::formula
