#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cdc/formula/limits.h"
#include "cdc/formula/selection.h"
#include "cdc/formula/tree.h"
#include "cdc/formula/value.h"
#include "cdc/formula/zone.h"

namespace notestream::formula {

// A compiled formula, and the state of its evaluation on one document.
class Evaluator {
 public:
  // Throws UsageError.
  Evaluator(std::string_view source, const Options& options);

  // Valid until the next run, and while `document` is. A limit that is passed gives an error.
  Value run(const Document& document, Instant now);

  const Tree& tree() const { return tree_; }
  const Zone& zone() const { return zone_; }

  // The rest is for operators and functions, during a run.
  Value evaluate(const Node& node);
  // The same, with a blank for @Nothing.
  Value operand(const Node& node);

  const Document& document() const { return *document_; }
  Instant now() const { return now_; }
  bool ignores_case() const { return ignore_case_; }
  Arena& arena() { return arena_; }
  // Emptied by each call, for building one text.
  std::string& scratch();

  bool has_field(std::string_view name);
  Value field(std::string_view name);
  // What the name stands for: a temporary, or a field that has been read.
  std::optional<Value>& binding(std::size_t name) { return bindings_[name]; }
  // Makes `value` the formula's own. Every later evaluation is an error, which unwinds the run.
  void leave_with(Value value);

  // Both throw LimitExceeded.
  void spend(std::size_t steps) {
    steps_ += steps;
    if (steps_ > kMostSteps) throw LimitExceeded();
  }
  void count_loop_turn() {
    if (++loop_turns_ > kMostLoopTurns) throw LimitExceeded();
  }

 private:
  const Item* find(std::string_view name);
  Value logic(const Node& run);
  Value call(const Node& node);

  Zone zone_;
  bool ignore_case_;
  Arena constants_;
  Tree tree_;

  const Document* document_ = nullptr;
  Instant now_;
  Arena arena_;
  std::string scratch_;
  std::vector<std::optional<Value>> bindings_;
  std::optional<Value> returned_;
  std::size_t steps_ = 0;
  std::size_t loop_turns_ = 0;
};

}  // namespace notestream::formula
