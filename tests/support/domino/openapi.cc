#include "tests/support/domino/openapi.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "tests/support/environment.h"

namespace notestream::testing {
namespace {

using nlohmann::json;

// What the vendor's release notes add to the file, which is older, and one operation of its setup API.
constexpr const char* kAdditions = R"({"paths": {
  "/userinfo": {"parameters": [{"name": "checkAccess", "in": "query", "schema": {"type": "string"}}]},
  "/api/setup-v1/design/forms/{designName}": {"get": {
    "parameters": [{"name": "designName", "in": "path", "required": true, "schema": {"type": "string"}},
                   {"name": "dataSource", "in": "query", "schema": {"type": "string"}},
                   {"name": "raw", "in": "query", "schema": {"type": "boolean"}}]}},
  "/queryformula": {"post": {
    "parameters": [{"name": "dataSource", "in": "query", "required": true, "schema": {"type": "string"}},
                   {"name": "richTextAs", "in": "query", "schema": {"type": "string"}},
                   {"name": "start", "in": "query", "schema": {"type": "integer"}},
                   {"name": "count", "in": "query", "schema": {"type": "integer"}}],
    "requestBody": {"required": true, "content": {"application/json": {"schema": {
      "type": "object", "required": ["query"], "additionalProperties": false,
      "properties": {"query": {"type": "string"}, "mode": {"type": "string"}, "since": {"type": "string"},
                     "forms": {"type": "array"}, "includeFormAlias": {"type": "boolean"},
                     "markRead": {"type": "boolean"}, "sinceSecondsAgo": {"type": "integer"}}}}}}}}}})";

const json& specification() {
  static const json kFile = [] {
    const auto path = source_folder().parent_path() / "shared/corpus/domino-api/rest/openapi.basis.json";
    if (!std::filesystem::exists(path)) return json();
    json file = json::parse(read_file(path));
    file.merge_patch(json::parse(kAdditions));
    return file;
  }();
  return kFile;
}

// Null where it is absent.
const json& member(const json& object, const std::string& name) {
  static const json kAbsent;
  return object.contains(name) ? object.at(name) : kAbsent;
}

bool has_type(const json& value, const json& type) {
  if (type == "integer") return value.is_number_integer();
  return type.is_null() || type == value.type_name();
}

void check_text(const std::string& text, const json& schema, const std::string& where) {
  if (text.size() < schema.value("minLength", 0U) || text.size() > schema.value("maxLength", text.size())) {
    throw Error("{} has a wrong length", where);
  }
  // The only pattern that the file has for what is read.
  if (member(schema, "pattern") == "[0-9A-F]*" &&
      text.find_first_not_of("0123456789ABCDEF") != std::string::npos) {
    throw Error("{} is not upper-case hex", where);
  }
}

void check_value(const json& value, const json& schema, const std::string& where) {
  if (!schema.is_object()) return;
  if (schema.contains("$ref")) {
    const json::json_pointer target(schema.at("$ref").get<std::string>().substr(1));
    check_value(value, specification().at(target), where);
  }
  if (!has_type(value, member(schema, "type"))) throw Error("{} is no {}", where, schema.value("type", ""));
  const json& choices = member(schema, "enum");
  if (!choices.is_null() && std::find(choices.begin(), choices.end(), value) == choices.end()) {
    throw Error("{} is not one of {}", where, choices.dump());
  }
  if (member(schema, "format") == "int32" && (value > INT32_MAX || value < INT32_MIN)) {
    throw Error("{} does not fit 32 bits", where);
  }
  if (value.is_string()) check_text(value.get<std::string>(), schema, where);
  if (value.is_array()) {
    for (const json& element : value) check_value(element, member(schema, "items"), where + "[]");
  }
  if (!value.is_object()) return;
  for (const json& name : member(schema, "required")) {
    if (!value.contains(name.get<std::string>())) throw Error("{} lacks {}", where, name.dump());
  }
  for (const auto& [name, inner] : value.items()) {
    const json& known = member(member(schema, "properties"), name);
    const json& others = member(schema, "additionalProperties");
    if (known.is_null() && others == false) throw Error("{} has the unknown key {}", where, name);
    check_value(inner, known.is_null() ? others : known, fmt::format("{}.{}", where, name));
  }
}

// Fills `values` with the segments that stand for {names}. The name of a file or form may hold a slash.
bool matches(std::string_view pattern, std::string_view path,
             std::multimap<std::string, std::string>& values) {
  for (std::size_t open = 0; (open = pattern.find('{')) != std::string_view::npos;) {
    if (!path.starts_with(pattern.substr(0, open))) return false;
    path.remove_prefix(open);
    const std::size_t close = pattern.find('}');
    const std::string_view name = pattern.substr(open + 1, close - open - 1);
    const std::string_view value = name.ends_with("Name") ? path : path.substr(0, path.find('/'));
    if (value.empty()) return false;
    values.emplace(name, value);
    path.remove_prefix(value.size());
    pattern.remove_prefix(close + 1);
  }
  return pattern == path;
}

void check_parameters(const std::multimap<std::string, std::string>& given, const std::string& place,
                      const json& path, const json& operation) {
  std::map<std::string, const json*> known;
  for (const json* holder : {&path, &operation}) {
    for (const json& parameter : member(*holder, "parameters")) {
      if (parameter.at("in") == place) known[parameter.at("name").get<std::string>()] = &parameter;
    }
  }
  for (const auto& [name, parameter] : known) {
    if (parameter->value("required", false) && !given.contains(name)) throw Error("{} is missing", name);
  }
  for (const auto& [name, text] : given) {
    if (!known.contains(name)) throw Error("the parameter {} is unknown", name);
    const json& schema = known.at(name)->at("schema");
    const json& type = member(schema, "type");
    if (type == "array") continue;
    if (given.count(name) > 1) throw Error("{} is repeated", name);
    check_value(type == "integer" || type == "boolean" ? json::parse(text, nullptr, false) : json(text),
                schema, name);
  }
}

void check_body(const RestRequest& request, const json& expected) {
  if (request.body.empty()) {
    if (member(expected, "required") == true) throw Error("the body is missing");
    return;
  }
  const std::string type = request.content_type.substr(0, request.content_type.find(';'));
  const json& content = member(member(expected, "content"), type);
  if (content.is_null()) throw Error("it takes no body of type '{}'", type);
  const json body = json::parse(request.body, nullptr, false);
  if (body.is_discarded()) throw Error("the body is not JSON");
  check_value(body, member(content, "schema"), "body");
}

void check(const RestRequest& request) {
  for (const auto& [pattern, path] : specification().at("paths").items()) {
    std::multimap<std::string, std::string> segments;
    if (!matches(pattern, request.path, segments)) continue;
    std::string method = request.method;
    for (char& letter : method) letter = static_cast<char>(std::tolower(letter));
    const json& operation = member(path, method);
    if (operation.is_null()) throw Error("the path has no such method");
    check_parameters(segments, "path", path, operation);
    check_parameters(request.query, "query", path, operation);
    check_body(request, member(operation, "requestBody"));
    return;
  }
  throw Error("there is no such path");
}

}  // namespace

std::string openapi_violation(const RestRequest& request) {
  try {
    if (!specification().is_null()) check(request);
    return {};
  } catch (const Error& error) {
    return fmt::format("{} {}: {}", request.method, request.path, error.what());
  }
}

}  // namespace notestream::testing
