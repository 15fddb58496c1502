#pragma once

#include <optional>

#include "cdc/formula/evaluator.h"

// An error as an operand gives an error. No operand is @Nothing.
namespace notestream::formula {

// True when any pair of elements satisfies the operator.
Value compare(Evaluator& evaluator, Operator op, Value left, Value right);
Value calculate(Evaluator& evaluator, Operator op, Value left, Value right);
Value subscript(Value list, Value position);

inline std::optional<bool> condition(Evaluator& evaluator, Value value) {
  evaluator.spend(value.size());
  return value.as_condition();
}

}  // namespace notestream::formula
