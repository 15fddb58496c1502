#include "sinks/postgresql/connection.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "base/error.h"
#include "base/log.h"
#include "sinks/contention.h"

namespace notestream::sinks::postgresql {
namespace {

constexpr int kBinary = 1;

std::string one_line(const char* text) {
  std::string line;
  for (const char c : std::string_view(text == nullptr ? "" : text)) {
    const bool space = std::isspace(static_cast<unsigned char>(c)) != 0;
    if (!space || (!line.empty() && line.back() != ' ')) line += space ? ' ' : c;
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

std::string field(const PGresult* result, int code) { return one_line(PQresultErrorField(result, code)); }

// Connection faults, a lack of resources, a shutdown or cancellation, and a primary that has become a
// standby.
bool is_transient(std::string_view sql_state) {
  constexpr std::array kPrefixes{"08", "53", "57", "25P03", "25006"};
  return std::ranges::any_of(kPrefixes, [&](const char* prefix) { return sql_state.starts_with(prefix); });
}

std::string_view take(std::string_view& rest, std::size_t bytes) {
  if (bytes > rest.size()) throw Error("the server sent a row that is cut short");
  const std::string_view taken = rest.substr(0, bytes);
  rest.remove_prefix(bytes);
  return taken;
}

std::uint32_t take_number(std::string_view& rest, std::size_t bytes) {
  std::uint32_t number = 0;
  for (const char byte : take(rest, bytes)) number = (number << 8U) | static_cast<unsigned char>(byte);
  return number;
}

}  // namespace

std::string public_url(const std::string& url) {
  // libpq's own message would quote the URL.
  const Handle<PQconninfoOption, PQconninfoFree> options(PQconninfoParse(url.c_str(), nullptr));
  std::map<std::string, std::string> parts;
  for (const auto* option = options.get(); option != nullptr && option->keyword != nullptr; ++option) {
    if (option->val != nullptr) parts[option->keyword] = option->val;
  }
  // A bare @ or / in a password makes libpq take the rest of it for the host, port or database.
  const std::size_t start = url.find("//") + 2;
  const std::size_t first_end = url.find_first_of("@/", start);
  const bool stray_at =
      first_end != std::string::npos && url.find('@', first_end + 1) < url.find('?', first_end);
  if (!options || stray_at || parts["port"].find_first_not_of("0123456789,") != std::string::npos) {
    throw UsageError(
        "the target is not a valid PostgreSQL URL: write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with "
        "%40 for @, %2F for / and %25 for % in the password, and only libpq's options after a ?");
  }
  return fmt::format("postgresql://{}{}{}{}{}/{}", parts["user"], parts["user"].empty() ? "" : "@",
                     parts["host"], parts["port"].empty() ? "" : ":", parts["port"], parts["dbname"]);
}

Connection::Connection(const std::string& url) : name_(public_url(url)) {
  connect(url);
  PQsetNoticeProcessor(
      connection_.get(), [](void*, const char* notice) { log::debug("PostgreSQL: {}", one_line(notice)); },
      nullptr);
}

void Connection::connect(const std::string& url) {
  // The URL, as dbname, overrides what stands before it. The keepalives notice a server that has vanished.
  constexpr std::array<const char*, 8> kKeywords{
      "connect_timeout",           "keepalives_idle", "keepalives_interval", "keepalives_count",
      "fallback_application_name", "dbname",          "client_encoding",     nullptr};
  const std::array<const char*, 8> values{"10", "30", "10", "3", "notestream", url.c_str(), "UTF8", nullptr};
  connection_.reset(PQconnectdbParams(kKeywords.data(), values.data(), 1));
  if (PQstatus(connection_.get()) == CONNECTION_OK) return;

  // A failed login has no SQLSTATE. It is final if the server itself refused it while open to others.
  const std::string cause = one_line(PQerrorMessage(connection_.get()));
  const auto mentions = [&cause](const char* words) { return cause.find(words) != std::string::npos; };
  bool transient = mentions("timeout expired") || mentions("Is the server running") || mentions("too many") ||
                   mentions("connection slots") || mentions("the database system is") ||
                   mentions("closed the connection");
  if (!transient) {
    const PGPing ping = PQpingParams(kKeywords.data(), values.data(), 1);
    transient = ping == PQPING_REJECT || ping == PQPING_NO_RESPONSE;
  }
  if (transient) throw TransientError("cannot connect to {}: {}", name_, cause);
  throw Error("cannot connect to {}: {}", name_, cause);
}

void Connection::execute(const std::string& sql) { check(Result(PQexec(connection_.get(), sql.c_str()))); }

void Connection::execute(const std::string& sql, const Parameters& parameters) {
  const std::vector formats(parameters.values.size(), kBinary);
  check(Result(PQexecParams(connection_.get(), sql.c_str(), static_cast<int>(formats.size()),
                            parameters.types.data(), parameters.values.data(), parameters.sizes.data(),
                            formats.data(), kBinary)));
}

// COPY streams as libpq's single-row mode does, without the cost of a result for each row.
void Connection::query(const std::string& sql, const std::function<void(Cells)>& visit) {
  constexpr std::size_t kHeaderBytes = 19;
  execute("COPY (" + sql + ") TO STDOUT (FORMAT binary)");
  std::vector<std::optional<std::string_view>> cells;
  char* data = nullptr;
  int size = 0;
  // A message is one row, or the trailer. The first begins with the header.
  for (bool first = true; (size = PQgetCopyData(connection_.get(), &data, 0)) > 0; first = false) {
    const Handle<void, PQfreemem> owner(data);
    std::string_view rest(data, static_cast<std::size_t>(size));
    if (first) take(rest, kHeaderBytes);
    const std::uint32_t count = take_number(rest, sizeof(std::uint16_t));
    if (count == UINT16_MAX) continue;
    cells.assign(count, std::nullopt);
    for (auto& cell : cells) {
      if (const std::uint32_t bytes = take_number(rest, sizeof(bytes)); bytes != UINT32_MAX)
        cell = take(rest, bytes);
    }
    visit(cells);
  }
  if (size != -1) fail(nullptr);
  std::vector<Result> results;
  while (Result result{PQgetResult(connection_.get())}) results.push_back(std::move(result));
  for (const Result& result : results) check(result);
}

void Connection::copy(std::string_view bytes) {
  constexpr std::size_t kPiece = std::size_t{1} << 20U;
  for (std::size_t at = 0; at < bytes.size(); at += kPiece) {
    const auto size = static_cast<int>(std::min(kPiece, bytes.size() - at));
    if (PQputCopyData(connection_.get(), &bytes[at], size) != 1) fail(nullptr);
  }
}

bool Connection::end_copy() {
  if (PQputCopyEnd(connection_.get(), nullptr) != 1) fail(nullptr);
  bool stored = true;
  while (const Result result{PQgetResult(connection_.get())}) {
    stored = stored && field(result.get(), PG_DIAG_SQLSTATE) != "23505";
    if (stored) check(result);
  }
  return stored;
}

void Connection::check(const Result& result) const {
  const ExecStatusType status = PQresultStatus(result.get());
  if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE) fail(result.get());
}

void Connection::fail(const PGresult* result) const {
  const std::string sql_state = field(result, PG_DIAG_SQLSTATE);
  std::string cause = field(result, PG_DIAG_MESSAGE_PRIMARY);
  if (cause.empty()) cause = one_line(PQerrorMessage(connection_.get()));
  // The details of data and constraint errors quote documents. Those of others name what is in the way.
  const std::string detail = field(result, PG_DIAG_MESSAGE_DETAIL);
  if (!detail.empty() && !sql_state.starts_with("22") && !sql_state.starts_with("23"))
    cause += " (" + detail + ")";
  if (sql_state.starts_with("40") || sql_state == "55P03") throw Contention("{}: {}", name_, cause);
  // Without a state the fault is libpq's own, and so the connection's.
  if (sql_state.empty() || is_transient(sql_state) || PQstatus(connection_.get()) != CONNECTION_OK) {
    throw TransientError("{}: {}", name_, cause);
  }
  throw Error("{}: {}", name_, cause);
}

}  // namespace notestream::sinks::postgresql
