#include "proto/text.h"

#include <fmt/compile.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <iterator>

namespace notestream {
namespace {

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
}

char fold_ascii(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

}  // namespace

std::string fold_name(std::string_view name) {
  std::string folded;
  if (is_ascii(name)) {
    std::ranges::transform(name, std::back_inserter(folded), fold_ascii);
    return folded;
  }
  // Character by character: full folding would make one name of "Maße" and "Masse".
  icu::UnicodeString wide = icu::UnicodeString::fromUTF8(name);
  icu::UnicodeString lower;
  for (int i = 0; i < wide.length(); i = wide.moveIndex32(i, 1)) {
    lower.append(u_foldCase(wide.char32At(i), U_FOLD_CASE_DEFAULT));
  }
  return lower.toUTF8String(folded);
}

bool same_name(std::string_view a, std::string_view b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a, b, {}, fold_ascii, fold_ascii);
  if (in_a == a.end() || in_b == b.end()) return in_a == a.end() && in_b == b.end();
  const bool both_beyond_ascii =
      (static_cast<unsigned char>(*in_a) & static_cast<unsigned char>(*in_b)) >= 0x80;
  return both_beyond_ascii && fold_name(a) == fold_name(b);
}

void append_number(std::string& out, double number) {
  fmt::format_to(std::back_inserter(out), FMT_COMPILE("{}"), number);
}

void append_range(std::string& out, const v1::NumberRange& range) {
  append_number(out, range.start());
  out += '/';
  append_number(out, range.end());
}

void append_range(std::string& out, const v1::TimeRange& range) {
  out.append(range.start()).append("/").append(range.end());
}

int value_count(const v1::Item& item) {
  return item.texts_size() + item.numbers_size() + item.number_ranges_size() + item.times_size() +
         item.time_ranges_size();
}

void append_value(std::string& out, const v1::Item& item, int index) {
  const auto among = [&index](int count) {
    if (index < count) return true;
    index -= count;
    return false;
  };
  if (among(item.texts_size())) {
    out += item.texts(index);
  } else if (among(item.numbers_size())) {
    append_number(out, item.numbers(index));
  } else if (among(item.times_size())) {
    out += item.times(index);
  } else if (among(item.number_ranges_size())) {
    append_range(out, item.number_ranges(index));
  } else {
    append_range(out, item.time_ranges(index));
  }
}

}  // namespace notestream
