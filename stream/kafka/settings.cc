#include "stream/kafka/settings.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/secret.h"

namespace notestream::stream::kafka {
namespace {

struct Property {
  const char* name;
  const char* value;
  const char* reason = nullptr;
};

constexpr auto kFixed = std::to_array<Property>({
    {"enable.idempotence", "true", "a retry could reorder a document's events"},
    {"acks", "all", "an acknowledged event could be lost"},
    {"partitioner", "murmur2_random", "a document's events could move to another partition"},
    {"auto.offset.reset", "error", "lost records would go unnoticed"},
    {"allow.auto.create.topics", "false", "the topic would be created without compaction"},
    {"delivery.report.only.error", "false", "every event's acknowledgement is needed"},
    {"enable.partition.eof", "true", "a reader must know where the topic ends"},
    {"enable.auto.commit", "false", "the position is stored with the rows"},
    {"enable.auto.offset.store", "false", "the position is stored with the rows"},
    {"transactional.id", nullptr, "events are not sent in transactions"},
    {"test.mock.num.brokers", "0", "events would not reach the brokers"},
    {"bootstrap.servers", nullptr, "--brokers names the brokers"},
});

constexpr auto kDefaults = std::to_array<Property>({
    {"client.id", "notestream"},
    {"socket.nagle.disable", "true"},
    {"reconnect.backoff.max.ms", "1000"},
    {"enable.metrics.push", "false"},

    {"compression.type", "lz4"},
    // A flush does not linger, so this costs a single event nothing.
    {"linger.ms", "20"},
    {"batch.size", "524288"},
    {"queue.buffering.max.kbytes", "16384"},
    {"queue.buffering.max.messages", "50000"},
    // As much as the queue holds, which leaves the verdict to the broker: it counts compressed bytes.
    {"message.max.bytes", "16777216"},

    {"check.crcs", "true"},
    {"queued.max.messages.kbytes", "4096"},
    {"queued.min.messages", "20000"},
    // Compressed bytes, which arrive on top of a full queue. A larger record still gets through.
    {"fetch.max.bytes", "1048576"},
    // By default a full queue pauses fetching for a second, far longer than a sink takes to empty it.
    {"fetch.queue.backoff.ms", "5"},
    {"fetch.wait.max.ms", "100"},
    {"fetch.error.backoff.ms", "100"},
});

constexpr std::size_t kLongestTopic = 249;

std::string value_of(const rd_kafka_conf_t* config, const char* name) {
  std::size_t size = 0;
  if (rd_kafka_conf_get(config, name, nullptr, &size) != RD_KAFKA_CONF_OK) return {};
  std::string value(size, '\0');
  rd_kafka_conf_get(config, name, value.data(), &size);
  return value;
}

bool is_secret(std::string_view name) {
  return std::ranges::any_of(std::array{"password", "secret", "key.pem", "jaas", "oauthbearer.config"},
                             [&](const char* part) { return name.find(part) != std::string_view::npos; });
}

// librdkafka would ignore a login or a certificate that the protocol has no use for, and send in the clear.
void check_protocol(const std::map<std::string, std::string>& properties) {
  if (properties.contains("security.protocol")) return;
  for (const auto& [name, value] : properties) {
    if (name.starts_with("ssl.") || name == "sasl.username" || name.starts_with("sasl.mechanism")) {
      throw UsageError(
          "the Kafka property {} needs security.protocol: set it to SASL_SSL, or SSL without a login", name);
    }
  }
}

bool fits_topic_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' || c == '_' ||
         c == '-';
}

}  // namespace

Settings::Settings(LogOptions options)
    : options_(std::move(options)), topic_("notestream." + options_.source) {
  if (topic_.size() > kLongestTopic || !std::ranges::all_of(topic_, fits_topic_name)) {
    throw UsageError(
        "Kafka allows no topic {}: pass a short --name of ASCII letters, digits, '.', '_' and '-'",
        printable(topic_));
  }
  if (options_.partitions < 1) throw UsageError("a topic needs at least one partition");
  check_protocol(options_.kafka_properties);
  for (auto& [name, value] : options_.kafka_properties) {
    try {
      value = resolve_secret(value);
    } catch (const UsageError& error) {
      throw UsageError("the Kafka property {} has no value: {}", name, error.what());
    }
    if (name.starts_with("sasl.mechanism")) {
      std::ranges::transform(value, value.begin(), [](unsigned char c) { return std::toupper(c); });
    }
    // Java's way to say "none".
    if (name == "ssl.endpoint.identification.algorithm" && value.empty()) value = "none";
  }
  config(Role::kProducer);
}

ConfigHandle Settings::config(Role role) const {
  ConfigHandle config(rd_kafka_conf_new());
  for (const Property& property : kDefaults) set(config.get(), property.name, property.value);
  set(config.get(), "bootstrap.servers", options_.brokers);
  for (const Property& property : kFixed) {
    if (property.value != nullptr) set(config.get(), property.name, property.value);
  }

  // Comparing the outcome covers every alias of a name and every spelling of a value.
  const ConfigHandle before(rd_kafka_conf_dup(config.get()));
  for (const auto& [name, value] : options_.kafka_properties) {
    set(config.get(), name, value);
    for (const Property& fixed : kFixed) {
      if (value_of(config.get(), fixed.name) != value_of(before.get(), fixed.name)) {
        throw UsageError("the Kafka property {} cannot be changed, because {}: leave it out", name,
                         fixed.reason);
      }
    }
  }
  // A consumer would have to fetch this much at a time.
  if (role == Role::kConsumer) set(config.get(), "message.max.bytes", "100000");
  return config;
}

void Settings::set(rd_kafka_conf_t* config, const std::string& name, const std::string& value) const {
  std::array<char, 512> problem{};
  if (rd_kafka_conf_set(config, name.c_str(), value.c_str(), problem.data(), problem.size()) !=
      RD_KAFKA_CONF_OK) {
    throw UsageError("wrong Kafka property: {}", printable(problem.data()));
  }
}

std::string Settings::printable(std::string text) const {
  for (const auto& [name, value] : options_.kafka_properties) {
    if (is_secret(name)) mask_secret(text, value);
  }
  std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return text;
}

}  // namespace notestream::stream::kafka
