// Constants, tests of type, branches and loops.

#include <algorithm>
#include <array>

#include "cdc/formula/functions.h"
#include "cdc/formula/operators.h"

namespace notestream::formula {
namespace {

Value yes(Evaluator&, Arguments) { return Value::truth(true); }
Value no(Evaluator&, Arguments) { return Value::truth(false); }

template <Type kType>
Value is_of(Evaluator&, Arguments in) {
  return Value::truth(in[0].is(kType));
}

Value branch(Evaluator& evaluator, Nodes in) {
  for (; in.size() > 1; in = in.subspan(2)) {
    const std::optional<bool> holds = condition(evaluator, evaluator.operand(in[0]));
    if (!holds) return Value::error();
    if (*holds) return evaluator.evaluate(in[1]);
  }
  return evaluator.evaluate(in[0]);
}

Value if_error(Evaluator& evaluator, Nodes in) {
  const Value first = evaluator.evaluate(in[0]);
  if (!first.is_error()) return first;
  return in.size() > 1 ? evaluator.evaluate(in[1]) : Value::blank();
}

// A number past the last choice gives the last.
Value choose(Evaluator& evaluator, Nodes in) {
  const Value position = evaluator.operand(in[0]);
  if (!position.is(Type::kNumber) || position.whole() < 1) return Value::error();
  return evaluator.evaluate(in[std::min<std::size_t>(position.whole(), in.size() - 1)]);
}

Value in_order(Evaluator& evaluator, Nodes in) {
  Value last = Value::blank();
  for (const Node& each : in) last = evaluator.evaluate(each);
  return last;
}

Value leave(Evaluator& evaluator, Arguments in) {
  evaluator.leave_with(in[0]);
  return Value::error();
}

Value loop(Evaluator& evaluator, const Node& test, Nodes body, Nodes step) {
  for (;;) {
    const std::optional<bool> holds = condition(evaluator, evaluator.operand(test));
    if (holds != true) return holds ? Value::truth(true) : Value::error();
    evaluator.count_loop_turn();
    in_order(evaluator, body);
    in_order(evaluator, step);
  }
}

Value for_loop(Evaluator& evaluator, Nodes in) {
  evaluator.evaluate(in[0]);
  return loop(evaluator, in[1], in.subspan(3), in.subspan(2, 1));
}

Value while_loop(Evaluator& evaluator, Nodes in) { return loop(evaluator, in[0], in.subspan(1), {}); }

Value do_while_loop(Evaluator& evaluator, Nodes in) {
  const Nodes body = in.first(in.size() - 1);
  in_order(evaluator, body);
  return loop(evaluator, in.back(), body, {});
}

Value set(Evaluator& evaluator, Nodes in) {
  return *(evaluator.binding(in[0].name) = evaluator.operand(in[1]));
}

Value transform(Evaluator& evaluator, Nodes in) {
  const Value list = evaluator.operand(in[0]);
  if (list.is_error()) return list;
  std::optional<Value>& variable = evaluator.binding(in[1].name);
  const std::optional<Value> outer = variable;
  ListBuilder results(evaluator.arena(), list.size());
  for (std::size_t i = 0; i < list.size(); ++i) {
    variable = list.slice(i, 1);
    results.add_all(evaluator.evaluate(in[2]));
  }
  variable = outer;
  return results.finish();
}

constexpr auto kFunctions = std::to_array<Function>({
    {"@All", "", yes},
    {"@True", "", yes},
    {"@Yes", "", yes},
    {"@Success", "", yes},
    {"@False", "", no},
    {"@No", "", no},
    // The caller adds the responses: see Selection::responses().
    {"@AllChildren", "", no},
    {"@AllDescendants", "", no},
    {"@Nothing", "", [](Evaluator&, Arguments) { return Value::nothing(); }},
    {"@Error", "", [](Evaluator&, Arguments) { return Value::error(); }},
    {"@IsError", "E", [](Evaluator&, Arguments in) { return Value::truth(in[0].is_error()); }},
    {"@IsNull", "A", [](Evaluator&, Arguments in) { return Value::truth(in[0].is_blank()); }},
    {"@IsText", "E", is_of<Type::kText>},
    {"@IsNumber", "E", is_of<Type::kNumber>},
    {"@IsTime", "E", is_of<Type::kTime>},
    {"@Return", "E", leave},
    {.name = "@If", .parameters = "A+", .control = branch, .counts = kOddCounts},
    {.name = "@IfError", .parameters = "EE", .control = if_error, .counts = either(1, 2)},
    {.name = "@Select", .parameters = "NA+", .control = choose},
    {.name = "@Do", .parameters = "A+", .control = in_order},
    {.name = "@For", .parameters = "AAA+", .control = for_loop},
    {.name = "@While", .parameters = "AA+", .control = while_loop},
    {.name = "@DoWhile", .parameters = "AA+", .control = do_while_loop},
    {.name = "@Set", .parameters = "IA", .control = set},
    {.name = "@Transform", .parameters = "AIA", .control = transform},
});

}  // namespace

std::span<const Function> control_functions() { return kFunctions; }

}  // namespace notestream::formula
