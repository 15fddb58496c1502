#include "cdc/sources/rest/connection.h"

#include <arpa/inet.h>

#include <algorithm>

#include "base/backoff.h"
#include "base/secret.h"
#include "cdc/sources/rest/times.h"
#include "proto/text.h"

namespace notestream::rest {
namespace {

using std::chrono::steady_clock;

constexpr int kUnauthorized = 401;
constexpr std::string_view kJson = "Content-Type: application/json";

bool is_loopback(std::string_view authority) {
  if (authority == "[::1]" || authority.starts_with("[::1]:")) return true;
  const std::string host(authority.substr(0, authority.find(':')));
  in_addr address{};
  return same_name(host, "localhost") ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 && host.starts_with("127."));
}

int small_number(Json value) { return static_cast<int>(std::clamp(value.number().value_or(0), 0.0, 1e9)); }

}  // namespace

Account::Account(const cdc::SourceOptions& options) : user_(options.user), password_(options.password) {
  std::string_view url = options.location;
  url.remove_prefix(url.find('+') + 1);
  url = url.substr(0, url.find_last_not_of('/') + 1);
  const std::size_t host = url.find("://") + 3;
  const std::size_t last = url.rfind('/');
  // No message repeats the URL, which may hold a password.
  if (last == std::string_view::npos || last <= host || url.find_first_of("@?# ") != std::string_view::npos) {
    throw UsageError(
        "write the source as domino+https://HOST:PORT/SCOPE, and give the login with --user and --password");
  }
  const bool plain = same_name(url.substr(0, host), "http://");
  if (plain && !is_loopback(url.substr(host, url.find('/', host) - host)))
    throw UsageError(
        "domino+http:// sends the password unencrypted, so it is only for localhost: use domino+https://");
  if (user_.empty() || password_.empty()) {
    throw UsageError(
        "the Domino REST API needs a login: pass --user, and set NOTESTREAM_PASSWORD or pass --password");
  }
  scope_ = url.substr(last + 1);
  std::string_view base = url.substr(0, last);
  if (base.ends_with("/api/v1")) base.remove_suffix(std::string_view("/api/v1").size());
  server_ = {.url = std::string(base),
             .ca_file = options.rest.ca_file,
             .timeout = options.timeout,
             .most_bytes = std::size_t{64} << 20U,
             .direct = plain};
}

std::string Account::token(http::Client& client, const Task& task, std::string_view rejected) {
  const std::scoped_lock lock(mutex_);
  if (!refused_ && (token_.empty() || token_ == rejected || steady_clock::now() >= renew_at_))
    log_in(client, task);
  if (refused_) {
    throw cdc::LoginRefused(
        "{} rejected the login of '{}': check --user and the password, and that the account is not locked "
        "(five failures lock it for an hour, so it was not tried again)",
        client.where(), user_);
  }
  return token_;
}

// The answer's words stay out of messages, as they may repeat the request.
void Account::log_in(http::Client& client, const Task& task) {
  const steady_clock::time_point start = steady_clock::now();
  // A schema without open access wants the scope's own name. $SETUP is for reading the forms' design.
  const http::Response response =
      client.send({.method = "POST",
                   .path = "/api/v1/auth",
                   .headers = {std::string(kJson)},
                   .body = fmt::format(R"({{"username":{},"password":{},"scope":{}}})", quote(user_),
                                       quote(password_), quote("$DATA $SETUP " + scope_))},
                  task);
  Parser parser;
  const Json answer = parser.parse(response.body);
  const int status = response.ok() && is_error(answer) ? small_number(answer["status"]) : response.status;
  constexpr int kBadCredentials = 1008;
  refused_ = status == 400 || status == kUnauthorized || status == 403 || error_id(answer) == kBadCredentials;
  if (refused_) return;
  if (http::Response{.status = status}.outage())
    throw TransientError("{} answered the login with HTTP {}", client.where(), status);
  if (!response.ok() || answer["bearer"].text().empty()) {
    throw Error(
        "{} gave no token for the login (HTTP {}): check that this is the REST API's own port, usually 8880, "
        "and that it allows password logins",
        client.where(), status);
  }
  token_ = answer["bearer"].text();
  const int seconds = small_number(answer["expSeconds"]);
  const std::chrono::milliseconds life = std::chrono::seconds(seconds > 0 ? seconds : 3600);
  renew_at_ = start + (life * 4 / 5);
  if (const auto issued = parse_instant(answer["issueDate"].text())) clock_ = ClockReading{.time = *issued};
}

