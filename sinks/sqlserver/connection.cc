#include "sinks/sqlserver/connection.h"

#include <sql.h>
#include <sqlext.h>
#include <sys/mman.h>
#include <unicode/unistr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "base/secret.h"
#include "proto/text.h"

namespace notestream::sinks::sqlserver {
namespace {

void free_statement(void* handle) { SQLFreeHandle(SQL_HANDLE_STMT, handle); }

// Drivers convert narrow text by the locale, so all text crosses as UTF-16.
class Wide {
 public:
  explicit Wide(std::string_view text) : text_(icu::UnicodeString::fromUTF8(text)) {}
  // ODBC does not write to what it only reads, but has no const.
  SQLWCHAR* data() { return reinterpret_cast<SQLWCHAR*>(const_cast<char16_t*>(text_.getTerminatedBuffer())); }
  SQLINTEGER size() const { return text_.length(); }

 private:
  icu::UnicodeString text_;
};

void append_utf8(std::string& out, const void* wide, std::size_t units) {
  icu::UnicodeString(0, static_cast<const char16_t*>(wide), static_cast<int>(units)).toUTF8String(out);
}

// An integer where ODBC takes one as a pointer.
SQLPOINTER attribute(std::uintptr_t value) { return std::bit_cast<SQLPOINTER>(value); }

struct Diagnosis {
  Diagnosis(SQLSMALLINT type, void* handle) {
    std::array<SQLWCHAR, 6> state{};
    std::array<SQLWCHAR, 1024> text{};
    SQLINTEGER number = 0;
    SQLSMALLINT size = 0;
    for (SQLSMALLINT record = 1;
         SQL_SUCCEEDED(SQLGetDiagRecW(type, handle, record, state.data(), &number, text.data(),
                                      static_cast<SQLSMALLINT>(text.size()), &size));
         ++record) {
      states.emplace(state.begin(), state.end() - 1);
      numbers.insert(number);
      std::string line;
      append_utf8(line, text.data(), std::min(static_cast<std::size_t>(size), text.size() - 1));
      while (line.starts_with('[') && line.find(']') != std::string::npos) line.erase(0, line.find(']') + 1);
      // What follows these words is from a document.
      for (const char* words : {" The duplicate key value", " Truncated value"}) {
        line.resize(std::min(line.size(), line.find(words)));
      }
      std::ranges::replace(line, '\n', ' ');
      if (record <= 3 && !mentions(line)) message.append(message.empty() ? "" : "; ").append(line);
    }
  }

  bool has(std::initializer_list<int> any) const {
    return std::ranges::any_of(any, [this](int number) { return numbers.contains(number); });
  }
  bool mentions(std::string_view words) const { return message.find(words) != std::string::npos; }
  // A lost connection, a timeout, a lack of resources, a shutdown, or a failover here or in Azure.
  bool outage() const {
    return std::ranges::any_of(
               states,
               [](const auto& state) { return state.starts_with("08") || state.starts_with("HYT"); }) ||
           has({596, 701, 921, 922, 976, 983, 1105, 1204, 3906, 6005, 9002, 10928, 10929, 17809, 18401, 40197,
                40501, 40613});
  }

  std::set<std::string> states;
  std::set<int> numbers;
  std::string message;
};

std::string best_driver(void* environment) {
  std::set<std::string> installed;
  std::array<char, 256> name{};
  while (SQL_SUCCEEDED(SQLDrivers(environment, installed.empty() ? SQL_FETCH_FIRST : SQL_FETCH_NEXT,
                                  reinterpret_cast<SQLCHAR*>(name.data()),
                                  static_cast<SQLSMALLINT>(name.size()), nullptr, nullptr, 0, nullptr))) {
    installed.insert(name.data());
  }
  for (const char* driver : {"ODBC Driver 18 for SQL Server", "ODBC Driver 17 for SQL Server", "FreeTDS"}) {
    if (installed.contains(driver)) return driver;
  }
  throw Error(
      "no ODBC driver for SQL Server is installed: install msodbcsql18 or tdsodbc, or add ?driver=NAME");
}

// FreeTDS reads these settings, from a file in memory, for as long as the lock is held.
std::unique_lock<std::mutex> configure_freetds(const std::string& settings) {
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  static const int kFile = memfd_create("freetds.conf", MFD_CLOEXEC);
  static const int kSet = setenv("FREETDSCONF", fmt::format("/proc/self/fd/{}", kFile).c_str(), 1);
  if (kSet != 0 || ftruncate(kFile, 0) != 0 ||
      pwrite(kFile, settings.data(), settings.size(), 0) != std::ssize(settings)) {
    throw Error("cannot configure FreeTDS: {}", std::strerror(errno));
  }
  return lock;
}

// From 2023-08-21 12:41:23.85, or either half, with any number of decimals.
Value time_of(std::string text) {
  if (const std::size_t colon = text.find(':'); colon != std::string::npos) {
    if (text.find('.') == std::string::npos) text += '.';
    text.resize(colon + std::strlen(":00:00.00"), '0');
  }
  if (const std::size_t space = text.find(' '); space != std::string::npos) {
    text[space] = 'T';
    text += 'Z';
  }
  const std::optional<Time> time = Time::parse(text);
  if (!time) throw Error("a column of times holds something else");
  return Value::of(*time);
}

}  // namespace

void Connection::free_environment(void* handle) { SQLFreeHandle(SQL_HANDLE_ENV, handle); }

void Connection::close(void* handle) {
  // A driver may refuse to disconnect within a transaction.
  if (void* statement = nullptr; SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_STMT, handle, &statement))) {
    SQLSetStmtAttr(statement, SQL_ATTR_QUERY_TIMEOUT, attribute(10), 0);
    SQLExecDirectW(statement, Wide("IF @@TRANCOUNT > 0 ROLLBACK").data(), SQL_NTS);
    free_statement(statement);
  }
  SQLDisconnect(handle);
  SQLFreeHandle(SQL_HANDLE_DBC, handle);
}

