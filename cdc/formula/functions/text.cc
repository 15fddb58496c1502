// Functions that cut, change and make text.

#include <algorithm>
#include <array>
#include <iterator>

#include "cdc/formula/characters.h"
#include "cdc/formula/functions.h"
#include "fmt/format.h"

namespace notestream::formula {
namespace {

using Cut = std::string_view (*)(Evaluator&, std::string_view text, Arguments in);

template <Cut kCut>
Value cut_each(Evaluator& evaluator, Arguments in) {
  return list_of(evaluator, in[0].size(), [&](std::size_t i) { return kCut(evaluator, in[0].text(i), in); });
}

std::string_view before(std::string_view text, std::size_t found) {
  return text.substr(0, found == kNotFound ? 0 : found);
}

std::string_view after(std::string_view text, std::size_t found, std::string_view part) {
  return text.substr(found == kNotFound ? text.size() : found + part.size());
}

std::size_t find_last(Evaluator& evaluator, std::string_view text, std::string_view part) {
  evaluator.spend(text.size() * (1 + (part.size() / 64)));
  return text.rfind(part);
}

std::string_view left(Evaluator&, std::string_view text, Arguments in) {
  if (in[1].is(Type::kText)) return before(text, find_text(text, in[1].text()));
  return in[1].whole() < 0 ? text : first_characters(text, in[1].whole());
}

std::string_view right(Evaluator&, std::string_view text, Arguments in) {
  if (in[1].is(Type::kText)) return after(text, find_text(text, in[1].text()), in[1].text());
  return in[1].whole() < 0 ? text : last_characters(text, in[1].whole());
}

std::string_view left_back(Evaluator& evaluator, std::string_view text, Arguments in) {
  if (in[1].is(Type::kText)) return before(text, find_last(evaluator, text, in[1].text()));
  return text.substr(0, text.size() - last_characters(text, in[1].whole()).size());
}

std::string_view right_back(Evaluator& evaluator, std::string_view text, Arguments in) {
  if (in[1].is(Type::kText)) return after(text, find_last(evaluator, text, in[1].text()), in[1].text());
  return text.substr(first_characters(text, in[1].whole()).size());
}

std::string_view middle(Evaluator&, std::string_view text, Arguments in) {
  const bool at_text = in[1].is(Type::kText);
  const std::size_t start =
      at_text ? find_text(text, in[1].text()) : first_characters(text, in[1].whole()).size();
  if (start == kNotFound) return "";
  const std::string_view rest = after(text, start, at_text ? in[1].text() : "");
  if (in[2].is(Type::kText)) return in[2].is_blank() ? rest : rest.substr(0, find_text(rest, in[2].text()));
  const std::int64_t count = in[2].whole();
  return count < 0 ? last_characters(before(text, start), -count) : first_characters(rest, count);
}

// Counts from the end for a negative number, and takes 0 for 1.
std::string_view word(Evaluator& evaluator, std::string_view text, Arguments in) {
  const std::string_view separator = in[1].text();
  std::int64_t position = in[2].whole();
  if (separator.empty()) return std::abs(position) <= 1 ? text : "";
  evaluator.spend(text.size());
  if (position < 0) {
    position += 2;
    for (std::string_view rest = text; find_text(rest, separator) != kNotFound; ++position) {
      take_until(rest, separator);
    }
    if (position < 1) return "";
  }
  for (; position > 1 && !text.empty(); --position) take_until(text, separator);
  return take_until(text, separator);
}

Value length(Evaluator& evaluator, Arguments in) {
  return list_of(evaluator, in[0].size(),
                 [&](std::size_t i) { return static_cast<double>(count_characters(in[0].text(i))); });
}

template <Case kCase>
Value in_case(Evaluator& evaluator, Arguments in) {
  return texts_of(evaluator, in[0].size(),
                  [&](std::string& out, std::size_t i) { append_in_case(out, in[0].text(i), kCase); });
}

Value trim(Evaluator& evaluator, Arguments in) {
  ListBuilder kept(evaluator.arena(), in[0].size());
  for (std::size_t i = 0; i < in[0].size(); ++i) {
    std::string& out = evaluator.scratch();
    std::ranges::unique_copy(without_outer_spaces(in[0].text(i)), std::back_inserter(out),
                             [](char a, char b) { return a == ' ' && b == ' '; });
    if (!out.empty()) kept.add(evaluator.arena().copy(out));
  }
  return kept.finish();
}

// Each replacement works on the result of the one before.
Value replace_substring(Evaluator& evaluator, Arguments in) {
  return list_of(evaluator, in[0].size(), [&](std::size_t i) {
    std::string_view text = in[0].text(i);
    for (std::size_t j = 0; j < in[1].size(); ++j) {
      const std::string_view from = in[1].text(j);
      evaluator.spend(1 + (text.size() / 4));
      if (from.empty() || find_text(text, from) == kNotFound) continue;
      std::string& out = evaluator.scratch();
      while (find_text(text, from) != kNotFound) {
        evaluator.spend(2);
        append_within_limit(out, take_until(text, from));
        append_within_limit(out, in[2].text(j));
      }
      text = evaluator.arena().join(out, text);
    }
    return text;
  });
}

Value repeat(Evaluator& evaluator, Arguments in) {
  return list_of(evaluator, in[0].size(), [&](std::size_t i) {
    std::string& out = evaluator.scratch();
    for (std::int64_t n = in[0].text(i).empty() ? 0 : in[1].whole(); n > 0; --n) {
      evaluator.spend(1);
      append_within_limit(out, in[0].text(i));
    }
    const std::string_view all = evaluator.arena().copy(out);
    return in.size() > 2 ? first_characters(all, in[2].whole()) : all;
  });
}

// Beyond ASCII its codes are those of a code page.
Value character(Evaluator& evaluator, Arguments in) {
  return list_of(evaluator, in[0].size(), [&](std::size_t i) -> std::optional<Element> {
    if (in[0].whole(i) < 0 || in[0].whole(i) > 127) return std::nullopt;
    const auto code = static_cast<char>(in[0].whole(i));
    return evaluator.arena().copy({&code, 1});
  });
}

// As a server with United States settings writes it.
void append_time(std::string& out, const Time& wall, std::string_view format) {
  if (wall.date && !format.ends_with("S1")) {
    const std::chrono::year_month_day day(*wall.date);
    fmt::format_to(std::back_inserter(out), "{:02}/{:02}/{:04}", static_cast<unsigned>(day.month()),
                   static_cast<unsigned>(day.day()), static_cast<int>(day.year()));
  }
  if (!wall.clock || format.ends_with("S0")) return;
  const std::chrono::hh_mm_ss clock(*wall.clock);
  fmt::format_to(std::back_inserter(out), "{}{:02}:{:02}", out.empty() ? "" : " ",
                 std::chrono::make12(clock.hours()).count(), clock.minutes().count());
  if (!format.starts_with("T1")) fmt::format_to(std::back_inserter(out), ":{:02}", clock.seconds().count());
  out += std::chrono::is_am(clock.hours()) ? " AM" : " PM";
}

Value to_text(Evaluator& evaluator, Arguments in) {
  if (in[0].is(Type::kText)) return in[0];
  const std::string_view format = in.size() > 1 ? in[1].text() : "G";
  return texts_of(evaluator, in[0].size(), [&](std::string& out, std::size_t i) {
    evaluator.spend(32);
    if (in[0].is(Type::kTime)) {
      append_time(out, evaluator.zone().to_wall(in[0].time(i)), format);
    } else if (format.starts_with('F')) {
      fmt::format_to(std::back_inserter(out), "{:.{}f}", in[0].number(i), format[1] - '0');
    } else {
      // Adding zero takes the sign from a negative zero.
      fmt::format_to(std::back_inserter(out), "{:.15G}", in[0].number(i) + 0.0);
    }
  });
}

constexpr auto kFunctions = std::to_array<Function>({
    {"@Left", "TS", cut_each<left>},
    {"@Right", "TS", cut_each<right>},
    {"@LeftBack", "TS", cut_each<left_back>},
    {"@RightBack", "TS", cut_each<right_back>},
    {"@Middle", "TSS", cut_each<middle>},
    {"@Word", "TTN", cut_each<word>},
    {"@Length", "T", length},
    {"@LowerCase", "T", in_case<Case::kLower>},
    {"@UpperCase", "T", in_case<Case::kUpper>},
    {"@ProperCase", "T", in_case<Case::kProper>},
    {"@Trim", "T", trim},
    {"@ReplaceSubstring", "TTT", replace_substring},
    {"@Char", "N", character},
    {"@NewLine", "",
     [](Evaluator& evaluator, Arguments) { return evaluator.arena().single(std::string_view("\n")); }},
    {.name = "@Repeat", .parameters = "TNN", .apply = repeat, .counts = either(2, 3)},
    {.name = "@Text",
     .parameters = "AF",
     .apply = to_text,
     .counts = either(1, 2),
     .keywords = "G F0 F1 F2 F3 F4 S0 S1 S2 D0S0 T0S1 T1S1"},
});

}  // namespace

std::span<const Function> text_functions() { return kFunctions; }

}  // namespace notestream::formula
