#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace notestream::app {

struct ListenAddress {
  std::string host;  // An IPv6 address has no brackets here.
  std::uint16_t port = 0;

  // [HOST:]PORT, on 127.0.0.1 without a host. Throws UsageError.
  static ListenAddress parse(std::string_view text);
  std::string text() const;
};

// Whether `host` is a numeric address that only this machine can reach.
bool is_loopback(const std::string& host);

// Whether a Host header names this machine: as localhost, by a loopback address, or as `own_name`. The port
// is free, since a tunnel changes it.
bool names_this_machine(std::string_view header, std::string_view own_name);

}  // namespace notestream::app
