// An analysis on the terminal and as JSON.

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/reports/analysis.h"
#include "app/reports/file_names.h"
#include "sinks/rules.h"

namespace notestream::app {
namespace {

using Json = nlohmann::ordered_json;

Json item_json(const FormAnalysis& form, const ItemAnalysis& item) {
  Json types = Json::object();
  for (std::size_t type = 0; type < item.by_type.size(); ++type) {
    if (item.by_type.at(type) > 0) types[type_text(type)] = item.by_type.at(type);
  }
  const auto planned = [&item](std::string sinks::Plan::Column::* part) {
    return item.planned ? Json((*item.planned).*part) : Json();
  };
  return {{"item", item.rule.item},
          {"keep", item.rule.keep},
          {"documents", item.documents},
          {"empty", item.documents - item.filled},
          {"types", std::move(types)},
          {"most_values", item.most_values},
          {"greatest_length", item.greatest_length},
          {"always_empty", item.filled == 0},
          {"always_same", form.always_same(item)},
          {"design_type", item.rule.declared ? Json(item.rule.declared->name()) : Json()},
          {"table", planned(&sinks::Plan::Column::table)},
          {"column", planned(&sinks::Plan::Column::column)},
          {"type", planned(&sinks::Plan::Column::type)},
          {"sql_type", planned(&sinks::Plan::Column::sql_type)}};
}

void print_json(const Settings& settings, const Analysis& analysis, std::uint64_t documents) {
  Json forms = Json::array();
  for (const auto& [key, form] : analysis.forms()) {
    Json items = Json::array();
    for (const auto& [name, item] : form.items) items.push_back(item_json(form, item));
    forms.push_back({{"form", form.rule.place.form()},
                     {"kind", sinks::kind_name(form.rule.place.kind())},
                     {"keep", form.rule.keep},
                     {"documents", form.documents},
                     {"table", form.planned_table.empty() ? Json() : Json(form.planned_table)},
                     {"items", std::move(items)}});
  }
  Json json{{"name", settings.name},
            {"documents", documents},
            {"failed", analysis.failed},
            {"counts", analysis.tally.counts()},
            {"forms", std::move(forms)}};
  if (!settings.out.empty()) json["out"] = settings.out.string();
  fmt::print("{}\n", json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

using Line = std::array<std::string, 8>;

Line item_line(const FormAnalysis& form, const ItemAnalysis& item) {
  std::vector<std::string> types;
  for (std::size_t type = 0; type < item.by_type.size(); ++type) {
    if (const auto count = item.by_type.at(type))
      types.push_back(fmt::format("{} {}", type_text(type), count));
  }
  if (item.documents > item.filled) types.push_back(fmt::format("empty {}", item.documents - item.filled));
  std::string column = item.rule.keep && form.rule.keep ? "" : "(left out)";
  if (item.planned) {
    column =
        (item.planned->table == form.planned_table ? "" : item.planned->table + ".") + item.planned->column;
  }
  const char* same = form.always_same(item) ? "same" : "";
  return {one_line(item.rule.item),
          std::to_string(item.documents),
          std::to_string(item.most_values),
          std::to_string(item.greatest_length),
          fmt::format("{}", fmt::join(types, ", ")),
          item.filled == 0 ? "empty" : same,
          one_line(column),
          item.planned ? item.planned->sql_type : ""};
}

void print_form(const FormAnalysis& form) {
  const Place& place = form.rule.place;
  fmt::print("{}{}: {}, {}\n", place.form().empty() ? "(no form)" : one_line(place.form()),
             place.kind() == Place::DOCUMENT ? "" : " (" + sinks::kind_name(place.kind()) + ")",
             counted(form.documents, "document"),
             form.planned_table.empty() ? "no table" : "table " + one_line(form.planned_table));
  std::vector<Line> lines{{"Item", "Documents", "Values", "Length", "Types", "Always", "Column", "SQL type"}};
  for (const auto& [name, item] : form.items) lines.push_back(item_line(form, item));
  std::array<std::size_t, Line().size()> widths{};
  for (const Line& line : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths.at(i) = std::max(widths.at(i), line.at(i).size());
  }
  for (const Line& line : lines) {
    std::string text;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const bool is_number = i >= 1 && i <= 3;
      text += fmt::format(fmt::runtime(is_number ? "  {:>{}}" : "  {:<{}}"), line.at(i), widths.at(i));
    }
    fmt::print("{}\n", text.substr(0, text.find_last_not_of(' ') + 1));
  }
  fmt::print("\n");
}

}  // namespace

void print_analysis(const Settings& settings, const Analysis& analysis) {
  std::uint64_t documents = 0;
  for (const auto& [key, form] : analysis.forms()) documents += form.documents;
  if (settings.json) {
    print_json(settings, analysis, documents);
    return;
  }
  if (settings.out.empty()) {
    for (const auto& [key, form] : analysis.forms()) print_form(form);
  }
  fmt::print("{}: {} of {}, {} failed\n", settings.name, counted(documents, "document"),
             counted(analysis.forms().size(), "form"), analysis.failed);
  if (!settings.out.empty()) fmt::print("  written: {}\n", settings.out.string());
}

}  // namespace notestream::app
