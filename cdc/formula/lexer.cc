#include "cdc/formula/lexer.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "cdc/formula/characters.h"
#include "cdc/formula/limits.h"

namespace notestream::formula {
namespace {

constexpr std::string_view kByteOrderMark = "\uFEFF";
constexpr std::u32string_view kTypographicQuotes = U"“”„‟‘’‚«»‹›″＂";
constexpr int kExcerptCharacters = 24;

// Longer ones first.
constexpr auto kSymbols =
    std::to_array<std::string_view>({"*!=", "*<>", "*=!", "*><", "*<=", "*>=", ":=", "!=", "<>",
                                     "=!",  "><",  "<=",  ">=",  "*=",  "*<",  "*>", "*+", "*-",
                                     "**",  "*/",  "=",   "<",   ">",   "+",   "-",  "*",  "/",
                                     "&",   "|",   "!",   ":",   ";",   "(",   ")",  "[",  "]"});

// Habits from other languages.
constexpr auto kMistakes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"==", "write = instead of =="},
    {"&&", "write & instead of &&"},
    {"||", "write | instead of ||"},
    {"'", "text goes in double quotes, not single ones"},
    {",",
     "unexpected comma: separate arguments with ; and list elements with :, and write decimals with a point"},
});

bool is_name_character(char32_t c) {
  return c == '_' || c == '$' || u_hasBinaryProperty(static_cast<UChar32>(c), UCHAR_ID_CONTINUE);
}

bool is_blank(char32_t c) {
  return u_isUWhiteSpace(static_cast<UChar32>(c)) || c == U'\uFEFF' || c == U'\u200B';
}

// The length of the longest start of `text` whose characters all pass.
template <typename Test>
std::size_t length_while(std::string_view text, Test passes) {
  std::string_view rest = text;
  for (std::string_view ahead = text; !ahead.empty() && passes(take_character(ahead));) rest = ahead;
  return text.size() - rest.size();
}

std::size_t find_typographic_quote(std::string_view text) {
  return length_while(text, [](char32_t c) { return kTypographicQuotes.find(c) == kNotFound; });
}

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const char32_t c = take_character(text);
    append_character(out, u_iscntrl(static_cast<UChar32>(c)) ? U' ' : c);
  }
  return out;
}

std::string typographic_problem(std::string_view from_quote) {
  return fmt::format("{} is a typographic quote: write a straight \" instead",
                     first_characters(from_quote, 1));
}

}  // namespace

Lexer::Lexer(std::string_view source) : source_(source) {
  if (source.size() > kMostFormulaBytes) {
    throw UsageError("the selection formula has {} bytes, and the limit is {}", source.size(),
                     kMostFormulaBytes);
  }
  if (source_.starts_with(kByteOrderMark)) source_.remove_prefix(kByteOrderMark.size());
  const std::size_t valid =
      length_while(source_, [](char32_t c) { return c != kInvalidCharacter && c != 0; });
  if (valid < source_.size()) fail(valid, "this is not UTF-8 text: save the formula as UTF-8");
}

void Lexer::fail(std::size_t at, std::string_view problem) const {
  std::string_view before = source_.substr(0, at);
  const auto line = std::ranges::count(before, '\n') + 1;
  before.remove_prefix(before.rfind('\n') + 1);
  const std::string_view after = source_.substr(at, source_.find_first_of("\r\n", at) - at);
  throw UsageError("selection formula, line {}, column {}: {}: {}>>>{}", line, count_characters(before) + 1,
                   problem, printable(last_characters(before, kExcerptCharacters)),
                   printable(first_characters(after, kExcerptCharacters)));
}

Token Lexer::next() {
  const std::size_t end_of_last = at_;
  skip_blanks();
  if (at_ == source_.size()) return {.at = end_of_last};
  Token token{.at = at_};
  const std::string_view rest = source_.substr(at_);
  const char first = rest[0];
  if (first == '"' || first == '{') {
    read_text(token);
  } else if (is_digit(first) || (first == '.' && rest.size() > 1 && is_digit(rest[1]))) {
    read_number(token);
  } else if (first == '@' || first == '%' || length_while(first_characters(rest, 1), is_name_character) > 0) {
    token.kind = first == '@' ? Token::Kind::kFunction : Token::Kind::kName;
    read_name();
  } else {
    token.kind = Token::Kind::kSymbol;
    read_symbol();
  }
  token.spelling = source_.substr(token.at, at_ - token.at);
  return token;
}

std::string_view Lexer::bracketed() {
  const std::size_t end = source_.find(']', at_);
  if (end == kNotFound) fail(at_ - 1, "this [ is never closed");
  const std::size_t start = std::exchange(at_, end + 1);
  return without_outer_spaces(source_.substr(start, end - start));
}

void Lexer::skip_blanks() { at_ += length_while(source_.substr(at_), is_blank); }

void Lexer::read_text(Token& token) {
  token.kind = Token::Kind::kText;
  const char closing = source_[at_] == '"' ? '"' : '}';
  for (++at_; at_ < source_.size(); ++at_) {
    if (source_[at_] == closing) {
      ++at_;
      return;
    }
    const char following = at_ + 1 < source_.size() ? source_[at_ + 1] : '\0';
    const bool escapable = closing == '"' ? following != '\0' : following == '}' || following == '\\';
    const bool escapes = source_[at_] == '\\' && escapable;
    if (escapes || (source_[at_] == '\r' && following == '\n')) ++at_;
    token.text += source_[at_];
  }
  const std::size_t quote = token.at + find_typographic_quote(source_.substr(token.at));
  if (quote < source_.size()) fail(quote, typographic_problem(source_.substr(quote)));
  fail(token.at, "this text is never closed");
}

void Lexer::read_number(Token& token) {
  token.kind = Token::Kind::kNumber;
  const auto [end, error] = std::from_chars(&source_[at_], source_.data() + source_.size(), token.number);
  if (error != std::errc()) fail(at_, "this number is out of range");
  at_ = end - source_.data();
}

void Lexer::read_name() {
  if (source_[at_] == '@' || source_[at_] == '%') ++at_;
  const std::size_t length = length_while(source_.substr(at_), is_name_character);
  if (length == 0) fail(at_ - 1, "a name must follow this sign");
  at_ += length;
}

void Lexer::read_symbol() {
  const std::string_view rest = source_.substr(at_);
  for (const auto& [mistake, advice] : kMistakes) {
    if (rest.starts_with(mistake)) fail(at_, advice);
  }
  for (const std::string_view symbol : kSymbols) {
    if (!rest.starts_with(symbol)) continue;
    at_ += symbol.size();
    return;
  }
  if (find_typographic_quote(rest) == 0) fail(at_, typographic_problem(rest));
  fail(at_, fmt::format("unexpected character {}", printable(first_characters(rest, 1))));
}

}  // namespace notestream::formula
