#include "sinks/mysql/connection.h"

#include <errmsg.h>
#include <mysqld_error.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "sinks/contention.h"

namespace notestream::sinks::mysql {
namespace {

constexpr std::size_t kLeastPacketBytes = std::size_t{1} << 20U;
// MySQL's own numbers, which MariaDB's headers lack.
constexpr unsigned kIdleTooLong = 4031;

bool is_one_of(unsigned code, std::initializer_list<unsigned> codes) {
  return std::ranges::find(codes, code) != codes.end();
}

// Connection faults, a lack of resources, a shutdown or cancellation, and a primary that has become a
// replica.
bool is_transient(unsigned code) {
  return is_one_of(
      code,
      {CR_CONNECTION_ERROR,   CR_CONN_HOST_ERROR,      CR_UNKNOWN_HOST,       CR_SERVER_GONE_ERROR,
       CR_SERVER_LOST,        CR_SERVER_LOST_EXTENDED, ER_CON_COUNT_ERROR,    ER_TOO_MANY_USER_CONNECTIONS,
       ER_USER_LIMIT_REACHED, ER_SERVER_SHUTDOWN,      ER_CONNECTION_KILLED,  ER_QUERY_INTERRUPTED,
       ER_DISK_FULL,          ER_RECORD_FILE_FULL,     ER_OUT_OF_RESOURCES,   ER_OPTION_PREVENTS_STATEMENT,
       ER_NET_READ_ERROR,     ER_NET_READ_INTERRUPTED, ER_NET_ERROR_ON_WRITE, ER_NET_WRITE_INTERRUPTED,
       kIdleTooLong});
}

// These messages quote a document's value.
std::string without_value(unsigned code, std::string message) {
  const std::size_t start = message.find('\'');
  if (start != std::string::npos && is_one_of(code, {ER_DUP_ENTRY, ER_PARSE_ERROR, ER_TRUNCATED_WRONG_VALUE,
                                                     ER_TRUNCATED_WRONG_VALUE_FOR_FIELD})) {
    const std::size_t end = code == ER_PARSE_ERROR ? std::string::npos : message.rfind("' for ");
    message.erase(start, end == std::string::npos ? end : end + 2 - start);
  }
  std::ranges::replace(message, '\n', ' ');
  return message;
}

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

// A change of a large table may rightly take hours, so only keepalives can notice a server that has vanished.
void keep_alive(int socket) {
  for (const auto& [option, value] : {std::pair{TCP_KEEPIDLE, 30}, {TCP_KEEPINTVL, 10}, {TCP_KEEPCNT, 3}}) {
    setsockopt(socket, IPPROTO_TCP, option, &value, sizeof value);
  }
}

}  // namespace

Connection::Connection(const Address& address)
    : name_(address.public_url()), connection_(mysql_init(nullptr)) {
  connect(address);
  // The lock timeout also keeps an ALTER TABLE that waits for a long report from blocking every other reader.
  execute(
      "SET NAMES utf8mb4 COLLATE utf8mb4_bin, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', "
      "time_zone = '+00:00', autocommit = 0, completion_type = 0, sql_safe_updates = 0, "
      "sql_select_limit = 18446744073709551615, lock_wait_timeout = 10, innodb_lock_wait_timeout = 10");
  execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
  packet_bytes_ = std::stoull(text("SELECT @@max_allowed_packet"));
  if (packet_bytes_ < kLeastPacketBytes) {
    throw Error("{}: max_allowed_packet is {}: set it to 1M at least", name_, packet_bytes_);
  }
}

void Connection::connect(const Address& address) {
  MYSQL* const handle = connection_.get();
  const unsigned timeout = 10;
  const unsigned local_files = 0;
  const unsigned protocol = address.socket.empty() ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET;
  const auto encrypt = static_cast<my_bool>(address.tls != Tls::kOff);
  const auto verify = static_cast<my_bool>(address.tls == Tls::kVerified);
  mysql_options(handle, MYSQL_OPT_CONNECT_TIMEOUT, &timeout);
  mysql_options(handle, MYSQL_OPT_LOCAL_INFILE, &local_files);
  mysql_options(handle, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_options(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_options(handle, MYSQL_OPT_SSL_ENFORCE, &encrypt);
  mysql_options(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify);
  if (address.tls == Tls::kVerified && !address.ca_file.empty()) {
    mysql_options(handle, MYSQL_OPT_SSL_CA, address.ca_file.c_str());
  }
  std::string host = address.socket.empty() ? address.host : "localhost";
  if (host.empty()) throw UsageError("the target names no server: write mysql://USER@HOST/DATABASE");
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  const char* const password = address.password.empty() ? std::getenv("MYSQL_PWD") : address.password.c_str();
  const auto port = static_cast<unsigned>(address.port.empty() ? MARIADB_PORT : std::stoi(address.port));
  if (mysql_real_connect(handle, host.c_str(), or_null(address.user), password, nullptr, port,
                         or_null(address.socket), 0) == nullptr) {
    if (mysql_errno(handle) != CR_SSL_CONNECTION_ERROR) fail("cannot connect to ");
    throw Error(
        "cannot connect to {}: {}; add ?sslrootcert=FILE with the certificate of the server's authority, or "
        "?sslmode=require to encrypt without verifying, or ?sslmode=disable for a server without TLS",
        name_, mysql_error(handle));
  }
  // Unless it verifies, the library goes on in the clear when the server offers nothing else.
  if (address.tls != Tls::kOff && mysql_get_ssl_cipher(handle) == nullptr) {
    throw Error("cannot connect to {}: the server has no TLS; turn it on, or write ?sslmode=disable", name_);
  }
  if (address.socket.empty()) keep_alive(mysql_get_socket(handle));
}

bool Connection::execute(std::string_view sql, std::initializer_list<unsigned> expected) {
  if (mysql_real_query(connection_.get(), sql.data(), sql.size()) == 0) {
    mysql_free_result(mysql_store_result(connection_.get()));
    return true;
  }
  if (!is_one_of(mysql_errno(connection_.get()), expected)) fail();
  return false;
}

void Connection::query(std::string_view sql, const std::function<void(Cells)>& visit) {
  if (mysql_real_query(connection_.get(), sql.data(), sql.size()) != 0) fail();
  const Handle<MYSQL_RES, mysql_free_result> result(mysql_use_result(connection_.get()));
  if (!result) fail();
  std::vector<std::optional<std::string_view>> cells(mysql_num_fields(result.get()));
  while (char* const* const row = mysql_fetch_row(result.get())) {
    const auto* const sizes = mysql_fetch_lengths(result.get());
    for (std::size_t i = 0; i < cells.size(); ++i) {
      cells[i] = row[i] == nullptr ? std::nullopt : std::optional(std::string_view(row[i], sizes[i]));
    }
    visit(cells);
  }
  if (mysql_errno(connection_.get()) != 0) fail();
}

std::string Connection::text(std::string_view sql) {
  std::string text;
  query(sql, [&text](Cells cells) { text = cells[0].value_or(""); });
  return text;
}

void Connection::fail(std::string_view lead) const {
  const unsigned code = mysql_errno(connection_.get());
  const std::string message =
      fmt::format("{}{}: {}", lead, name_, without_value(code, mysql_error(connection_.get())));
  if (code == ER_LOCK_DEADLOCK || code == ER_LOCK_WAIT_TIMEOUT) throw Contention("{}", message);
  // A connection that breaks under TLS has the number of a refused certificate.
  if (is_transient(code) || code == CR_SSL_CONNECTION_ERROR) throw TransientError("{}", message);
  throw Error("{}", message);
}

}  // namespace notestream::sinks::mysql
