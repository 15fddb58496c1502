// Functions of lists as a whole.

#include <algorithm>
#include <array>

#include "cdc/formula/characters.h"
#include "cdc/formula/functions.h"

namespace notestream::formula {
namespace {

// The size of the list when it is not there.
std::size_t position_in(Value list, const Element& element) {
  return std::find(list.begin(), list.end(), element) - list.begin();
}

// Whether every element is in the list, or every one is not.
template <bool kWanted>
Value all_members(Evaluator& evaluator, Arguments in) {
  spend_on_pairs(evaluator, in[0], in[1]);
  return Value::truth(std::all_of(in[0].begin(), in[0].end(), [&](const Element& each) {
    return (position_in(in[1], each) < in[1].size()) == kWanted;
  }));
}

Value member(Evaluator& evaluator, Arguments in) {
  const std::size_t position = position_in(in[1], in[0][0]);
  return counted(evaluator, position < in[1].size() ? position + 1 : 0);
}

Value elements(Evaluator& evaluator, Arguments in) {
  return counted(evaluator, in[0].is_blank() ? 0 : in[0].size());
}

Value subset(Evaluator&, Arguments in) {
  const std::int64_t wanted = in[1].whole();
  if (wanted == 0) return Value::error();
  const std::size_t count = std::min<std::size_t>(std::abs(wanted), in[0].size());
  return in[0].slice(wanted > 0 ? 0 : in[0].size() - count, count);
}

Value unique(Evaluator& evaluator, Arguments in) {
  spend_on_pairs(evaluator, in[0], in[0]);
  ListBuilder kept(evaluator.arena(), in[0].size());
  for (std::size_t i = 0; i < in[0].size(); ++i) {
    if (position_in(in[0], in[0][i]) >= i) kept.add(in[0][i]);
  }
  return kept.finish();
}

Value replace(Evaluator& evaluator, Arguments in) {
  spend_on_pairs(evaluator, in[0], in[1]);
  return list_of(evaluator, in[0].size(), [&](std::size_t i) {
    const std::size_t position = position_in(in[1], in[0][i]);
    if (position == in[1].size()) return in[0].text(i);
    return position < in[2].size() ? in[2].text(position) : "";
  });
}

Value implode(Evaluator& evaluator, Arguments in) {
  return texts_of(evaluator, 1, [&](std::string& out, std::size_t) {
    for (std::size_t i = 0; i < in[0].size(); ++i) {
      if (i > 0) append_within_limit(out, in.size() > 1 ? in[1].text() : " ");
      append_within_limit(out, in[0].text(i));
    }
  });
}

struct Splitting {
  std::string_view separators;  // Each character is one.
  bool keeps_empty = false;
  bool at_line_breaks = true;
};

Value split(Evaluator& evaluator, Value texts, const Splitting& how) {
  evaluator.spend(texts.weight() * (8 + (how.separators.size() / 8)));
  ListBuilder parts(evaluator.arena());
  const auto add = [&](std::string_view part) {
    if (how.keeps_empty || !part.empty()) parts.add(part);
  };
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const std::string_view text = texts.text(i);
    std::size_t start = 0;
    for (std::size_t at = 0; at < text.size();) {
      const std::string_view character = first_characters(text.substr(at), 1);
      if ((how.at_line_breaks && character == "\n") || find_text(how.separators, character) != kNotFound) {
        add(text.substr(start, at - start));
        start = at + character.size();
      }
      at += character.size();
    }
    add(text.substr(start));
  }
  return parts.finish();
}

Value explode(Evaluator& evaluator, Arguments in) {
  return split(evaluator, in[0],
               {.separators = in.size() > 1 ? in[1].text() : " ,;",
                .keeps_empty = in.size() > 2 && in[2].number() != 0,
                .at_line_breaks = in.size() < 4 || in[3].number() != 0});
}

// The elements of the second list that are words in the first, or without separators any part of it.
Value keywords(Evaluator& evaluator, Arguments in) {
  const std::string_view separators = in.size() > 2 ? in[2].text() : "?. ,!;:[](){}\"<>";
  const Value words = split(evaluator, in[0], {.separators = separators, .at_line_breaks = in.size() < 3});
  spend_on_pairs(evaluator, words, in[1]);
  ListBuilder found(evaluator.arena());
  for (const Element& each : in[1]) {
    const auto holds_it = [&](const Element& word) {
      if (!separators.empty()) return word == each;
      return find_text(std::get<std::string_view>(word), std::get<std::string_view>(each)) != kNotFound;
    };
    if (std::any_of(words.begin(), words.end(), holds_it)) found.add(each);
  }
  return found.finish();
}

constexpr auto kFunctions = std::to_array<Function>({
    {"@IsMember", "AA", all_members<true>},
    {"@IsNotMember", "AA", all_members<false>},
    {"@Member", "AA", member},
    {"@Elements", "A", elements},
    {"@Count", "A", [](Evaluator& evaluator, Arguments in) { return counted(evaluator, in[0].size()); }},
    {"@Subset", "AN", subset},
    {"@Unique", "A", unique},
    {"@Replace", "TTT", replace},
    {.name = "@Implode", .parameters = "TT", .apply = implode, .counts = either(1, 2)},
    {.name = "@Explode", .parameters = "TTNN", .apply = explode, .counts = either(1, 2, 3, 4)},
    {.name = "@Keywords", .parameters = "TTT", .apply = keywords, .counts = either(2, 3)},
});

}  // namespace

std::span<const Function> list_functions() { return kFunctions; }

}  // namespace notestream::formula