Connection::Connection(Address address) : address_(std::move(address)) {
  void* handle = nullptr;
  SQLAllocHandle(SQL_HANDLE_ENV, nullptr, &handle);
  environment_.reset(std::exchange(handle, nullptr));
  SQLSetEnvAttr(environment_.get(), SQL_ATTR_ODBC_VERSION, attribute(SQL_OV_ODBC3), 0);
  if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_DBC, environment_.get(), &handle))) {
    throw Error("cannot start unixODBC");
  }
  connection_.reset(handle);
  if (address_.driver.empty()) address_.driver = best_driver(environment_.get());
  connect();
  // The lock timeout also keeps an ALTER TABLE that waits for a report from blocking the readers behind it.
  run("SET NOCOUNT ON; SET XACT_ABORT ON; SET QUOTED_IDENTIFIER ON; SET ANSI_NULLS ON; SET ANSI_WARNINGS ON;"
      "SET ANSI_NULL_DFLT_ON ON; SET ANSI_PADDING ON; SET CONCAT_NULL_YIELDS_NULL ON; SET ARITHABORT ON;"
      "SET IMPLICIT_TRANSACTIONS OFF; SET TEXTSIZE 2147483647; SET LOCK_TIMEOUT 10000",
      {});
}

void Connection::connect() {
  // Each ignores the other's words for encryption, so a driver of unknown make must not be guessed at.
  const std::string driver = fold_name(address_.driver);
  const auto named = [&driver](const char* part) { return driver.find(part) != std::string::npos; };
  const bool freetds = named("freetds") || named("tdsodbc");
  if (!freetds && !named("for sql server") && !named("msodbcsql")) {
    throw UsageError(
        "the ODBC driver '{}' is neither FreeTDS nor Microsoft's: name one of them, or its library",
        address_.driver);
  }
  if (!address_.ca_file.empty()) {
    if (!freetds) {
      throw UsageError(
          "Microsoft's driver takes no sslrootcert: add the certificate to the system's, or use "
          "driver=FreeTDS");
    }
    read_settings_file(address_.ca_file);  // FreeTDS would not say that it is missing.
  }
  SQLSetConnectAttr(handle(), SQL_ATTR_LOGIN_TIMEOUT, attribute(10), 0);
  const auto lock = freetds ? configure_freetds(address_.freetds_settings()) : std::unique_lock<std::mutex>();
  if (SQL_SUCCEEDED(SQLDriverConnectW(handle(), nullptr, Wide(address_.connection_string(freetds)).data(),
                                      SQL_NTS, nullptr, 0, nullptr, SQL_DRIVER_NOPROMPT))) {
    return;
  }
  Diagnosis found(SQL_HANDLE_DBC, handle());
  if (!address_.password.empty()) mask_secret(found.message, address_.password);
  const std::string failure = fmt::format("cannot connect to {}: {}", address_.public_url(), found.message);
  if (found.has({911, 4060})) throw NoDatabase("{}", failure);
  if (found.has({18452, 18456}) || found.states.contains("28000")) throw Error("{}", failure);
  // FreeTDS has one number, 20002, for whatever fails between the socket's opening and the login's answer.
  const bool handshake = found.has({20002}) && !found.has({20003, 20004, 20006, 20009, 20017});
  if (found.mentions("certificate") || (handshake && address_.tls != Address::Tls::kDisable)) {
    throw Error(
        "{}; the server must offer TLS, with a trusted certificate for {}: name its issuer with "
        "?sslrootcert=FILE, or do without the check with ?sslmode=require{}",
        failure, address_.host,
        address_.integrated ? "; a login without a user also needs a Kerberos ticket" : "");
  }
  if (found.outage()) throw TransientError("{}", failure);
  throw Error("{}", failure);
}

