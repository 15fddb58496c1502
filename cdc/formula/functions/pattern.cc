// Searches in text. A pattern costs its length times that of the text, and never backtracks.

#include <algorithm>
#include <array>

#include "cdc/formula/characters.h"
#include "cdc/formula/functions.h"

namespace notestream::formula {
namespace {

// One place in a pattern.
struct Atom {
  enum class Kind : std::uint8_t { kAny, kExact, kFolded, kSet };
  Kind kind = Kind::kAny;
  char32_t character = 0;
  std::string_view set = {};  // What stands between the braces.
  bool repeats = false;       // Any number of times, or none.

  bool accepts(char32_t c) const {
    if (kind == Kind::kSet) return set.starts_with('!') ? !in_set(set.substr(1), c) : in_set(set, c);
    return kind == Kind::kAny || character == (kind == Kind::kFolded ? fold_case(c) : c);
  }

  static bool in_set(std::string_view members, char32_t c) {
    while (!members.empty()) {
      if (members.size() > 1 && members[0] == '\\') members.remove_prefix(1);
      const char32_t low = take_character(members);
      char32_t high = low;
      if (members.size() > 1 && members[0] == '-') {
        members.remove_prefix(1);
        high = take_character(members);
      }
      if (c >= low && c <= high) return true;
    }
    return false;
  }
};

// Knows which starts of a text the atoms so far can match.
class Matcher {
 public:
  Matcher(Evaluator& evaluator, std::string_view text)
      : evaluator_(evaluator), text_(text), reached_(evaluator.scratch()) {
    evaluator.spend(1 + (text.size() / 8));
    reached_.assign(text.size() + 1, 0);
    reached_[0] = 1;
  }

  void add(const Atom& atom) {
    evaluator_.spend((1 + text_.size()) * (1 + atom.set.size()));
    bool could_start = reached_[0] != 0;
    if (!atom.repeats) reached_[0] = 0;
    for (std::string_view rest = text_; !rest.empty();) {
      const char32_t character = take_character(rest);
      const bool matched = could_start && atom.accepts(character);
      char& here = reached_[text_.size() - rest.size()];
      could_start = here != 0 || (atom.repeats && matched);
      here = static_cast<char>(atom.repeats ? could_start : matched);
    }
  }

  bool matches() const { return reached_.back() != 0; }

 private:
  Evaluator& evaluator_;
  std::string_view text_;
  std::string& reached_;  // By length in bytes.
};

Atom take_atom(std::string_view& pattern) {
  Atom atom;
  char32_t c = take_character(pattern);
  if (c == '+' && !pattern.empty()) {
    atom.repeats = true;
    c = take_character(pattern);
  }
  if (c == '*') {
    atom.repeats = true;
  } else if (c == '{') {
    atom.kind = Atom::Kind::kSet;
    atom.set = take_until(pattern, "}");
  } else if (c != '?') {
    atom.kind = Atom::Kind::kFolded;
    atom.character = fold_case(c == '\\' && !pattern.empty() ? take_character(pattern) : c);
  }
  return atom;
}

// Patterns joined by & and |, from left to right, each perhaps after a !.
bool matches_pattern(Evaluator& evaluator, std::string_view text, std::string_view pattern) {
  bool result = false;
  for (char joiner = '|';; pattern.remove_prefix(1)) {
    const bool negated = pattern.starts_with('!');
    if (negated) pattern.remove_prefix(1);
    Matcher matcher(evaluator, text);
    while (!pattern.empty() && pattern[0] != '|' && pattern[0] != '&') matcher.add(take_atom(pattern));
    const bool holds = matcher.matches() != negated;
    result = joiner == '|' ? result || holds : result && holds;
    if (pattern.empty()) return result;
    joiner = pattern[0];
  }
}

Value matches(Evaluator& evaluator, Arguments in) {
  return any_texts(evaluator, in[0], in[1],
                   [&](auto text, auto pattern) { return matches_pattern(evaluator, text, pattern); });
}

Value like(Evaluator& evaluator, Arguments in) {
  std::string_view given = in.size() > 2 ? in[2].text() : "";
  const char32_t escape = given.empty() ? kInvalidCharacter : take_character(given);
  return any_texts(evaluator, in[0], in[1], [&](std::string_view text, std::string_view pattern) {
    Matcher matcher(evaluator, text);
    while (!pattern.empty()) {
      const char32_t c = take_character(pattern);
      if (c == escape && !pattern.empty()) {
        matcher.add({Atom::Kind::kExact, take_character(pattern)});
      } else {
        matcher.add(c == '%' || c == '_' ? Atom{.repeats = c == '%'} : Atom{Atom::Kind::kExact, c});
      }
    }
    return matcher.matches();
  });
}

Value contains(Evaluator& evaluator, Arguments in) {
  return any_texts(evaluator, in[0], in[1],
                   [](auto text, auto part) { return find_text(text, part) != kNotFound; });
}

Value begins(Evaluator& evaluator, Arguments in) {
  return any_texts(evaluator, in[0], in[1], [](auto text, auto part) { return text.starts_with(part); });
}

Value ends(Evaluator& evaluator, Arguments in) {
  return any_texts(evaluator, in[0], in[1], [](auto text, auto part) { return text.ends_with(part); });
}

constexpr auto kFunctions = std::to_array<Function>({
    {"@Contains", "TT", contains},
    {"@Begins", "TT", begins},
    {"@Ends", "TT", ends},
    {"@Matches", "TT", matches},
    {.name = "@Like", .parameters = "TTT", .apply = like, .counts = either(2, 3)},
});

}  // namespace

std::span<const Function> pattern_functions() { return kFunctions; }

}  // namespace notestream::formula
