// Arithmetic, and numbers from text.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "cdc/formula/characters.h"
#include "cdc/formula/functions.h"
#include "cdc/formula/operators.h"

namespace notestream::formula {
namespace {

std::optional<Element> finite(double number) {
  return std::isfinite(number) ? std::optional<Element>(number) : std::nullopt;
}

template <auto kMap>
Value each(Evaluator& evaluator, Arguments in) {
  return list_of(evaluator, in[0].size(), [&](std::size_t i) { return finite(kMap(in[0].number(i))); });
}

template <auto kMap>
Value each_pair(Evaluator& evaluator, Arguments in) {
  return list_of(evaluator, std::max(in[0].size(), in[1].size()), [&](std::size_t i) {
    evaluator.spend(32);
    return finite(kMap(in[0].number(i), in[1].number(i)));
  });
}

double absolute(double x) { return std::fabs(x); }
double truncated(double x) { return std::trunc(x); }
double sign(double x) { return x == 0 ? 0 : std::copysign(1, x); }
double root(double x) { return std::sqrt(x); }
double power(double x, double y) { return std::pow(x, y); }
double modulo(double x, double y) { return std::fmod(x, y); }

// Dividing by 10 gives the double that is written 0.3, which multiplying by 0.1 does not.
double rounded(double x, double unit) {
  if (unit == 0) return NAN;
  return std::fabs(unit) < 1 ? std::round(x * (1 / unit)) / (1 / unit) : std::round(x / unit) * unit;
}

Value round_to(Evaluator& evaluator, Arguments in) {
  return each_pair<rounded>(evaluator, std::array{in[0], in.size() > 1 ? in[1] : Value::truth(true)});
}

Value sum(Evaluator& evaluator, Arguments in) {
  double total = 0;
  for (const Value list : in) {
    for (const Element& element : list) total += std::get<double>(element);
  }
  return std::isfinite(total) ? evaluator.arena().single(total) : Value::error();
}

// Of one list, or of each pair from two.
template <Operator::Kind kBeats>
Value extreme(Evaluator& evaluator, Arguments in) {
  if (in[0].is(Type::kText) || !in[0].has_type_of(in.back())) return Value::error();
  const auto better = [&](const Element& a, const Element& b) {
    return compare(evaluator, {kBeats}, Value({&b, 1}), Value({&a, 1})).number() != 0 ? b : a;
  };
  if (in.size() == 2) {
    return list_of(evaluator, std::max(in[0].size(), in[1].size()),
                   [&](std::size_t i) { return better(in[0][i], in[1][i]); });
  }
  Element best = in[0][0];
  for (const Element& element : in[0]) best = better(best, element);
  return evaluator.arena().single(best);
}

std::optional<Element> leading_number(std::string_view text) {
  text = without_outer_spaces(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return finite(number);
}

Value text_to_number(Evaluator& evaluator, Arguments in) {
  if (in[0].is_blank() || in[0].is(Type::kNumber)) return in[0];
  return list_of(evaluator, in[0].size(), [&](std::size_t i) { return leading_number(in[0].text(i)); });
}

constexpr auto kFunctions = std::to_array<Function>({
    {"@Abs", "N", each<absolute>},
    {"@Integer", "N", each<truncated>},
    {"@Sign", "N", each<sign>},
    {"@Sqrt", "N", each<root>},
    {"@Power", "NN", each_pair<power>},
    {"@Modulo", "NN", each_pair<modulo>},
    {"@Sum", "N+", sum},
    {"@TextToNumber", "T", text_to_number},
    {"@ToNumber", "S", text_to_number},
    {.name = "@Round", .parameters = "NN", .apply = round_to, .counts = either(1, 2)},
    {.name = "@Min", .parameters = "AA", .apply = extreme<Operator::Kind::kLess>, .counts = either(1, 2)},
    {.name = "@Max", .parameters = "AA", .apply = extreme<Operator::Kind::kGreater>, .counts = either(1, 2)},
});

}  // namespace

std::span<const Function> number_functions() { return kFunctions; }

}  // namespace notestream::formula
