#include "cdc/formula/parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>
#include <utility>

#include "cdc/formula/characters.h"
#include "cdc/formula/functions.h"
#include "cdc/formula/lexer.h"
#include "cdc/formula/limits.h"
#include "cdc/formula/time_text.h"
#include "proto/text.h"

namespace notestream::formula {
namespace {

using Kind = Node::Kind;
using Op = Operator::Kind;

// From loosest to tightest.
enum class Level : std::uint8_t { kLogic, kComparison, kSum, kProduct };

struct Spelling {
  std::string_view symbol;
  Op kind;
  Level level;
};

constexpr auto kOperators = std::to_array<Spelling>({
    {"&", Op::kAnd, Level::kLogic},
    {"|", Op::kOr, Level::kLogic},
    {"=", Op::kEqual, Level::kComparison},
    {"!=", Op::kUnequal, Level::kComparison},
    {"<>", Op::kUnequal, Level::kComparison},
    {"=!", Op::kUnequal, Level::kComparison},
    {"><", Op::kUnequal, Level::kComparison},
    {"<", Op::kLess, Level::kComparison},
    {">", Op::kGreater, Level::kComparison},
    {"<=", Op::kAtMost, Level::kComparison},
    {">=", Op::kAtLeast, Level::kComparison},
    {"+", Op::kAdd, Level::kSum},
    {"-", Op::kSubtract, Level::kSum},
    {"*", Op::kMultiply, Level::kProduct},
    {"/", Op::kDivide, Level::kProduct},
});

std::optional<Operator> operator_of(const Token& token, Level level) {
  if (token.kind != Token::Kind::kSymbol) return std::nullopt;
  const bool permuted = token.spelling.size() > 1 && token.spelling[0] == '*';
  for (const Spelling& each : kOperators) {
    if (each.level == level && each.symbol == token.spelling.substr(permuted ? 1 : 0)) {
      return Operator{each.kind, permuted};
    }
  }
  return std::nullopt;
}

// Stands for the present while a constant is checked. Its year has a 29 February.
constexpr Instant kAnyNow = std::chrono::sys_days(std::chrono::year(2000) / 6 / 15);

Node above(Kind kind, Node operand) {
  Node node{.kind = kind, .at = operand.at};
  node.operands.push_back(std::move(operand));
  return node;
}

bool calls(const Node& node, std::string_view name) {
  return node.kind == Kind::kCall && node.function->name == name;
}

class Parser {
 public:
  Parser(std::string_view source, const Zone& zone, Arena& constants)
      : lexer_(source), zone_(zone), constants_(constants), token_(lexer_.next()) {}

  Tree parse() {
    while (token_.kind != Token::Kind::kEnd) {
      if (take(";")) continue;
      statement();
      if (token_.kind != Token::Kind::kEnd && !token_.is(";")) unexpected("an operator or ;");
    }
    if (tree_.statements.empty())
      lexer_.fail(token_.at, "there is no condition; SELECT @All selects everything");
    // Nothing after SELECT can change its value.
    if (through_select_ > 0) tree_.statements.resize(through_select_);
    find_responses(tree_.statements.back());
    if (!response_calls_.empty()) {
      lexer_.fail(*response_calls_.begin(),
                  "@AllChildren and @AllDescendants can only end the selection, after |");
    }
    for (const Node& each : tree_.statements) find_clock_use(each);
    return std::move(tree_);
  }

 private:
  Token advance() { return std::exchange(token_, lexer_.next()); }

  bool take(std::string_view symbol) {
    if (!token_.is(symbol)) return false;
    advance();
    return true;
  }

  void expect(std::string_view symbol) {
    if (!take(symbol)) unexpected(symbol);
  }

  bool at_word(std::string_view word) const {
    return token_.kind == Token::Kind::kName && same_name(token_.spelling, word);
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    if (at_word("AND") || at_word("OR")) lexer_.fail(token_.at, "write & for AND, | for OR and ! for NOT");
    const bool ended = token_.kind == Token::Kind::kEnd;
    lexer_.fail(token_.at, fmt::format("expected {}{}", wanted, ended ? ", but the formula ends" : ""));
  }

  // Every cycle of the grammar passes through here.
  template <typename Rule>
  Node nested(Rule rule) {
    if (++depth_ > kMostDepth) lexer_.fail(token_.at, fmt::format("nested more than {} deep", kMostDepth));
    Node node = rule();
    --depth_;
    return node;
  }

