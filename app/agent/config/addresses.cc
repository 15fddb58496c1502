#include "app/agent/config/addresses.h"

#include <algorithm>

#include "base/error.h"
#include "base/http.h"
#include "proto/text.h"
#include "sinks/sink.h"

namespace notestream::app::config {
namespace {

constexpr std::string_view kSqlite = "sqlite:";
constexpr std::string_view kName = "{name}";

bool is_sqlite(std::string_view url) { return same_name(url.substr(0, kSqlite.size()), kSqlite); }

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

void check_placeholders(const std::string& place) {
  if (replaced(place, kName, "").find_first_of("{}") != std::string::npos) {
    throw UsageError("only {} can stand in braces", kName);
  }
}

void add_password(std::string& url, const std::string& password) {
  const std::size_t start = url.find("://") + 3;
  const std::size_t end = url.find_first_of("@/?", start);
  if (end == std::string::npos || end == start || url[end] != '@') {
    throw UsageError("a password needs a user: write USER@ before the host");
  }
  if (url.find(':', start) < end) throw UsageError("it holds a password, and so does the key password");
  url.insert(end, ':' + http::escape(password));
}

void anchor_files(std::string& url, const std::filesystem::path& folder) {
  for (const std::string_view option : {"sslrootcert=", "sslcert=", "sslkey=", "sslcrl=", "passfile="}) {
    const std::size_t at = url.find(option, url.find('?'));
    if (at == std::string::npos) continue;
    const std::size_t start = at + option.size();
    const std::string value = url.substr(start, url.find('&', start) - start);
    if (value.empty() || value == "system" || value[0] == '/' || fold_name(value).starts_with("%2f"))
      continue;
    url.insert(start, http::escape(folder.string() + '/'));
  }
}

}  // namespace

bool is_url(std::string_view text) { return text.find("://") != std::string_view::npos; }

std::string plain_path(std::string text) {
  if (std::ranges::any_of(text, [](unsigned char c) { return c < ' '; })) {
    throw UsageError("a backslash between double quotes starts an escape: write / in paths");
  }
  const bool is_share = text.starts_with("\\\\");
  std::ranges::replace(text, '\\', '/');
  if (is_share || text.find(":/") == 1) {
    throw UsageError("this is a Windows drive or share: write the path at which it is mounted here");
  }
  if (text.starts_with("~/")) throw UsageError("~ is not expanded here: write the whole path");
  return text;
}

std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code error;
  auto real = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
  return error ? path : real;
}

std::filesystem::path path_from(const std::filesystem::path& folder, const std::string& text) {
  const std::filesystem::path path = folder / plain_path(text);
  // After a symbolic link, .. is not the folder that the text shows.
  const bool goes_up = std::find(path.begin(), path.end(), "..") != path.end();
  return (goes_up ? real_path(path.parent_path()) / path.filename() : path).lexically_normal();
}

std::string secret_from(const std::filesystem::path& folder, const std::string& text) {
  return text.starts_with("file:") ? "file:" + path_from(folder, text.substr(5)).string() : text;
}

std::string TargetUrl::of(const std::string& source) const {
  sinks::check_target_url(replaced(text, kName, "name"));
  if (is_sqlite(text)) {
    if (!password.empty()) throw UsageError("a SQLite file takes no password");
    const std::string file = sinks::describe_target(text).substr(kSqlite.size());
    check_placeholders(file);
    return std::string(kSqlite) + (path_from(folder, replaced(file, kName, source))).string();
  }
  const std::string place = text.substr(0, text.find('?'));
  check_placeholders(place.substr(place.rfind('@') + 1));
  std::string url = replaced(text, kName, http::escape(source));
  if (!folder.empty()) anchor_files(url, folder);
  if (!password.empty()) add_password(url, password);
  return url;
}

std::string tables_key(const std::string& url, const std::string& source) {
  const std::string described = sinks::describe_target(url);
  if (is_sqlite(url)) return std::string(kSqlite) + real_path(described.substr(kSqlite.size())).string();
  const std::size_t start = described.find("://") + 3;
  const std::string scheme = described.substr(0, start);
  const bool is_mysql = scheme == "mysql://";
  // A host can be the folder of a socket, so the database starts at the last slash.
  const std::size_t slash = described.rfind('/') < start ? described.size() : described.rfind('/');
  std::string server = fold_name(described.substr(start, slash - start));
  std::string database = described.substr(std::min(slash + 1, described.size()));
  const std::size_t at = server.rfind('@');
  // PostgreSQL's default.
  if (database.empty() && !is_mysql && at != std::string::npos) database = server.substr(0, at);
  server = replaced(server.substr(at + 1), "127.0.0.1", "localhost");
  const char* port = scheme == "postgresql://" ? ":5432" : ":1433";
  if (server.ends_with(is_mysql ? ":3306" : port)) server.resize(server.size() - 5);
  // Two servers on one host can differ in nothing but their sockets.
  if (const std::size_t socket = url.find("socket=", url.find('?')); socket != std::string::npos) {
    server += url.substr(socket, url.find('&', socket) - socket);
  }
  if (is_mysql) return scheme + server + '/' + fold_name(database.empty() ? source : database);
  if (scheme == "sqlserver://") database = fold_name(database);
  return fmt::format("{}{}/{}, schema {}", scheme, server, database, source);
}

}  // namespace notestream::app::config
