#include "stream/kafka/properties.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "base/error.h"
#include "base/secret.h"
#include "proto/text.h"

namespace notestream::stream::kafka {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;

// How a name starts, and what to do instead.
constexpr auto kForeign = std::to_array<Pair>({
    {"sasl.jaas.config",
     "write sasl.username and sasl.password, or for OAUTHBEARER sasl.oauthbearer.client.id and "
     "sasl.oauthbearer.client.secret"},
    {"ssl.truststore.", "export the authority's certificate as PEM, and name that file in ssl.ca.location"},
    {"ssl.keystore.type", "leave it out, and name a PKCS#12 file in ssl.keystore.location"},
    {"ssl.keystore.key", "write ssl.key.location"},
    {"ssl.keystore.certificate.chain", "write ssl.certificate.location"},
    {"sasl.login.callback.handler.class", "write sasl.oauthbearer.method=oidc"},
    {"sasl.client.callback.handler.class", "leave it out"},
    {"ssl.enabled.protocols", "leave it out"},
    {"ssl.protocol", "leave it out"},
    {"key.serializer", "leave it out"},
    {"key.deserializer", "leave it out"},
    {"value.serializer", "leave it out"},
    {"value.deserializer", "leave it out"},
});

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

}  // namespace

void set_property(Properties& properties, std::string_view text) {
  const std::size_t equals = text.find('=');
  std::string name = fold_name(trimmed(text.substr(0, equals)));
  // Later messages repeat the name, so it must not be a stray piece of a key or a password.
  if (equals == std::string_view::npos || name.empty() || text.substr(equals).starts_with("==") ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._") != std::string::npos) {
    throw UsageError("write it as key=value");
  }
  for (const auto& [start, advice] : kForeign) {
    if (name.starts_with(start)) throw UsageError("{} is a property of Java's client: {}", name, advice);
  }
  // One spelling, so that the command line overrides a file.
  if (name == "sasl.mechanisms") name = "sasl.mechanism";
  properties[name] = text.substr(equals + 1);
}

std::string add_properties(Properties& properties, const std::filesystem::path& file) {
  Properties found;
  std::istringstream lines(read_settings_file(file));
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    const std::string_view text = trimmed(line);
    if (text.empty() || text.find_first_of("#!;") == 0) continue;
    try {
      set_property(found, text);
    } catch (const UsageError& error) {
      throw UsageError("line {} of {}: {}", number, file.string(), error.what());
    }
  }
  std::string brokers;
  for (const auto& [name, value] : found) {
    if (name == "bootstrap.servers" || name == "metadata.broker.list") {
      brokers = resolve_secret(std::string(trimmed(value)));
    } else {
      properties.emplace(name, trimmed(value));
    }
  }
  return brokers;
}

}  // namespace notestream::stream::kafka
