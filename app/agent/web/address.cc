#include "app/agent/web/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <charconv>
#include <optional>

#include "base/error.h"
#include "proto/text.h"

namespace notestream::app {
namespace {

std::optional<ListenAddress> split(std::string_view text) {
  ListenAddress address{.host = "127.0.0.1"};
  if (const auto colon = text.rfind(':'); colon != std::string_view::npos) {
    std::string_view host = text.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']')) {
      host = host.substr(1, host.size() - 2);
    } else if (host.find_first_of(":/") != std::string_view::npos) {
      return std::nullopt;
    }
    if (!host.empty()) address.host = host;
    text.remove_prefix(colon + 1);
  }
  const char* end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, address.port);
  if (error != std::errc() || stop != end) return std::nullopt;
  return address;
}

}  // namespace

ListenAddress ListenAddress::parse(std::string_view text) {
  if (auto address = split(text)) return *std::move(address);
  throw UsageError(
      "--listen takes [HOST:]PORT with a port up to 65535, such as 9464, 0.0.0.0:9464 or [::1]:9464, "
      "not '{}'",
      text);
}

std::string ListenAddress::text() const {
  if (host.find(':') == std::string::npos) return fmt::format("{}:{}", host, port);
  return fmt::format("[{}]:{}", host, port);
}

bool is_loopback(const std::string& host) {
  if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  in6_addr v6{};
  if (inet_pton(AF_INET6, host.c_str(), &v6) != 1) return false;
  return IN6_IS_ADDR_LOOPBACK(&v6) || (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET);
}

bool names_this_machine(std::string_view header, std::string_view own_name) {
  if (header.empty() || header.starts_with(':')) return false;
  const bool has_port = header.find(':') != std::string_view::npos && !header.ends_with(']');
  const auto address = split(has_port ? std::string(header) : fmt::format("{}:80", header));
  return address && (is_loopback(address->host) || same_name(address->host, "localhost") ||
                     same_name(address->host, own_name));
}

}  // namespace notestream::app