  void statement() {
    if (at_word("REM") || at_word("%REM")) {
      advance();
      while (token_.kind == Token::Kind::kText) advance();
    } else if (at_word("SELECT")) {
      if (through_select_ > 0) lexer_.fail(token_.at, "a second SELECT: join the conditions with & or |");
      advance();
      tree_.statements.push_back(expression());
      through_select_ = tree_.statements.size();
    } else if (at_word("DEFAULT")) {
      advance();
      Node assignment = expression();
      if (assignment.kind != Kind::kAssign)
        lexer_.fail(assignment.at, "expected a name and := after DEFAULT");
      assignment.kind = Kind::kDefault;
      tree_.statements.push_back(std::move(assignment));
    } else {
      tree_.statements.push_back(expression());
    }
  }

  Node expression() {
    return nested([this] { return run_of(Level::kLogic); });
  }

  Node run_of(Level level) {
    static constexpr std::array kKinds = {Kind::kLogic, Kind::kComparison, Kind::kArithmetic,
                                          Kind::kArithmetic};
    Node first = operand_of(level);
    if (!operator_of(token_, level)) return first;
    Node run = above(kKinds[static_cast<std::size_t>(level)], std::move(first));
    while (const std::optional<Operator> joiner = operator_of(token_, level)) {
      advance();
      run.operands.emplace_back(operand_of(level)).joined_by = *joiner;
    }
    return run;
  }

  Node operand_of(Level level) {
    if (level == Level::kProduct) return signed_list();
    if (level == Level::kLogic && take("!")) {
      return above(Kind::kNot, nested([this] { return operand_of(Level::kLogic); }));
    }
    return run_of(static_cast<Level>(static_cast<int>(level) + 1));
  }

  bool at_sign() const { return token_.is("-") || token_.is("+"); }

  // A sign takes the rest of the list.
  Node signed_list() {
    if (at_sign()) {
      const bool negative = advance().is("-");
      Node rest = nested([this] { return signed_list(); });
      if (!negative) return rest;
      return above(Kind::kNegate, std::move(rest));
    }
    Node first = subscripted();
    if (!token_.is(":")) return first;
    Node list = above(Kind::kList, std::move(first));
    while (take(":")) list.operands.push_back(at_sign() ? signed_list() : subscripted());
    // Only single constants are joined here, or nested lists would be copied once for each level.
    if (!std::ranges::all_of(list.operands, [](const Node& each) { return each.constant.size() == 1; }))
      return list;
    ListBuilder joined(constants_, list.operands.size());
    for (const Node& each : list.operands) joined.add_all(each.constant);
    return {.at = list.at, .constant = joined.finish()};
  }

  Node subscripted() {
    Node list = primary();
    if (!take("[")) return list;
    Node node = above(Kind::kSubscript, std::move(list));
    node.operands.push_back(expression());
    expect("]");
    return node;
  }

  Node primary() {
    const std::size_t at = token_.at;
    if (token_.kind == Token::Kind::kText) return text_constant(at, advance().text);
    if (token_.kind == Token::Kind::kNumber)
      return {.at = at, .constant = constants_.single(advance().number)};
    if (token_.kind == Token::Kind::kName) return name_or_assignment();
    if (token_.kind == Token::Kind::kFunction) return call();
    if (token_.is("[")) return time_constant();
    if (!take("(")) unexpected("a value");
    Node inner = expression();
    expect(")");
    return inner;
  }

  Node text_constant(std::size_t at, std::string_view text) {
    return {.at = at, .constant = constants_.single(constants_.copy(text))};
  }

  Node named(std::size_t at, std::string_view name) {
    const auto [entry, is_new] = names_.emplace(fold_name(name), tree_.names.size());
    if (is_new) tree_.names.emplace_back(name);
    return {.kind = Kind::kName, .at = at, .name = entry->second};
  }

  Node name_or_assignment() {
    const bool writes = at_word("FIELD") || at_word("ENVIRONMENT");
    const Token name = advance();
    if (writes && token_.kind == Token::Kind::kName) {
      lexer_.fail(name.at, fmt::format("{} writes a value, and a selection can only read", name.spelling));
    }
    Node node = named(name.at, name.spelling);
    if (take(":=")) {
      node.kind = Kind::kAssign;
      node.operands.push_back(expression());
    }
    return node;
  }

  std::string_view bracketed() {
    const std::string_view inside = lexer_.bracketed();
    advance();
    return inside;
  }