std::optional<ClockReading> Account::clock() {
  const std::scoped_lock lock(mutex_);
  return clock_;
}

std::string Account::without_secrets(std::string text) {
  const std::scoped_lock lock(mutex_);
  mask_secret(text, token_);
  mask_secret(text, password_);
  return text;
}

http::Response Connection::send(const Call& call, const Task& task,
                                std::function<void(std::string_view)> on_body) {
  http::Request request{.method = call.body.empty() ? "GET" : "POST",
                        .path = std::string(call.api) + call.path,
                        .body = call.body,
                        .on_body = std::move(on_body)};
  if (call.in_scope) request.path += "?dataSource=" + http::escape(account_.scope()) + call.parameters;
  std::string token;
  http::Response response;
  // A restart of the server ends every token.
  for (int tries = 0; tries == 0 || (tries == 1 && response.status == kUnauthorized); ++tries) {
    token = account_.token(client_, task, token);
    request.headers = {"Authorization: Bearer " + token};
    if (!call.body.empty()) request.headers.emplace_back(kJson);
    response = client_.send(request, task);
  }
  if (!response.ok()) fail(call, response.status, parser_.parse(response.body));
  return response;
}

void Connection::fail(const Call& call, int status, Json error) {
  std::string message = fmt::format("{} answered {} with HTTP {}", where(), call.path, status);
  if (is_error(error)) message += ": " + words_of(error);
  if (status == 500 && is_error(error)) throw Fault("{}", message);
  if (http::Response{.status = status}.outage()) throw TransientError("{}", message);
  if (status == kUnauthorized)
    throw Error("{} (a new token was rejected too: connect to one server, not a load balancer)", message);
  if (status < 400) throw Error("{} (redirects are not followed: give the server's own address)", message);
  if (error_id(error) == Refusal::kNoSuchScope)
    throw Error("{} (check the scope's name in the URL)", message);
  if (status == 403) message += " (the login needs Reader access in the database's ACL and in the scope)";
  throw Refusal(message, error_id(error));
}

void Connection::fail_unexpected(const Call& call, Json answer) {
  if (is_error(answer))
    throw TransientError("{} answered {} with an error: {}", where(), call.path, words_of(answer));
  throw TransientError("the answer of {} to {} is cut short, or is not the JSON that was expected", where(),
                       call.path);
}

Json Connection::object_once(const Call& call, const Task& task) {
  const Json answer = parser_.parse(send(call, task, {}).body);
  if (!answer.is_object() || is_error(answer)) fail_unexpected(call, answer);
  return answer;
}

Json Connection::object(const Call& call, const Task& task) {
  Json answer;
  with_retries(task, [&] { answer = object_once(call, task); });
  return answer;
}

void Connection::array(const Call& call, const Task& task, const TakeElement& take,
                       ArraySplitter::Nesting nesting) {
  ArraySplitter splitter(nesting, [&](std::string_view text) { take(parser_.parse(text), text); });
  send(call, task, [&](std::string_view piece) { splitter.add(piece); });
  if (!splitter.complete()) fail_unexpected(call, parser_.parse(splitter.start()));
}

void Connection::bytes(const Call& call, const Task& task,
                       const std::function<void(std::string_view)>& take) {
  send(call, task, take);
}

std::string Connection::words_of(Json error) {
  return client_.printable(account_.without_secrets(std::string(error["message"].text())));
}

std::string Connection::where() const { return client_.where() + "/" + account_.scope(); }

bool is_error(Json value) {
  return !value["@meta"] && !value["@unid"] && (small_number(value["status"]) >= 400 || value["errorId"]);
}

int error_id(Json error) { return small_number(error["errorId"]); }

std::optional<Unid> subject_of(Json error) {
  constexpr std::size_t kDigits = 2 * Unid::kSize;
  for (const char* key : {"unid", "details", "message"}) {
    for (std::string_view text = error[key].text(); text.size() >= kDigits; text.remove_prefix(1)) {
      if (const auto unid = Unid::parse(text.substr(0, kDigits))) return unid;
    }
  }
  return std::nullopt;
}

void with_retries(const Task& task, const std::function<void()>& attempt) {
  constexpr int kTries = 3;
  Backoff backoff(std::chrono::milliseconds(200));
  for (int tries = 1;; ++tries) {
    try {
      attempt();
      return;
    } catch (const TransientError& error) {
      if (tries == kTries) throw;
      task.sleep(backoff.next_after(error));
    }
  }
}

}  // namespace notestream::rest
