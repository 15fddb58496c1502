#include "sinks/sqlserver/address.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/error.h"

namespace notestream::sinks::sqlserver {
namespace {

// Never a host's name, so FreeTDS connects to nothing if it has not read the section.
constexpr const char* kSection = "notestream.invalid";

[[noreturn]] void refuse(std::string_view advice) {
  throw UsageError("the target is not a valid SQL Server URL: {}", advice);
}

[[noreturn]] void refuse_form() {
  refuse(
      "write sqlserver://USER:PASSWORD@HOST:PORT/DATABASE, or HOST\\INSTANCE, with %40 for @, %2F for /, %3F "
      "for ? and %25 for % in the password");
}

// Removes the first `mark` and what follows it from `text`, and returns the latter.
std::string_view cut(std::string_view& text, char mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return {};
  const std::string_view rest = text.substr(at + 1);
  text = text.substr(0, at);
  return rest;
}

std::string decoded(std::string_view text) {
  std::string out;
  for (std::size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '%') {
      const char* const digits = &text[i] + 1;
      i += 2;
      if (i >= text.size() || std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) refuse_form();
    }
    if (byte < ' ') refuse_form();
    out += static_cast<char>(byte);
  }
  return out;
}

void read_server(Address& address, std::string_view server) {
  const std::size_t colon = server.find_last_of(":,]");
  if (colon != std::string_view::npos && server[colon] != ']') {
    address.port = server.substr(colon + 1);
    server = server.substr(0, colon);
    std::uint16_t port = 0;
    std::from_chars(address.port.data(), std::to_address(address.port.end()), port);
    if (port == 0 || std::to_string(port) != address.port) refuse_form();
  }
  address.instance = cut(server, '\\');
  const bool bracketed = server.starts_with('[') && server.ends_with(']');
  address.host = bracketed ? server.substr(1, server.size() - 2) : server;
  if (address.host.empty() || (!bracketed && address.host.find(':') != std::string::npos) ||
      (address.host + address.instance).find_first_of(";,={}[]@ ") != std::string::npos) {
    refuse_form();
  }
}

void read_option(Address& address, std::string_view name, const std::string& value) {
  if (name == "driver") {
    address.driver = value;
  } else if (name == "sslrootcert") {
    address.ca_file = value;
  } else if (name == "integrated" && (value == "true" || value == "false")) {
    address.integrated = value == "true";
  } else if (name == "sslmode" && value == "disable") {
    address.tls = Address::Tls::kDisable;
  } else if (name == "sslmode" && value == "require") {
    address.tls = Address::Tls::kRequire;
  } else if (name != "sslmode" || value != "verify-full") {
    refuse(
        "its options are sslmode=verify-full|require|disable, sslrootcert=FILE, driver=NAME and "
        "integrated=true");
  }
}

// Only some versions of FreeTDS read }} as }, so it gets a spelling that all of them read alike.
std::string escaped(std::string_view value, bool freetds) {
  if (freetds && value.find('}') != std::string_view::npos) {
    if (value.find(';') == std::string_view::npos && !value.starts_with('{')) return std::string(value);
    throw UsageError(
        "FreeTDS cannot take a password or name that has }} together with ; or a leading {{: change it, or "
        "install "
        "Microsoft's driver");
  }
  std::string out = "{";
  for (const char c : value) out.append(c == '}' ? 2 : 1, c);
  return out + '}';
}

}  // namespace

Address Address::parse(std::string_view text) {
  Address address;
  std::string_view options = cut(text, '?');
  const std::string_view path = cut(text, '/');
  if (path.empty() || path.find_first_of("@/") != std::string_view::npos ||
      options.find('@') != std::string_view::npos) {
    refuse_form();
  }
  address.database = decoded(path);
  if (text.find('@') != std::string_view::npos) {
    std::string_view login = text;
    text = cut(login, '@');
    address.password = decoded(cut(login, ':'));
    address.user = decoded(login);
  }
  read_server(address, decoded(text));
  while (!options.empty()) {
    std::string_view name = options;
    options = cut(name, '&');
    const std::string value = decoded(cut(name, '='));
    read_option(address, name, value);
  }
  if (!address.ca_file.empty() && address.tls != Tls::kVerify)
    refuse("sslrootcert needs sslmode=verify-full");
  address.integrated = address.integrated || address.user.empty();
  const char* const password = std::getenv("SQLCMDPASSWORD");
  if (address.password.empty() && password != nullptr) address.password = password;
  return address;
}

std::string Address::public_url() const {
  return fmt::format("sqlserver://{}{}{}{}{}{}{}/{}", user, user.empty() ? "" : "@",
                     host.find(':') == std::string::npos ? host : '[' + host + ']',
                     instance.empty() ? "" : "\\", instance, port.empty() ? "" : ":", port, database);
}

std::string Address::connection_string(bool freetds) const {
  std::string out = fmt::format("Driver={};APP=notestream;", escaped(driver, freetds));
  if (freetds) {
    out += fmt::format("Servername={};ClientCharset=UTF-8;", kSection);
  } else {
    const std::string named = instance.empty() ? "" : '\\' + instance;
    // A connection that the driver restored by itself would have lost its transaction's lock.
    out += fmt::format("Server=tcp:{}{};Encrypt={};TrustServerCertificate={};ConnectRetryCount=0;", host,
                       port.empty() ? named : ',' + port, tls == Tls::kDisable ? "no" : "yes",
                       tls == Tls::kVerify ? "no" : "yes");
  }
  if (!database.empty()) out += fmt::format("Database={};", escaped(database, freetds));
  return out + (integrated
                    ? "Trusted_Connection=yes;"
                    : fmt::format("UID={};PWD={};", escaped(user, freetds), escaped(password, freetds)));
}

std::string Address::freetds_settings() const {
  std::string out = fmt::format("[{}]\nhost = {}\ntds version = 7.4\nencryption = {}\n", kSection, host,
                                tls == Tls::kDisable ? "off" : "require");
  out += port.empty() && !instance.empty() ? fmt::format("instance = {}\n", instance)
                                           : fmt::format("port = {}\n", port.empty() ? "1433" : port);
  // Without a CA file, FreeTDS takes any certificate.
  if (tls == Tls::kVerify) {
    out +=
        fmt::format("ca file = {}\ncheck certificate hostname = yes\n", ca_file.empty() ? "system" : ca_file);
  }
  return out;
}

}  // namespace notestream::sinks::sqlserver
