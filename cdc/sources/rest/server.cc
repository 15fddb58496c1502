#include "cdc/sources/rest/server.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "cdc/sources/rest/times.h"

namespace notestream::rest {
namespace {

using std::chrono::steady_clock;

// Its letters and digits, in upper case.
std::string plain_code(std::string_view text) {
  std::string code;
  for (const unsigned char letter : text) {
    if (std::isalnum(letter) != 0) code += static_cast<char>(std::toupper(letter));
  }
  return code;
}

}  // namespace

Call formula_call(std::string_view formula, std::string_view query) {
  return {.path = "/run/formula",
          .body = fmt::format(R"({{"type":"domino","formula":{},"user":"","save":false{}}})", quote(formula),
                              query.empty() ? "" : ",\"query\":" + quote(query))};
}

void Server::glance(const Task& task) {
  if (!asked_at_) {
    refresh(task);
    return;
  }
  ask_level(task);
  // Now and then one of the dear answers takes the clock's place, so that an idle source notices their
  // change.
  constexpr std::chrono::seconds kTurn(20);
  constexpr std::array kDear = {&Server::ask_schema, &Server::ask_groups, &Server::ask_replica_id};
  if (steady_clock::now() - *asked_at_ < kTurn) {
    ask_time(task);
    return;
  }
  (this->*kDear.at(turn_ % kDear.size()))(task);
  ++turn_;
  asked_at_ = steady_clock::now();
}

void Server::refresh(const Task& task) {
  asked_at_.reset();
  ask_level(task);
  ask_groups(task);
  refresh_database(task);
  ask_time(task);
  asked_at_ = steady_clock::now();
}

void Server::refresh_database(const Task& task) {
  ask_schema(task);
  ask_replica_id(task);
}

void Server::ask_level(const Task& task) {
  constexpr std::array<std::string_view, 5> kEnough = {"READER", "AUTHOR", "EDITOR", "DESIGNER", "MANAGER"};
  const Json access = connection_.object({.path = "/scope/access"}, task);
  level_ = plain_code(access["Level"].text());
  roles_ = access["Roles"].texts();
  if (std::ranges::find(kEnough, level_) != kEnough.end()) return;
  throw Error(
      "the login has the access level {} in {}, which shows few documents or none: give it Reader access in "
      "the database's ACL",
      level_.empty() ? "(none)" : level_, connection_.where());
}

void Server::ask_groups(const Task& task) {
  groups_ = connection_.object({.path = "/userinfo", .in_scope = false}, task)["names"].texts();
}

void Server::ask_schema(const Task& task) {
  const Json scope = connection_.object({.path = "/scope"}, task);
  Schema schema(scope, mode_);
  if (!scope["forms"].is_array())
    throw Error("{} has a schema without forms: add those that you want to sync", connection_.where());
  if (!schema.allows_queries())
    throw Error("the schema of {} allows no queries: switch on its DQL access", connection_.where());
  if (!schema.forms().empty() && std::ranges::none_of(schema.forms(), &Form::has_mode)) {
    throw Error("no form in the schema of {} has the mode '{}': add it, or name another with --mode",
                connection_.where(), mode_);
  }
  schema_ = std::move(schema);
}

std::string Server::evaluate(std::string_view formula, const Task& task) {
  try {
    const Json answer = connection_.object(formula_call(formula), task);
    runs_formulas_ = true;
    return std::string(answer["result"].first()["result"].first().text());
  } catch (const Refusal&) {
    runs_formulas_ = false;
    return {};
  }
}

void Server::ask_replica_id(const Task& task) {
  constexpr std::size_t kDigits = 16;
  replica_id_ = plain_code(evaluate("@ReplicaID", task));
  if (replica_id_.size() != kDigits) replica_id_.clear();
}

void Server::ask_time(const Task& task) {
  const std::optional<Instant> time = runs_formulas_ ? parse_instant(evaluate("@Now", task)) : std::nullopt;
  clock_.reset();
  if (time) clock_ = ClockReading{.time = *time};
}

std::optional<Instant> Server::time() const {
  const std::optional<ClockReading> clock = clock_ ? clock_ : account_.clock();
  return clock ? std::optional(clock->now()) : std::nullopt;
}

cdc::Database Server::database() const {
  return {.replica_id = replica_id_,
          .time = time(),
          .access = fingerprint_of(
              {level_, "roles " + fingerprint_of(roles_), "groups " + fingerprint_of(groups_)}),
          .shape = schema_.fingerprint()};
}

Finding Server::version(const Task& task) {
  try {
    const Json info = connection_.object({.path = "/info", .in_scope = false}, task);
    // The references spell the two keys with and without a space.
    std::string domino = "?";
    std::string api = "?";
    info.each_member([&](std::string_view key, Json block) {
      if (plain_code(key) == "DOMINOPROPERTIES") domino = block["version"].text();
      if (plain_code(key) == "KEEPPROPERTIES") api = block["keep-version"].text();
    });
    return {.name = "version", .value = fmt::format("Domino {}, REST API {}", domino, api)};
  } catch (const Refusal&) {
    return {.name = "version", .value = "not told"};
  }
}

std::vector<Finding> Server::examine(const Task& task) {
  using Level = Finding::Level;
  refresh(task);
  std::vector<Finding> findings = {version(task), {.name = "access_level", .value = level_}};
  if (!roles_.empty())
    findings.push_back({.name = "roles", .value = fmt::to_string(fmt::join(roles_, ", "))});
  Finding& clock = findings.emplace_back(Finding{.name = "clock_difference", .value = "not told"});
  if (const std::optional<Instant> there = time()) {
    const auto ahead = std::chrono::round<std::chrono::seconds>(*there - now());
    clock.value = fmt::format("{:+} s", ahead.count());
    if (std::chrono::abs(ahead) > std::chrono::minutes(1)) {
      clock.level = Level::kWarning;
      clock.advice = "set both clocks from a time service; polls go by the server's and lose nothing";
    }
  } else {
    clock.level = Level::kWarning;
    clock.advice = "allow the login to run formulas, or every poll lists all documents";
  }
  if (!runs_formulas_) {
    findings.push_back({.name = "formulas",
                        .value = "refused",
                        .level = Level::kWarning,
                        .advice =
                            "allow the login to call /run/formula, which tells the replica ID and counts "
                            "the documents that the schema leaves out"});
  }
  return findings;
}

}  // namespace notestream::rest
