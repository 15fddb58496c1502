#pragma once

#include <mutex>

#include "stream/kafka/client.h"

namespace notestream::stream::kafka {

struct Producer {
  explicit Producer(const Settings& settings) : client(settings, Role::kProducer) {}

  Client client;
  TopicHandle topic;
  std::string topic_id;  // Its sequence numbers and leaders hold for this topic only.
};

// Hands a producer from one writer to the next, which then need not connect and log in. Thread-safe.
class IdleProducer {
 public:
  std::unique_ptr<Producer> exchange(std::unique_ptr<Producer> producer) {
    const std::lock_guard lock(mutex_);
    producer_.swap(producer);
    return producer;
  }

 private:
  std::mutex mutex_;
  std::unique_ptr<Producer> producer_;
};

// `prefix` goes before every value.
std::unique_ptr<Writer> open_writer(const Settings& settings, IdleProducer& idle, std::string prefix,
                                    const Task& task);

}  // namespace notestream::stream::kafka
