#include "sinks/mapping.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "proto/text.h"
#include "sinks/rules.h"

namespace notestream::sinks {
namespace {

using Kind = PinnedType::Kind;

// What every dialect can declare.
constexpr int kMaxCharacters = 4000;
constexpr int kMaxDigits = 38;
constexpr int kMaxScale = 30;

// In the order of Kind. The first of each is its name.
constexpr std::array<std::array<std::string_view, 7>, 8> kSpellings{
    {{"integer", "int", "bigint", "smallint"},
     {"decimal", "numeric"},
     {"number", "double", "doubleprecision", "float", "real"},
     {"text", "varchar", "nvarchar", "char", "nchar", "charactervarying", "string"},
     {"instant", "timestamp", "timestamptz", "timestampwithtimezone", "datetime", "datetime2",
      "datetimeoffset"},
     {"date"},
     {"time"},
     {"list", "textlist", "json", "jsonb"}}};

// Reads "(12)" or "(12,2)". A spreadsheet's user may separate with a semicolon.
bool read_size(std::string_view text, PinnedType& type) {
  const auto read_after = [&text](std::string_view marks, int& number) {
    if (text.empty() || marks.find(text.front()) == std::string_view::npos) return false;
    const auto [end, error] = std::from_chars(text.data() + 1, std::to_address(text.end()), number);
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
    return error == std::errc();
  };
  if (!read_after("(", type.size)) return false;
  return text == ")" || (type.kind == Kind::kDecimal && read_after(",;", type.scale) && text == ")");
}

}  // namespace

PinnedType PinnedType::parse(std::string_view text) {
  std::string spelling = fold_name(text);
  std::erase_if(spelling, [](char c) { return c == ' ' || c == '\t'; });
  const std::string_view word = std::string_view(spelling).substr(0, spelling.find('('));
  const std::string_view size = std::string_view(spelling).substr(word.size());
  const auto index = std::ranges::find_if(kSpellings,
                                          [word](const auto& words) {
                                            return !word.empty() && std::ranges::count(words, word) > 0;
                                          }) -
                     kSpellings.begin();
  PinnedType type{.kind = static_cast<Kind>(index)};
  if (index < std::ssize(kSpellings) && type.kind != Kind::kDecimal && size.empty()) return type;
  if (type.kind == Kind::kText && size == "(max)") return type;
  if ((type.kind != Kind::kText && type.kind != Kind::kDecimal) || !read_size(size, type)) {
    throw UsageError(
        "'{}' is no type: write integer, decimal(12,2), number, text, text(40), instant, date, time or list",
        text);
  }
  if (type.kind == Kind::kText && (type.size < 1 || type.size > kMaxCharacters)) {
    throw UsageError("'{}' is no type: a size is 1 to {} characters, and plain text has any length", text,
                     kMaxCharacters);
  }
  if (type.kind == Kind::kDecimal && (type.size < 1 || type.size > kMaxDigits || type.scale < 0 ||
                                      type.scale > std::min(type.size, kMaxScale))) {
    throw UsageError("'{}' is no type: a decimal has 1 to {} digits, and at most {} of those after the point",
                     text, kMaxDigits, kMaxScale);
  }
  return type;
}

std::string PinnedType::name() const {
  const std::string_view word = kSpellings[static_cast<std::size_t>(kind)].front();
  if (kind == Kind::kDecimal) return fmt::format("{}({},{})", word, size, scale);
  return size > 0 ? fmt::format("{}({})", word, size) : std::string(word);
}

void check_mapping(const Mapping& mapping) { const Rules checked(mapping); }

}  // namespace notestream::sinks
