// Hierarchical names, such as CN=Sales Desk/OU=East/O=Acme.

#include <algorithm>
#include <array>

#include "cdc/formula/characters.h"
#include "cdc/formula/functions.h"
#include "proto/text.h"

namespace notestream::formula {
namespace {

struct NamePart {
  std::string_view label;
  std::string_view text;
  bool labelled = false;
};

// Without labels, the first part is the common name and the last the organization, or else a country of two
// letters after it.
template <typename Visit>
void for_name_parts(std::string_view name, Visit visit) {
  const std::size_t count = std::ranges::count(name, '/') + 1;
  const bool has_country = count > 2 && name.size() - name.rfind('/') == 3;
  const std::size_t organization = count - (has_country ? 2 : 1);
  for (std::size_t i = 0; i < count; ++i) {
    std::string_view text = without_outer_spaces(take_until(name, "/"));
    if (text.find('=') != kNotFound) {
      const std::string_view label = take_until(text, "=");
      visit(i, NamePart{label, text, true});
    } else {
      visit(i, NamePart{i == 0 ? "CN" : i < organization ? "OU" : i == organization ? "O" : "C", text});
    }
  }
}

void append_name(std::string& out, std::string_view name, std::string_view action) {
  const bool hierarchical = name.find('/') != kNotFound;
  const std::size_t domain_at = hierarchical ? name.find('@', name.rfind('/')) : kNotFound;
  if (action == "Abbreviate" || action == "Canonicalize") {
    for_name_parts(name.substr(0, domain_at), [&](std::size_t i, const NamePart& part) {
      if (i > 0) out += '/';
      if (action == "Canonicalize" && (hierarchical || part.labelled)) {
        append_in_case(out, part.label, Case::kUpper);
        out += '=';
      }
      out += part.text;
    });
    if (domain_at != kNotFound) out += name.substr(domain_at);
    return;
  }
  // OU1 is the unit next to the organization.
  int units_left = 0;
  for_name_parts(name.substr(0, domain_at), [&](std::size_t, const NamePart& part) {
    units_left += same_name(part.label, "OU") ? 1 : 0;
  });
  const std::string_view wanted = action == "LDAPCN" ? "CN" : action;
  for_name_parts(name.substr(0, domain_at), [&](std::size_t, const NamePart& part) {
    const bool is_unit = same_name(part.label, "OU");
    const bool hit =
        is_unit ? wanted.starts_with("OU") && wanted[2] - '0' == units_left : same_name(part.label, wanted);
    if (is_unit) --units_left;
    if (hit && out.empty()) out = part.text;
  });
}

Value notes_name(Evaluator& evaluator, Arguments in) {
  const std::string_view action = in[0].text().substr(1, in[0].text().size() - 2);
  evaluator.spend(in[1].weight() * 16);
  return texts_of(evaluator, in[1].size(),
                  [&](std::string& out, std::size_t i) { append_name(out, in[1].text(i), action); });
}

constexpr auto kFunctions = std::to_array<Function>({
    {.name = "@Name",
     .parameters = "KT",
     .apply = notes_name,
     .keywords = "[CN] [LDAPCN] [Abbreviate] [Canonicalize] [O] [OU1] [OU2] [OU3] [OU4] [C]"},
});

}  // namespace

std::span<const Function> name_functions() { return kFunctions; }

}  // namespace notestream::formula
