#include "tests/support/domino/rest_api.h"

#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "proto/text.h"
#include "tests/support/domino/rest_json.h"

namespace notestream::testing {
namespace {

using nlohmann::json;
using Kind = RestField::Kind;

constexpr const char* kInfo =
    R"({"KeepProperties":{"keep-name":"Domino REST API double","keep-version":"1.1.7"},)"
    R"("DominoProperties":{"version":"14.0-0 FP: 3 HF:0","majorVersion":14,"minorVersion":0,"fixpackNumber":3}})";
constexpr std::string_view kFormDesigns = "/api/setup-v1/design/forms/";
constexpr int kLockoutFailures = 5;

json describe(const RestField& field) {
  std::string format = field.role.empty() ? "string" : field.role;
  if (field.kind == Kind::kNumber) format = "double";
  if (field.kind == Kind::kDate) format = "date";
  if (field.kind == Kind::kInstant) format = "date-time";
  if (field.kind == Kind::kRichText) format = "richtext";
  if (field.kind == Kind::kFiles) format = "attachments";
  json out = {{"type", field.kind == Kind::kNumber ? "number" : "string"}, {"format", format}};
  if (field.list) out = {{"type", "array"}, {"format", format}, {"items", out}};
  out["name"] = field.name;
  out["fieldAccess"] = "RO";
  return out;
}

json formula(const char* text) { return {{"formulaType", "domino"}, {"formula", text}}; }

json describe(const RestForm& form) {
  json modes = json::array();
  for (const auto& [name, fields] : form.modes) {
    json list = json::array();
    for (const RestField& field : fields) list.push_back(describe(field));
    modes.push_back({{"modeName", name},
                     {"fields", list},
                     {"readAccessFormula", formula("@True")},
                     {"writeAccessFormula", formula("@False")},
                     {"deleteAccessFormula", formula("@False")},
                     {"onLoad", formula("")},
                     {"computeWithForm", false}});
  }
  return {{"formName", form.name}, {"alias", json::array()}, {"formModes", modes}};
}

json design_list(const std::set<std::string>& names, const char* key) {
  json list = json::array();
  for (const std::string& name : names) list.push_back({{key, name}, {"alias", json::array()}});
  return list;
}

}  // namespace

RestReply rest_error(int status, std::string_view message, int error_id, std::string_view details) {
  std::string body = fmt::format(R"({{"status":{},"message":{})", status, json_text(message));
  if (error_id != 0) body += fmt::format(R"(,"errorId":{})", error_id);
  if (!details.empty()) body += fmt::format(R"(,"details":{})", json_text(details));
  return {.status = status, .body = body + '}'};
}

RestReply RestApi::answer(const RestRequest& request) {
  try {
    return route(request, request.body.empty() ? json::object() : json::parse(request.body));
  } catch (const json::exception& error) {
    return rest_error(400, error.what());
  } catch (const Error& error) {
    return rest_error(400, error.what());
  }
}

RestReply RestApi::route(const RestRequest& request, const Json& body) {
  const std::string& path = request.path;
  if (path == "/auth") return log_in(body);
  const auto token = tokens_.find(request.authorization);
  if (token == tokens_.end() || domino_.database.clock >= token->second)
    return rest_error(401, "Unauthorized");
  if (path == "/auth/logout") {
    tokens_.erase(token);
    return {.body = R"({"status":200,"statusText":"OK","message":"logged out"})"};
  }
  if (path == "/info") return {.body = kInfo};
  if (path == "/userinfo") return {.body = user_info().dump()};

  if (request.parameter("dataSource") != options_.scope)
    return rest_error(404, "The scope was not found", 1112);
  schema_.update(domino_.database, options_, std::exchange(options_changed_, false));
  if (path == "/scope") return {.body = scope().dump()};
  if (path == "/scope/access") return {.body = access().dump()};
  // A Depositor gets on, and finds nothing.
  if (domino_.access_level == 0) return rest_error(403, "You are not authorized to open the database", 1033);
  if (path == "/run/agent") return run_agent(body);
  if (path.starts_with(kFormDesigns)) return form_design(path.substr(kFormDesigns.size()));
  if (path == "/lists") {
    json views = design_list(options_.views, "title");
    for (json& view : views) view["isFolder"] = false;
    return {.body = views.dump()};
  }
  return route_documents(request, body);
}

RestReply RestApi::log_in(const Json& body) {
  const Instant time = domino_.database.clock;
  const bool locked = time < locked_until_;
  if (locked || body.at("username") != domino_.user || body.at("password") != domino_.password) {
    ++failed_logins_;
    if (!locked && ++failures_in_a_row_ == kLockoutFailures) {
      locked_until_ = time + std::chrono::hours(1);
      failures_in_a_row_ = 0;
    }
    return rest_error(401, "Invalid credentials or account locked", 1008);
  }
  failures_in_a_row_ = 0;
  const std::string bearer = fmt::format("header.token{}.signature", ++tokens_issued_);
  tokens_["Bearer " + bearer] = time + options_.token_life;
  const json reply = {
      {"bearer", bearer},
      {"claims", {{"sub", domino_.user}, {"scope", body.value("scope", "$DATA")}}},
      {"leeway", 5},
      {"expSeconds", options_.token_life.count()},
      {"issueDate", rfc3339(std::chrono::floor<std::chrono::seconds>(time), std::chrono::hours(8))}};
  return {.body = reply.dump()};
}

json RestApi::user_info() const {
  json names = {domino_.user, "*"};
  for (const std::string& group : options_.groups) names.push_back(group);
  return {{"sub", domino_.user}, {"name", domino_.user}, {"names", names}, {"scope", "$DATA"}};
}

json RestApi::scope() const {
  json forms = json::array();
  for (const auto& [key, form] : schema_.forms()) forms.push_back(describe(form));
  return {{"apiName", options_.scope},
          {"schemaName", options_.scope},
          {"nsfPath", options_.scope + ".nsf"},
          {"isActive", true},
          {"openAccess", true},
          {"allowCode", options_.formulas_allowed},
          {"dqlAccess", options_.dql_access},
          {"dqlFormula", formula("@True")},
          {"forms", forms},
          {"views", design_list(options_.views, "name")},
          {"agents", design_list(domino_.agents, "name")}};
}

json RestApi::access() const {
  constexpr std::array kLevels{"NOACCESS", "DEPOSITOR", "READER", "AUTHOR", "EDITOR", "DESIGNER", "MANAGER"};
  return {{"User", domino_.user},
          {"Level", kLevels.at(static_cast<std::size_t>(domino_.access_level))},
          {"Roles", domino_.roles},
          {"Flags", json::array({"PERSON"})}};
}

RestReply RestApi::form_design(const std::string& name) const {
  if (!options_.design_is_readable) return rest_error(403, "You need Designer access", 1033);
  const auto form = schema_.forms().find(fold_name(name));
  if (form == schema_.forms().end()) return rest_error(404, "No such form: " + name);
  json design = {{"@name", form->second.name}, {"@alias", json::array()}};
  for (const RestField& field : form->second.design) {
    const char* type = field.kind == Kind::kNumber ? "number" : "text";
    if (field.kind == Kind::kDate || field.kind == Kind::kInstant) type = "datetime";
    if (field.kind == Kind::kRichText) type = "richtext";
    design[field.name] = {{"allowmultivalues", field.list}, {"kind", "editable"}, {"type", type}};
  }
  return {.body = design.dump()};
}

RestReply RestApi::run_agent(const Json& body) {
  const auto name = body.at("agentName").get<std::string>();
  if (!domino_.agents.contains(name)) return rest_error(404, "The agent is not in the schema: " + name);
  if (domino_.agents_fail) return rest_error(500, "The agent ended with an error");
  domino_.agent_runs.push_back(name);
  return {.body = R"({"agentResponse":"done"})"};
}

}  // namespace notestream::testing
