#include "tests/bench/scratch_topic.h"

#include "stream/kafka/client.h"

namespace notestream::bench {
using namespace stream::kafka;
ScratchTopic::ScratchTopic(std::string brokers, std::string source)
    : brokers_(std::move(brokers)), source_(std::move(source)) {}

ScratchTopic::~ScratchTopic() {
  stream::LogOptions options;
  options.source = source_;
  options.brokers = brokers_;
  const Settings settings(options);
  Client client(settings, Role::kConsumer);
  const QueueHandle answers(rd_kafka_queue_new(client.get()));
  const Handle<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> topic(
      rd_kafka_DeleteTopic_new(settings.topic().c_str()));
  auto* only = topic.get();
  rd_kafka_DeleteTopics(client.get(), &only, 1, nullptr, answers.get());
  const EventHandle answer(rd_kafka_queue_poll(answers.get(), 10'000));
}

}  // namespace notestream::bench
