#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/task.h"

namespace notestream::http {

struct Options {
  // http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH], with no query.
  std::string url;
  // For basic authentication. Each counts where the URL lacks it.
  std::string user;
  std::string password;
  // The certificates to trust, as PEM, in place of the system's.
  std::filesystem::path ca_file;
  // How long a server may make no progress. A large answer may take longer as a whole.
  std::chrono::milliseconds timeout = std::chrono::seconds(10);
  // Of a body that is kept in a Response.
  std::size_t most_bytes = std::size_t{16} << 20U;
  // Passes by any proxy that the environment names.
  bool direct = false;
};

struct Request {
  std::string method = "GET";
  // Follows the URL. Begins with "/", may have a query, and holds no secret. See escape().
  std::string path;
  std::vector<std::string> headers;  // "Name: value"
  std::string body;
  // Takes the body of a successful answer, piece by piece, in place of Response::body. May throw.
  std::function<void(std::string_view)> on_body;
};

struct Response {
  int status = 0;
  std::map<std::string, std::string> headers;  // By their names in lower case.
  std::string body;

  bool ok() const { return status >= 200 && status < 300; }
  // The server says that it cannot serve now.
  bool outage() const { return status == 408 || status == 429 || (status >= 500 && status != 501); }
};

// Talks to one server over a connection that it keeps. It always verifies certificates, and never follows a
// redirect, which could lead a login elsewhere. For one thread.
class Client {
 public:
  // Connects to nothing yet. Throws UsageError for a wrong URL.
  explicit Client(const Options& options);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  // Returns whatever the status. Without a whole answer it throws: Stopped, TransientError for an outage, or
  // Error.
  Response send(const Request& request, const Task& task);

  // The URL without its login.
  const std::string& where() const;
  // A server's words, fit for a message: one short line without the password.
  std::string printable(std::string text) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// `text` as one segment of a path, or one value of a query.
std::string escape(std::string_view text);

}  // namespace notestream::http
