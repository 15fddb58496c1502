#pragma once

#include <librdkafka/rdkafka.h>

#include <catch2/catch.hpp>

#include "stream/kafka/topic.h"
#include "tests/support/environment.h"

namespace notestream::stream::kafka {

// A topic of its own on the real broker, and an administrator's tools.
struct Broker {
  bool start(std::int32_t partitions, const std::string& source = testing::unique_name("kafka")) {
    const auto brokers = testing::service("KAFKA");
    if (!brokers) return false;
    options = {.source = source, .brokers = *brokers, .partitions = partitions};
    settings = std::make_unique<Settings>(options);
    admin = std::make_unique<Client>(*settings, Role::kConsumer);
    answers.reset(rd_kafka_queue_new(admin->get()));
    log = stream::open_log(options);
    return true;
  }

  const char* topic() const { return settings->topic().c_str(); }

  EventHandle answer() const {
    EventHandle event(rd_kafka_queue_poll(answers.get(), 60'000));
    REQUIRE(event);
    REQUIRE(rd_kafka_event_error(event.get()) == RD_KAFKA_RESP_ERR_NO_ERROR);
    return event;
  }

  void delete_topic() const {
    const Handle<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> request(
        rd_kafka_DeleteTopic_new(topic()));
    auto* only = request.get();
    rd_kafka_DeleteTopics(admin->get(), &only, 1, nullptr, answers.get());
    answer();
    while (find_topic(*admin, task)) task.sleep(std::chrono::milliseconds(10));
  }

  void delete_records_before(std::int64_t offset) const {
    const PartitionListHandle list(rd_kafka_topic_partition_list_new(1));
    rd_kafka_topic_partition_list_add(list.get(), topic(), 0)->offset = offset;
    const Handle<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> request(
        rd_kafka_DeleteRecords_new(list.get()));
    auto* only = request.get();
    // Refused until the broker has heard of the topic's new policy.
    set("cleanup.policy", "delete");
    while (list_offsets(*admin, require_topic(*admin, "", task), Edge::kStart, task)[0] != offset) {
      rd_kafka_DeleteRecords(admin->get(), &only, 1, nullptr, answers.get());
      answer();
    }
  }

  auto resource() const {
    return Handle<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy>(
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic()));
  }

  void set(const char* name, const char* value) const {
    const auto request = resource();
    auto* only = request.get();
    rd_kafka_ConfigResource_set_config(only, name, value);
    rd_kafka_AlterConfigs(admin->get(), &only, 1, nullptr, answers.get());
    answer();
  }

  std::map<std::string, std::string> configuration() const {
    const auto request = resource();
    auto* only = request.get();
    rd_kafka_DescribeConfigs(admin->get(), &only, 1, nullptr, answers.get());
    const EventHandle event = answer();
    std::size_t count = 0;
    const auto** found = rd_kafka_DescribeConfigs_result_resources(event.get(), &count);
    const auto** entries = rd_kafka_ConfigResource_configs(*found, &count);
    std::map<std::string, std::string> values;
    for (std::size_t i = 0; i < count; ++i) {
      if (const char* value = rd_kafka_ConfigEntry_value(entries[i]))
        values[rd_kafka_ConfigEntry_name(entries[i])] = value;
    }
    return values;
  }

  Task task;
  LogOptions options;
  std::unique_ptr<Settings> settings;
  std::unique_ptr<Client> admin;
  QueueHandle answers;
  std::unique_ptr<Log> log;
};

}  // namespace notestream::stream::kafka
