#pragma once

#include <cstdint>
#include <string>

namespace notestream::sinks::mysql {

enum class Tls : std::uint8_t { kVerified, kUnverified, kOff };

struct Address {
  // Of what follows the URL's scheme. Throws UsageError, which quotes none of it.
  static Address parse(const std::string& text);
  // Without the password and the options.
  std::string public_url() const;

  std::string user;
  std::string password;
  std::string host;
  std::string port;
  std::string database;
  std::string socket;
  std::string ca_file;
  Tls tls = Tls::kVerified;
};

}  // namespace notestream::sinks::mysql
