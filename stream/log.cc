#include "stream/log.h"

#include "stream/embedded_log.h"
#include "stream/kafka/kafka_log.h"

namespace notestream::stream {

std::unique_ptr<Log> open_log(const LogOptions& options) {
  if (!options.brokers.empty()) return kafka::open_log(options);
  if (!options.kafka_properties.empty()) throw UsageError("-X sets a Kafka property, and needs --brokers");
  return open_embedded_log(options);
}

}  // namespace notestream::stream
