#include <catch2/catch.hpp>
#include <fstream>
#include <nlohmann/json.hpp>

#include "cdc/formula/evaluator.h"
#include "tests/support/environment.h"

namespace notestream::formula {
namespace {

using nlohmann::json;

std::vector<json> read_lines(const std::filesystem::path& path) {
  std::vector<json> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(json::parse(line));
  return lines;
}

json as_list(const json& value) { return value.is_array() ? value : json::array({value}); }

Time time_of(const std::string& iso) {
  if (iso.find('T') != std::string::npos) {
    Time time = Time::of(parse_typed_instant(iso).value());
    time.utc_offset = std::chrono::round<std::chrono::minutes>(
        parse_typed_instant(iso.substr(0, 19)).value() - time.instant());
    return time;
  }
  return Time::parse(iso[2] == ':' ? iso + ".00" : iso).value();
}

Document document_of(const json& example) {
  Document document;
  const json note = example.value("note", json::object());
  const json hidden = note.value("non_summary", json::array());
  for (const auto& [name, values] : example["fields"].items()) {
    Item& item = *document.add_items();
    item.set_name(name);
    item.set_summary(std::find(hidden.begin(), hidden.end(), name) == hidden.end());
    for (const json& value : as_list(values)) {
      item.set_type(value.is_string()   ? Item::TEXT_LIST
                    : value.is_number() ? Item::NUMBER_LIST
                                        : Item::TIME_LIST);
      if (value.is_string()) item.add_texts(value.get<std::string>());
      if (value.is_number()) item.add_numbers(value.get<double>());
      if (value.is_object()) add_time(item, time_of(value["datetime"]));
    }
  }
  if (note.value("response", false)) document.set_parent_unid(std::string(32, 'A'));
  if (note.contains("created"))
    set_timestamp(*document.mutable_created(), time_of(note["created"]).instant());
  for (int i = 0; i < note.value("attachments", 0); ++i) document.add_attachments();
  return document;
}

TEST_CASE("every real selection formula compiles and runs") {
  const auto path = testing::corpus("formula/selection.jsonl");
  if (!path) return;
  const std::vector<json> lines = read_lines(*path);
  CHECK(lines.size() == 437);
  for (const json& line : lines) {
    const std::string text = line["formula"];
    INFO(text);
    CHECK_NOTHROW(Selection(text, {}).evaluate(Document(), Instant()));
  }
}

TEST_CASE("the formula cases give their expected values") {
  const auto path = testing::corpus("formula/vectors.jsonl");
  if (!path) return;
  const std::vector<json> examples = read_lines(*path);
  CHECK(examples.size() == 181);
  for (const json& example : examples) {
    INFO(example.dump());
    Evaluator evaluator(example["formula"].get<std::string>(), {});
    const Document document = document_of(example);
    const Value value = evaluator.run(document, time_of(example.value("now", "2001-01-01")).instant());
    std::vector<Element> expected;
    const json wanted = as_list(example["expected"]);
    for (const json& each : wanted) {
      if (each.is_string()) expected.emplace_back(std::string_view(each.get_ref<const std::string&>()));
      if (each.is_number()) expected.emplace_back(each.get<double>());
      if (each.contains("datetime")) expected.emplace_back(time_of(each["datetime"]));
    }
    CHECK(value.is_error() == wanted[0].contains("error"));
    CHECK(std::equal(value.begin(), value.end(), expected.begin(), expected.end()));
  }
}

}  // namespace
}  // namespace notestream::formula
