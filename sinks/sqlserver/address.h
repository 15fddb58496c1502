#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace notestream::sinks::sqlserver {

// A sqlserver:// URL.
struct Address {
  enum class Tls : std::uint8_t { kDisable, kRequire, kVerify };

  // `text` is what follows the scheme. Throws UsageError, which quotes none of it.
  static Address parse(std::string_view text);

  // Without the password and the options.
  std::string public_url() const;
  // For Microsoft's driver, or for FreeTDS together with freetds_settings().
  std::string connection_string(bool freetds) const;
  // The text of a freetds.conf, which alone can name the certificates to trust.
  std::string freetds_settings() const;

  std::string user;
  std::string password;
  std::string host;
  std::string instance;
  std::string port;
  std::string database;
  std::string driver;
  std::string ca_file;
  Tls tls = Tls::kVerify;
  bool integrated = false;
};

}  // namespace notestream::sinks::sqlserver
