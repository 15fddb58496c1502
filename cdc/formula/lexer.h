#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace notestream::formula {

struct Token {
  enum class Kind : std::uint8_t { kEnd, kText, kNumber, kName, kFunction, kSymbol };
  Kind kind = Kind::kEnd;
  std::size_t at = 0;
  std::string_view spelling;
  std::string text;  // Of a text constant, without its delimiters and escapes.
  double number = 0;

  bool is(std::string_view symbol) const { return kind == Kind::kSymbol && spelling == symbol; }
};

// Every failure is a UsageError that shows its place. `source` must outlive the lexer and its tokens.
class Lexer {
 public:
  explicit Lexer(std::string_view source);

  Token next();
  // Right after a "[" that opens a date or a keyword: what stands before the "]", which is passed too.
  std::string_view bracketed();

  [[noreturn]] void fail(std::size_t at, std::string_view problem) const;

 private:
  void skip_blanks();
  void read_text(Token& token);
  void read_number(Token& token);
  void read_name();
  void read_symbol();

  std::string_view source_;
  std::size_t at_ = 0;
};

}  // namespace notestream::formula