void Connection::run(const std::string& sql, const Parameters& parameters, std::span<const Storage> types,
                     const std::function<void(Row)>& visit, bool tolerant) {
  void* statement = nullptr;
  if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_STMT, handle(), &statement))) {
    throw TransientError("{}: the connection is lost", address_.public_url());
  }
  const Handle<void, free_statement> owner(statement);
  std::array<SQLLEN, 2> sizes{};
  SQLUSMALLINT bound = 0;
  const auto bind = [&](SQLSMALLINT c_type, SQLSMALLINT sql_type, void* data, SQLLEN bytes) {
    SQLLEN& size = sizes.at(bound++) = bytes;
    check(statement, SQLBindParameter(statement, bound, SQL_PARAM_INPUT, c_type, sql_type,
                                      static_cast<SQLULEN>(c_type == SQL_C_WCHAR ? size / 2 : size), 0, data,
                                      size, &size));
  };
  // FreeTDS would silently cut an SQL_WVARCHAR to 4,000 units.
  Wide text(parameters.text.value_or(""));
  if (parameters.text) bind(SQL_C_WCHAR, SQL_WLONGVARCHAR, text.data(), SQLLEN{2} * text.size());
  if (parameters.bytes) {
    bind(SQL_C_BINARY, SQL_LONGVARBINARY, const_cast<char*>(parameters.bytes->data()),
         std::ssize(*parameters.bytes));
  }

  std::vector<Value> row(types.size());
  std::vector<std::string> texts(types.size());
  Wide batch(sql);
  check(statement, SQLExecDirectW(statement, batch.data(), batch.size()));
  // A later statement's error shows only when its turn comes.
  for (SQLRETURN status = SQL_SUCCESS; status != SQL_NO_DATA; status = SQLMoreResults(statement)) {
    check(statement, status);
    SQLSMALLINT columns = 0;
    SQLNumResultCols(statement, &columns);
    while (columns > 0 && (status = SQLFetch(statement)) != SQL_NO_DATA) {
      check(statement, status);
      for (std::size_t i = 0; i < row.size(); ++i) {
        row[i] =
            decode_cell(tolerant, kUnreadableCell, [&] { return read(statement, i, types[i], texts[i]); });
      }
      if (visit) visit(row);
    }
  }
}

Value Connection::read(void* statement, std::size_t index, Storage type, std::string& text) {
  if (type == Storage::kInteger || type == Storage::kNumber) {
    Value value{.storage = type};
    const bool whole = type == Storage::kInteger;
    SQLLEN size = 0;
    check(statement,
          SQLGetData(statement, static_cast<SQLUSMALLINT>(index + 1), whole ? SQL_C_SBIGINT : SQL_C_DOUBLE,
                     whole ? static_cast<void*>(&value.integer) : &value.number, sizeof(double), &size));
    return size == SQL_NULL_DATA ? Value{} : value;
  }
  if (type == Storage::kBytes) {
    return read_all(statement, index, SQL_C_BINARY, text) ? Value{.storage = type, .text = text} : Value{};
  }
  if (!read_all(statement, index, SQL_C_WCHAR, wide_)) return {};
  text.clear();
  append_utf8(text, wide_.data(), wide_.size() / 2);
  if (type == Storage::kInstant || type == Storage::kDate || type == Storage::kTime) return time_of(text);
  // Microsoft's driver writes .50.
  if (type == Storage::kDecimal && (text.starts_with('.') || text.starts_with("-.")))
    text.insert(text.find('.'), "0");
  return {.storage = type == Storage::kKey ? Storage::kText : type, .text = text};
}

// False for NULL.
bool Connection::read_all(void* statement, std::size_t index, int c_type, std::string& out) const {
  const SQLLEN terminator = c_type == SQL_C_WCHAR ? 2 : 0;
  out.clear();
  for (SQLLEN room = 256;;) {
    const std::size_t had = out.size();
    out.resize(had + static_cast<std::size_t>(room + terminator));
    SQLLEN left = 0;
    check(statement, SQLGetData(statement, static_cast<SQLUSMALLINT>(index + 1),
                                static_cast<SQLSMALLINT>(c_type), &out[had], room + terminator, &left));
    if (left == SQL_NULL_DATA) return false;
    const bool last = left != SQL_NO_TOTAL && left <= room;
    out.resize(had + static_cast<std::size_t>(last ? left : room));
    if (last) return true;
    room = left == SQL_NO_TOTAL ? 2 * room : left - room;
  }
}

void Connection::check(void* statement, int status) const {
  if (SQL_SUCCEEDED(status) || status == SQL_NO_DATA) return;
  const Diagnosis found(SQL_HANDLE_STMT, statement);
  const std::string failure = fmt::format("{}: {}", address_.public_url(), found.message);
  // A deadlock, and a lock's timeout.
  if (found.has({1205, 1222})) throw Contention("{}", failure);
  if (found.outage() || found.has({20004, 20006, 20017, 20047})) throw TransientError("{}", failure);
  throw Error("{}", failure);
}

}  // namespace notestream::sinks::sqlserver
