#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "cdc/formula/evaluator.h"

namespace notestream::formula {

using Arguments = std::span<const Value>;
using Nodes = std::span<const Node>;

struct Function {
  std::string_view name;
  // A letter for each: T text, N number, D time-date, S text or number, A any of them, E also an error,
  // I a name, K one of `keywords`, F one of them in quotes. A final + repeats the letter before it.
  std::string_view parameters;
  // Gets evaluated arguments of the right types, whose reading is already paid for.
  Value (*apply)(Evaluator&, Arguments) = nullptr;
  // Instead of `apply`, for a function that decides what is evaluated.
  Value (*control)(Evaluator&, Nodes) = nullptr;
  // Bit N allows N arguments. Without any bit, each parameter needs one.
  std::uint64_t counts = 0;
  std::string_view keywords = {};
  ClockUse clock = ClockUse::kNone;
  bool reads_date_only = false;  // Of its one argument.

  char parameter(std::size_t index) const;
  bool takes(std::size_t count) const;
  std::string counts_in_words() const;
};

template <typename... Counts>
constexpr std::uint64_t either(Counts... counts) {
  return ((std::uint64_t{1} << counts) | ...);
}
// 3, 5, 7 and so on, without end.
inline constexpr std::uint64_t kOddCounts = 0xAAAA'AAAA'AAAA'AAA8;

// By its name with the @, in any case. Null when there is none.
const Function* find_function(std::string_view name);
// The rest of a sentence that starts with the name of a function that is not found.
std::string_view why_refused(std::string_view name);
bool fits(char parameter, Value argument);

// The groups, each in a file of its own.
std::span<const Function> control_functions();
std::span<const Function> document_functions();
std::span<const Function> list_functions();
std::span<const Function> name_functions();
std::span<const Function> number_functions();
std::span<const Function> pattern_functions();
std::span<const Function> text_functions();
std::span<const Function> time_functions();
inline constexpr std::array kFunctionGroups = {control_functions, document_functions, list_functions,
                                               name_functions,    number_functions,   pattern_functions,
                                               text_functions,    time_functions};

// The name of the items that stand for attachments in Notes.
inline constexpr std::string_view kAttachmentItem = "$FILE";
inline bool is_visible(const Item& item) { return item.summary() && item.type() != Item::RICH_TEXT; }

// The list of `make(0)` to `make(count - 1)`. Each gives an element, or nothing for an error.
template <typename Make>
Value list_of(Evaluator& evaluator, std::size_t count, Make make) {
  ListBuilder list(evaluator.arena(), count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::optional<Element> element = make(i);
    if (!element) return Value::error();
    list.add(*element);
  }
  return list.finish();
}

// The same for texts, which `write(out, index)` appends to an empty string.
template <typename Write>
Value texts_of(Evaluator& evaluator, std::size_t count, Write write) {
  return list_of(evaluator, count, [&](std::size_t i) {
    std::string& out = evaluator.scratch();
    write(out, i);
    return evaluator.arena().copy(out);
  });
}

// For a text that can outgrow the arguments that it is made of.
inline void append_within_limit(std::string& out, std::string_view more) {
  if (out.size() + more.size() > kMostValueBytes) throw LimitExceeded();
  out += more;
}

// Pays for reading each element of one list with each of the other.
inline void spend_on_pairs(Evaluator& evaluator, Value a, Value b) {
  evaluator.spend(std::max(a.weight() * b.size(), b.weight() * a.size()));
}

// Whether `test` holds for any text of `a` with any of `b`.
template <typename Test>
Value any_texts(Evaluator& evaluator, Value a, Value b, Test test) {
  spend_on_pairs(evaluator, a, b);
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < b.size(); ++j) {
      if (test(a.text(i), b.text(j))) return Value::truth(true);
    }
  }
  return Value::truth(false);
}

inline Value counted(Evaluator& evaluator, std::size_t count) {
  return evaluator.arena().single(static_cast<double>(count));
}

}  // namespace notestream::formula
