#include "cdc/formula/operators.h"

#include <algorithm>
#include <cmath>
#include <compare>

#include "cdc/formula/characters.h"

namespace notestream::formula {
namespace {

using enum Operator::Kind;

// Stops at the first pair for which `visit` is true, and tells whether there was one.
template <typename Visit>
bool any_pair(Evaluator& evaluator, Operator op, Value left, Value right, Visit visit) {
  const std::size_t pairs = op.permuted ? left.size() * right.size() : std::max(left.size(), right.size());
  for (std::size_t i = 0; i < pairs; ++i) {
    evaluator.spend(1);
    if (op.permuted ? visit(left[i / right.size()], right[i % right.size()]) : visit(left[i], right[i]))
      return true;
  }
  return false;
}

std::partial_ordering order_of_texts(Evaluator& evaluator, Operator op, std::string_view a,
                                     std::string_view b) {
  const std::size_t shared = std::min(a.size(), b.size());
  if (!evaluator.ignores_case() && (op.kind == kEqual || op.kind == kUnequal)) {
    evaluator.spend(shared / 64);
    return a == b ? std::partial_ordering::equivalent : std::partial_ordering::unordered;
  }
  evaluator.spend(shared / 2);
  const int folded = compare_folded(a, b);
  // Notes sorts a, A, b, B.
  return folded != 0 || evaluator.ignores_case() ? folded <=> 0 : b <=> a;
}

std::optional<Hundredths> difference(Evaluator& evaluator, const Element& a, const Element& b) {
  evaluator.spend(8);
  return evaluator.zone().difference(std::get<Time>(a), std::get<Time>(b));
}

std::partial_ordering order(Evaluator& evaluator, Operator op, const Element& a, const Element& b) {
  if (const auto* text = std::get_if<std::string_view>(&a)) {
    return order_of_texts(evaluator, op, *text, std::get<std::string_view>(b));
  }
  if (const auto* number = std::get_if<double>(&a)) return *number <=> std::get<double>(b);
  const std::optional<Hundredths> apart = difference(evaluator, a, b);
  return apart ? apart->count() <=> 0 : std::partial_ordering::unordered;
}

bool satisfies(Operator op, std::partial_ordering ordering) {
  switch (op.kind) {
    case kEqual:
      return std::is_eq(ordering);
    case kLess:
      return std::is_lt(ordering);
    case kGreater:
      return std::is_gt(ordering);
    case kAtMost:
      return std::is_lteq(ordering);
    case kAtLeast:
      return std::is_gteq(ordering);
    default:
      return std::is_neq(ordering);
  }
}

double arithmetic(Operator op, double a, double b) {
  switch (op.kind) {
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    default:
      return b == 0 ? NAN : a / b;
  }
}

std::optional<Element> combine(Evaluator& evaluator, Operator op, const Element& a, const Element& b) {
  if (const auto* number = std::get_if<double>(&a)) {
    const double result = arithmetic(op, *number, std::get<double>(b));
    return std::isfinite(result) ? std::optional<Element>(result) : std::nullopt;
  }
  if (const auto* text = std::get_if<std::string_view>(&a)) {
    if (op.kind != kAdd) return std::nullopt;
    return evaluator.arena().join(*text, std::get<std::string_view>(b));
  }
  const std::optional<Hundredths> apart = difference(evaluator, a, b);
  if (op.kind != kSubtract || !apart) return std::nullopt;
  return std::chrono::duration<double>(*apart).count();
}

}  // namespace

Value compare(Evaluator& evaluator, Operator op, Value left, Value right) {
  if (left.is_error() || right.is_error()) return Value::error();
  if (!left.has_type_of(right)) return Value::truth(op.kind == kUnequal);
  return Value::truth(any_pair(evaluator, op, left, right, [&](const Element& a, const Element& b) {
    return satisfies(op, order(evaluator, op, a, b));
  }));
}

Value calculate(Evaluator& evaluator, Operator op, Value left, Value right) {
  if (left.is_error() || right.is_error() || !left.has_type_of(right)) return Value::error();
  ListBuilder results(evaluator.arena(), std::max(left.size(), right.size()));
  const bool failed = any_pair(evaluator, op, left, right, [&](const Element& a, const Element& b) {
    const std::optional<Element> result = combine(evaluator, op, a, b);
    if (result) results.add(*result);
    return !result;
  });
  return failed ? Value::error() : results.finish();
}

Value subscript(Value list, Value position) {
  if (!position.is(Type::kNumber)) return Value::error();
  const double place = std::round(position.number());
  if (!(place >= 1 && place <= static_cast<double>(list.size()))) return Value::error();
  return list.slice(static_cast<std::size_t>(place) - 1, 1);
}

}  // namespace notestream::formula
