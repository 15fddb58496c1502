// Prints each change in a source's topic, from the beginning until it is interrupted.

#include <librdkafka/rdkafkacpp.h>

#include <csignal>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>

#include "notestream/v1/change.pb.h"

namespace {

namespace v1 = notestream::v1;

volatile std::sig_atomic_t interrupted = 0;

std::unique_ptr<RdKafka::KafkaConsumer> connect(const char* brokers, const char* group) {
  const std::unique_ptr<RdKafka::Conf> config(RdKafka::Conf::create(RdKafka::Conf::CONF_GLOBAL));
  std::string error;
  for (const auto& [name, value] : {std::pair<const char*, const char*>{"bootstrap.servers", brokers},
                                    {"group.id", group},
                                    {"auto.offset.reset", "earliest"},
                                    {"enable.auto.commit", "false"}}) {
    if (config->set(name, value, error) != RdKafka::Conf::CONF_OK) throw std::runtime_error(error);
  }
  std::unique_ptr<RdKafka::KafkaConsumer> consumer(RdKafka::KafkaConsumer::create(config.get(), error));
  if (!consumer) throw std::runtime_error(error);
  return consumer;
}

void print(const char* value, int size) {
  // With a Schema Registry, a value begins with a zero, four bytes of schema ID, and another zero.
  const int frame = size > 6 && value[0] == 0 ? 6 : 0;
  v1::Event event;
  if (!event.ParseFromArray(value + frame, size - frame) || event.format() != 1) {
    throw std::runtime_error("a record is not an event of format 1");
  }
  const v1::Operation operation = event.operation();
  if (operation != v1::CREATE && operation != v1::UPDATE && operation != v1::DELETE) return;
  std::cout << event.version() << ' ' << v1::Operation_Name(operation) << ' ' << event.document().unid()
            << ' ' << event.document().place().form() << '\n'
            << std::flush;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 4) throw std::runtime_error("usage: consumer BROKERS NAME GROUP");
  std::signal(SIGINT, [](int) { interrupted = 1; });
  const auto consumer = connect(arguments[1], arguments[3]);
  const RdKafka::ErrorCode code = consumer->subscribe({std::string("notestream.") + arguments[2]});
  if (code != RdKafka::ERR_NO_ERROR) throw std::runtime_error(RdKafka::err2str(code));
  while (interrupted == 0) {
    const std::unique_ptr<RdKafka::Message> record(consumer->consume(200));
    if (record->err() == RdKafka::ERR__TIMED_OUT) continue;
    if (record->err() != RdKafka::ERR_NO_ERROR) throw std::runtime_error(record->errstr());
    // A tombstone has no value.
    if (record->len() > 0)
      print(static_cast<const char*>(record->payload()), static_cast<int>(record->len()));
    // Only now, so that a crash repeats an event and never skips one.
    consumer->commitAsync(record.get());
  }
  consumer->close();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