  Node time_constant() {
    const std::size_t at = token_.at;
    const std::string_view text = bracketed();
    const std::optional<WrittenTime> written = read_time(text, zone_, kAnyNow);
    if (!written) {
      lexer_.fail(at, "not a date or time: write [2024-12-31], [12/31/2024] or [31.12.2024], and [23:59]");
    }
    warn_if_swappable(text, *written);
    if (!written->uses_today) return {.at = at, .constant = constants_.single(written->time)};
    Node node = above(Kind::kCall, text_constant(at, text));
    node.function = find_function("@TextToTime");
    return node;
  }

  void warn_if_swappable(std::string_view text, const WrittenTime& written) {
    if (!written.swappable || !warned_.emplace(text).second) return;
    tree_.warnings.push_back(fmt::format(
        "selection formula: the date {} is read as {}; write it as year-month-day to leave no doubt", text,
        text.find('/') != kNotFound ? "month/day/year" : "day.month.year"));
  }

  Node call() {
    const Token name = advance();
    const Function* function = find_function(name.spelling);
    if (function == nullptr)
      lexer_.fail(name.at, fmt::format("{} {}", name.spelling, why_refused(name.spelling)));
    Node node{.kind = Kind::kCall, .at = name.at, .function = function};
    if (take("(") && !take(")")) {
      do {
        node.operands.push_back(argument(*function, function->parameter(node.operands.size())));
      } while (take(";"));
      if (!take(")")) unexpected("; or )");
    }
    if (!function->takes(node.operands.size())) {
      lexer_.fail(name.at, fmt::format("{} takes {}, not {}", function->name, function->counts_in_words(),
                                       node.operands.size()));
    }
    if (calls(node, "@AllChildren") || calls(node, "@AllDescendants")) response_calls_.insert(node.at);
    return node;
  }

  Node argument(const Function& function, char parameter) {
    const std::size_t at = token_.at;
    const bool quoted = token_.kind == Token::Kind::kText;
    if (parameter == 'I') {
      if (quoted) return named(at, advance().text);
      if (token_.kind != Token::Kind::kName) unexpected(fmt::format("a name for {}", function.name));
      return named(at, advance().spelling);
    }
    if (parameter != 'K' && parameter != 'F') return expression();
    std::string written;
    if (parameter == 'K' && token_.is("[")) written = fmt::format("[{}]", bracketed());
    if (parameter == 'F' && quoted) written = advance().text;
    for (std::string_view rest = function.keywords; !rest.empty();) {
      const std::string_view keyword = take_until(rest, " ");
      if (same_name(keyword, written)) return text_constant(at, keyword);
    }
    lexer_.fail(at, fmt::format("{} supports only these here: {}", function.name, function.keywords));
  }

  // Accepts the calls whose truth would make the whole selection true.
  void find_responses(const Node& node) {
    if (node.kind == Kind::kCall && response_calls_.erase(node.at) > 0) {
      using enum Selection::Responses;
      tree_.responses = std::max(tree_.responses, calls(node, "@AllChildren") ? kChildren : kDescendants);
    }
    if (node.kind != Kind::kLogic) return;
    for (std::size_t i = node.operands.size(); i-- > 0 && node.operands[i].joined_by.kind == Op::kOr;) {
      find_responses(node.operands[i]);
    }
  }

  void find_clock_use(const Node& node) {
    if (node.kind == Kind::kCall) {
      ClockUse use = node.function->clock;
      const Node* only = node.operands.size() == 1 ? node.operands.data() : nullptr;
      if (only != nullptr && node.function->reads_date_only && calls(*only, "@Now")) {
        tree_.clock = std::max(tree_.clock, ClockUse::kDate);
        return;
      }
      if (use == ClockUse::kDate && only != nullptr && only->constant.size() == 1 &&
          only->constant.is(Type::kText)) {
        const std::optional<WrittenTime> written = read_time(only->constant.text(), zone_, kAnyNow);
        if (written) warn_if_swappable(only->constant.text(), *written);
        if (!written || !written->uses_today) use = ClockUse::kNone;
      }
      tree_.clock = std::max(tree_.clock, use);
    }
    for (const Node& each : node.operands) find_clock_use(each);
  }

  Lexer lexer_;
  const Zone& zone_;
  Arena& constants_;
  Token token_;
  Tree tree_;
  int depth_ = 0;
  std::size_t through_select_ = 0;  // The number of statements up to and with SELECT.
  std::unordered_map<std::string, std::size_t> names_;
  std::set<std::size_t> response_calls_;  // Their places, until they are accepted.
  std::set<std::string> warned_;
};

}  // namespace

Tree parse(std::string_view source, const Zone& zone, Arena& constants) {
  return Parser(source, zone, constants).parse();
}

}  // namespace notestream::formula
