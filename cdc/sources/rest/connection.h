#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/http.h"
#include "cdc/sources/rest/json.h"
#include "cdc/sources/source.h"

namespace notestream::rest {

// The server understood a call and said no, so that a repeat would not help.
class Refusal : public Error {
 public:
  static constexpr int kNoSuchDocument = 1029;
  static constexpr int kNoSuchScope = 1112;

  Refusal(const std::string& message, int id) : Error("{}", message), error_id(id) {}

  int error_id;
};

// The server is up, and says that it failed on this call.
class Fault : public TransientError {
 public:
  using TransientError::TransientError;
};

// A reading of the server's clock, carried forward by a steady one.
struct ClockReading {
  Instant time;
  std::chrono::steady_clock::time_point taken = std::chrono::steady_clock::now();

  Instant now() const {
    return time + std::chrono::floor<Hundredths>(std::chrono::steady_clock::now() - taken);
  }
};

// The login that all connections share. Thread-safe.
class Account {
 public:
  // Throws UsageError for a wrong URL, or without a user or password.
  explicit Account(const cdc::SourceOptions& options);

  const http::Options& server() const { return server_; }
  const std::string& scope() const { return scope_; }

  // Logs in when the token is near its end, or is `rejected`. After one LoginRefused it sends nothing more.
  std::string token(http::Client& client, const Task& task, std::string_view rejected = {});
  // As of the last login.
  std::optional<ClockReading> clock();
  std::string without_secrets(std::string text);

 private:
  void log_in(http::Client& client, const Task& task);

  http::Options server_;
  std::string scope_;
  std::string user_;
  std::string password_;

  std::mutex mutex_;  // Guards the rest, and is held during a login.
  std::string token_;
  std::chrono::steady_clock::time_point renew_at_;
  std::optional<ClockReading> clock_;
  bool refused_ = false;
};

struct Call {
  std::string path;        // As "/query".
  std::string parameters;  // As "&action=execute". The scope is added.
  std::string body;        // With one, the method is POST.
  bool in_scope = true;
  std::string_view api = "/api/v1";
};

// Calls the API. Each call throws Refusal, TransientError, LoginRefused, Stopped or Error. For one thread.
class Connection {
 public:
  using TakeElement = std::function<void(Json element, std::string_view text)>;

  explicit Connection(Account& account) : account_(account), client_(account.server()) {}

  // An object that is no error, valid until the next call. Only this one tries again by itself.
  Json object(const Call& call, const Task& task);
  Json object_once(const Call& call, const Task& task);
  // Returns only after a whole array. An element that is not valid JSON comes as none.
  void array(const Call& call, const Task& task, const TakeElement& take,
             ArraySplitter::Nesting nesting = ArraySplitter::Nesting::kNone);
  void bytes(const Call& call, const Task& task, const std::function<void(std::string_view)>& take);

  // What an error object says, fit for a message.
  std::string words_of(Json error);
  // The scope and its server, for messages.
  std::string where() const;

 private:
  http::Response send(const Call& call, const Task& task, std::function<void(std::string_view)> on_body);
  [[noreturn]] void fail(const Call& call, int status, Json error);
  [[noreturn]] void fail_unexpected(const Call& call, Json answer);

  Account& account_;
  http::Client client_;
  Parser parser_;
};

// Whether it is an error object. A document may have items of the same names.
bool is_error(Json value);
int error_id(Json error);
// The document that an error names, in a member or only in its words.
std::optional<Unid> subject_of(Json error);

// Repeats `attempt` after a TransientError, a few times.
void with_retries(const Task& task, const std::function<void()>& attempt);

}  // namespace notestream::rest
