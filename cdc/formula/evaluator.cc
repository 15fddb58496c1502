#include "cdc/formula/evaluator.h"

#include <algorithm>
#include <memory>

#include "cdc/formula/characters.h"
#include "cdc/formula/functions.h"
#include "cdc/formula/operators.h"
#include "cdc/formula/parser.h"
#include "proto/text.h"

namespace notestream::formula {
namespace {

constexpr std::size_t kStepsOfNode = 4;

// A range gives its two ends, and the zero date nothing.
Value value_of(const Item& item, Arena& arena) {
  if (item.type() == Item::ERROR || item.type() == Item::OPAQUE || item.type() == Item::UNAVAILABLE) {
    return Value::error();
  }
  ListBuilder list(arena, value_count(item));
  const auto add_time = [&list](std::string_view text, int utc_offset = 0) {
    std::optional<Time> time = Time::parse(text);
    if (!time) list.add_all(Value::error());
    if (time) time->utc_offset = std::chrono::minutes(utc_offset);
    if (time && *time != Time{}) list.add(*time);
  };
  for (const std::string& text : item.texts()) list.add(std::string_view(text));
  for (const double number : item.numbers()) list.add(number);
  for (int i = 0; i < item.times_size(); ++i) {
    add_time(item.times(i), i < item.utc_offsets_size() ? item.utc_offsets(i) : 0);
  }
  for (const v1::NumberRange& range : item.number_ranges()) {
    list.add(range.start());
    list.add(range.end());
  }
  for (const v1::TimeRange& range : item.time_ranges()) {
    add_time(range.start());
    add_time(range.end());
  }
  return list.finish();
}

}  // namespace

Evaluator::Evaluator(std::string_view source, const Options& options)
    : zone_(options.time_zone),
      ignore_case_(options.ignore_case),
      tree_(parse(source, zone_, constants_)),
      bindings_(tree_.names.size()) {}

Value Evaluator::run(const Document& document, Instant now) {
  document_ = &document;
  now_ = now;
  arena_.reset();
  std::ranges::fill(bindings_, std::nullopt);
  returned_.reset();
  steps_ = 0;
  loop_turns_ = 0;
  try {
    Value last;
    for (const Node& statement : tree_.statements) last = operand(statement);
    return returned_.value_or(last);
  } catch (const LimitExceeded&) {
    return Value::error();
  }
}

Value Evaluator::operand(const Node& node) {
  const Value value = evaluate(node);
  return value.size() == 0 && !value.is_error() ? Value::blank() : value;
}

Value Evaluator::evaluate(const Node& node) {
  using enum Node::Kind;
  spend(kStepsOfNode);
  if (returned_) return Value::error();
  const std::vector<Node>& operands = node.operands;
  switch (node.kind) {
    case kConstant:
      return node.constant;
    case kDefault:
      if (!has_field(tree_.names[node.name])) return *(bindings_[node.name] = operand(operands[0]));
      [[fallthrough]];
    case kName:
      if (!bindings_[node.name]) bindings_[node.name] = field(tree_.names[node.name]);
      return *bindings_[node.name];
    case kAssign:
      return *(bindings_[node.name] = operand(operands[0]));
    case kLogic:
      return logic(node);
    case kComparison:
    case kArithmetic: {
      const auto apply = node.kind == kComparison ? compare : calculate;
      Value result = operand(operands[0]);
      for (std::size_t i = 1; i < operands.size(); ++i) {
        result = apply(*this, operands[i].joined_by, result, operand(operands[i]));
      }
      return result;
    }
    case kList: {
      ListBuilder list(arena_, operands.size());
      for (const Node& each : operands) list.add_all(evaluate(each));
      return list.finish();
    }
    case kNot: {
      const std::optional<bool> holds = condition(*this, operand(operands[0]));
      return holds ? Value::truth(!*holds) : Value::error();
    }
    case kNegate:
      return calculate(*this, {Operator::Kind::kSubtract}, Value::truth(false), operand(operands[0]));
    case kSubscript: {
      const Value list = operand(operands[0]);
      return subscript(list, operand(operands[1]));
    }
    case kCall:
      return call(node);
  }
  return Value::error();
}

// An operand that cannot change the result is skipped, and a true one after | outweighs an error before it.
Value Evaluator::logic(const Node& run) {
  std::optional<bool> result = false;
  for (const Node& each : run.operands) {
    if (each.joined_by.kind == Operator::Kind::kAnd) {
      if (result == true) result = condition(*this, operand(each));
    } else if (result != true) {
      const std::optional<bool> next = condition(*this, operand(each));
      if (next != false) result = next;
    }
  }
  spend(run.operands.size());
  return result ? Value::truth(*result) : Value::error();
}

Value Evaluator::call(const Node& node) {
  const Function& function = *node.function;
  if (function.control != nullptr) return function.control(*this, node.operands);
  auto* arguments = arena_.allocate<Value>(node.operands.size());
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    const Value argument = operand(node.operands[i]);
    if (!fits(function.parameter(i), argument)) return Value::error();
    spend(argument.weight());
    std::construct_at(arguments + i, argument);
  }
  return function.apply(*this, {arguments, node.operands.size()});
}

const Item* Evaluator::find(std::string_view name) {
  spend((document_->items_size() + 1) * (1 + (name.size() / 8)));
  // Only beyond ASCII can the two cases of a letter differ in length. Within it they differ in one bit, so
  // length and first letter rule out nearly every item.
  const bool ascii = std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; });
  if (name.empty()) return nullptr;
  for (const Item& item : document_->items()) {
    const std::string& other = item.name();
    if (ascii && (other.size() != name.size() || ((other[0] ^ name[0]) & ~0x20) != 0)) continue;
    if (is_visible(item) && (other == name || compare_folded(other, name) == 0)) return &item;
  }
  return nullptr;
}

bool Evaluator::has_field(std::string_view name) {
  return find(name) != nullptr || (!document_->attachments().empty() && same_name(name, kAttachmentItem));
}

Value Evaluator::field(std::string_view name) {
  const Item* item = find(name);
  return item == nullptr ? Value::blank() : value_of(*item, arena_);
}

std::string& Evaluator::scratch() {
  scratch_.clear();
  return scratch_;
}

void Evaluator::leave_with(Value value) {
  if (!returned_) returned_ = value;
}

}  // namespace notestream::formula
