#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "cdc/formula/selection.h"
#include "cdc/formula/value.h"

namespace notestream::formula {

struct Function;

struct Operator {
  enum class Kind : std::uint8_t {
    kAnd,
    kOr,
    kEqual,
    kUnequal,
    kLess,
    kGreater,
    kAtMost,
    kAtLeast,
    kAdd,
    kSubtract,
    kMultiply,
    kDivide
  };
  Kind kind = Kind::kOr;
  bool permuted = false;  // Every element with every other, instead of by position.
};

// A run of operators of one level is one node, so that only nesting makes a tree deep.
struct Node {
  enum class Kind : std::uint8_t {
    kConstant,
    kName,
    kAssign,
    kDefault,
    kLogic,
    kComparison,
    kArithmetic,
    kList,
    kNot,
    kNegate,
    kSubscript,
    kCall
  };
  Kind kind = Kind::kConstant;
  Operator joined_by;    // To the operands before it, in a run of operators.
  std::size_t at = 0;    // In the source.
  std::size_t name = 0;  // Among Tree::names.
  Value constant;
  const Function* function = nullptr;
  std::vector<Node> operands;
};

// How much of the clock a formula reads.
enum class ClockUse : std::uint8_t { kNone, kDate, kTime };

// Its constants lie in the arena that it was parsed with.
struct Tree {
  std::vector<Node> statements;    // The last one decides.
  std::vector<std::string> names;  // Of fields and temporaries, each once.
  ClockUse clock = ClockUse::kNone;
  Selection::Responses responses = Selection::Responses::kNone;
  std::vector<std::string> warnings;
};

}  // namespace notestream::formula
