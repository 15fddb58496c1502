// Finds the dialect of a target's URL.

#include <algorithm>
#include <array>

#include "sinks/database.h"
#include "sinks/mysql/mysql.h"
#include "sinks/parallel.h"
#include "sinks/postgresql/postgresql.h"
#include "sinks/sink.h"
#include "sinks/sqlite/sqlite.h"
#include "sinks/sqlserver/sqlserver.h"

namespace notestream::sinks {
namespace {

// Both functions take what follows the scheme, and throw UsageError when it is malformed.
struct Dialect {
  std::string_view scheme;
  std::string (*describe)(const std::string& address);
  std::unique_ptr<Database> (*open)(const std::string& address, const std::string& source, Access access);
};

constexpr auto kDialects = std::to_array<Dialect>({
    {.scheme = "sqlite:", .describe = sqlite::describe, .open = sqlite::open},
    {.scheme = "sqlserver://", .describe = sqlserver::describe, .open = sqlserver::open},
    {.scheme = "mysql://", .describe = mysql::describe, .open = mysql::open},
    {.scheme = "mariadb://", .describe = mysql::describe, .open = mysql::open},
    {.scheme = "postgresql://", .describe = postgresql::describe, .open = postgresql::open},
    {.scheme = "postgres://", .describe = postgresql::describe, .open = postgresql::open},
});

const Dialect& dialect_of(std::string_view url) {
  const auto same_letter = [](unsigned char a, unsigned char b) { return std::tolower(a) == b; };
  for (const Dialect& dialect : kDialects) {
    if (std::ranges::equal(url.substr(0, dialect.scheme.size()), dialect.scheme, same_letter)) return dialect;
  }
  // Anything past the first word could be a password.
  const std::string_view start = url.substr(0, url.find_first_of(":=@ "));
  throw UsageError(
      "unknown kind of target '{}': write sqlite:FILE, or postgresql://, sqlserver:// or mysql:// and "
      "USER@HOST:PORT/DATABASE",
      start);
}

std::string describe_valid(const std::string& url) {
  const Dialect& dialect = dialect_of(url);
  return dialect.describe(url.substr(dialect.scheme.size()));
}

}  // namespace

void check_target_url(const std::string& url) { describe_valid(url); }

std::string describe_target(const std::string& url) {
  try {
    return describe_valid(url);
  } catch (const UsageError&) {
    return "an invalid target";
  }
}

bool writes_in_parallel(const std::string& url) { return dialect_of(url).open == postgresql::open; }

bool is_bare_scheme(const std::string& url) { return url.size() == dialect_of(url).scheme.size(); }

std::unique_ptr<Database> open_database(const std::string& url, const std::string& source, Access access) {
  const Dialect& dialect = dialect_of(url);
  return dialect.open(access == Access::kOffline ? "offline" : url.substr(dialect.scheme.size()), source,
                      access);
}

}  // namespace notestream::sinks
