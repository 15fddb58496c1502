#include "cdc/formula/functions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "proto/text.h"

namespace notestream::formula {
namespace {

// How the names start.
constexpr auto kOutsideFunctions = std::to_array<std::string_view>({"@Db",          "@DDE",
                                                                    "@Command",     "@PostedCommand",
                                                                    "@Mail",        "@Prompt",
                                                                    "@PickList",    "@DialogBox",
                                                                    "@User",        "@V3UserName",
                                                                    "@NameLookup",  "@Environment",
                                                                    "@GetDocField", "@GetProfileField",
                                                                    "@URLOpen",     "@ServerName",
                                                                    "@ClientType",  "@BrowserInfo",
                                                                    "@StatusBar",   "@View"});
constexpr auto kWritingFunctions =
    std::to_array<std::string_view>({"@SetField", "@SetDocField", "@SetProfileField", "@SetEnvironment",
                                     "@Delete", "@HardDelete", "@AddToFolder"});

bool starts_with_any(std::string_view name, std::span<const std::string_view> starts) {
  return std::ranges::any_of(starts,
                             [name](auto start) { return same_name(name.substr(0, start.size()), start); });
}

}  // namespace

char Function::parameter(std::size_t index) const {
  if (parameters.ends_with('+')) return parameters[std::min(index, parameters.size() - 2)];
  return index < parameters.size() ? parameters[index] : 'A';
}

bool Function::takes(std::size_t count) const {
  if (counts == kOddCounts) return count >= 3 && count % 2 == 1;
  if (counts != 0) return count < 64 && (counts >> count & 1) != 0;
  return parameters.ends_with('+') ? count >= parameters.size() - 1 : count == parameters.size();
}

std::string Function::counts_in_words() const {
  if (counts == kOddCounts) return "an odd number of arguments, 3 or more";
  if (parameters.ends_with('+')) return fmt::format("{} or more arguments", parameters.size() - 1);
  std::string words;
  for (std::size_t count = 0; count <= parameters.size(); ++count) {
    if (takes(count)) words += fmt::format("{}{}", words.empty() ? "" : " or ", count);
  }
  return words + (words == "1" ? " argument" : " arguments");
}

const Function* find_function(std::string_view name) {
  for (const auto group : kFunctionGroups) {
    for (const Function& function : group()) {
      if (same_name(function.name, name)) return &function;
    }
  }
  return nullptr;
}

std::string_view why_refused(std::string_view name) {
  if (starts_with_any(name, kOutsideFunctions)) {
    return "needs the Notes client, a server or another database, so it cannot select here";
  }
  if (starts_with_any(name, kWritingFunctions)) return "writes a value, and a selection can only read";
  return "is not a supported function (docs/formulas.md lists them)";
}

bool fits(char parameter, Value argument) {
  switch (parameter) {
    case 'T':
      return argument.is(Type::kText);
    case 'N':
      return argument.is(Type::kNumber);
    case 'D':
      return argument.is(Type::kTime);
    case 'S':
      return argument.is(Type::kText) || argument.is(Type::kNumber);
    case 'E':
      return true;
    default:
      return !argument.is_error();
  }
}

}  // namespace notestream::formula
