#include <librdkafka/rdkafka.h>
// It needs the header above.
#include <librdkafka/rdkafka_mock.h>

#include <catch2/catch.hpp>
#include <future>

#include "stream/kafka/topic.h"
#include "tests/stream/broker.h"
#include "tests/stream/fixture.h"
#include "tests/support/environment.h"

namespace notestream::stream::kafka {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;

// MurmurHash2 with the seed of Kafka's Java client.
std::uint32_t murmur2(std::string_view key) {
  constexpr std::uint32_t kFactor = 0x5BD1E995;
  const auto little_endian = [](std::string_view bytes) {
    std::uint32_t word = 0;
    for (std::size_t i = bytes.size(); i > 0; --i)
      word = (word << 8U) | static_cast<std::uint8_t>(bytes[i - 1]);
    return word;
  };
  std::uint32_t hash = 0x9747B28C ^ static_cast<std::uint32_t>(key.size());
  for (; key.size() >= 4; key.remove_prefix(4)) {
    const std::uint32_t word = little_endian(key.substr(0, 4)) * kFactor;
    hash = (hash * kFactor) ^ ((word ^ (word >> 24U)) * kFactor);
  }
  if (!key.empty()) hash = (hash ^ little_endian(key)) * kFactor;
  hash = (hash ^ (hash >> 13U)) * kFactor;
  return hash ^ (hash >> 15U);
}

TEST_CASE_METHOD(Broker, "S35 a document's events land where Java's partitioner puts its UNID") {
  if (!start(12)) return;
  write(*log, make_events(0, 2000, 1000));
  const auto reader = log->reader({}, task);
  int agreeing = 0;
  while (const auto record = reader->next()) {
    const std::uint32_t expected = (murmur2(event_of(*record).document().unid()) & 0x7FFFFFFFU) % 12;
    if (record->partition == Partition(expected)) ++agreeing;
  }
  CHECK(agreeing == 2000);
}

TEST_CASE_METHOD(Broker, "a client closes even when librdkafka waits for a reference") {
  if (!start(1)) return;
  write(*log, make_events(0, 1));
  auto client = std::make_unique<Client>(*settings, Role::kConsumer);
  MessageHandle held;
  {
    const TopicHandle handle = client->open_topic();
    REQUIRE(rd_kafka_consume_start(handle.get(), 0, RD_KAFKA_OFFSET_BEGINNING) == 0);
    held.reset(rd_kafka_consume(handle.get(), 0, 60'000));
    rd_kafka_consume_stop(handle.get(), 0);
  }
  REQUIRE(held);
  auto closed = std::async(std::launch::async, [&client] { client.reset(); });
  CHECK(closed.wait_for(60s) == std::future_status::ready);
  held.reset();
}

TEST_CASE_METHOD(Broker, "a new topic is compacted after seven days") {
  if (!start(2)) return;
  CHECK(write(*log, {}).partitions.size() == 2);
  auto values = configuration();
  CHECK(values["cleanup.policy"] == "compact");
  CHECK(values["min.compaction.lag.ms"] == std::to_string(std::chrono::milliseconds(7 * 24h).count()));
}

TEST_CASE_METHOD(Broker, "S32 a recreated topic is a mismatch also for running readers and writers") {
  if (!start(1)) return;
  const Bookmark old_end = write(*log, make_events(0, 50));
  const auto reader = log->reader(old_end, task);
  const auto writer = log->writer(task);
  write(*log, make_events(50, 1));
  reader->wait(1h);
  CHECK(drain(*reader) == range(50, 1));

  delete_topic();
  const std::uint64_t count = GENERATE(20, 80);
  CHECK(write(*log, make_events(100, count)).log_id != old_end.log_id);
  CHECK_THROWS_AS(log->reader(old_end, task), LogMismatch);
  CHECK_THROWS_AS(reader->wait(1h), LogMismatch);
  CHECK_THROWS_AS(writer->flush(), LogMismatch);
  CHECK(drain(*log->reader({}, task)) == range(100, count));
}

TEST_CASE_METHOD(Broker, "S33 records removed before they were read are named") {
  if (!start(1)) return;
  const Bookmark stopped = write(*log, make_events(0, 100));
  write(*log, make_events(100, 200));
  delete_records_before(200);
  CHECK_THROWS_MATCHES(
      log->reader(stopped, task), LogMismatch,
      Catch::Message(fmt::format("offsets 100 to 199 of partition 0 of topic {} were removed "
                                 "before they were read",
                                 topic())));
  CHECK(drain(*log->reader({}, task)) == range(200, 100));
}

TEST_CASE_METHOD(Broker, "S33 retention that overtakes a running reader is a mismatch") {
  if (!start(1)) return;
  for (std::uint64_t first = 0; first < 40; first += 2) write(*log, make_events(first, 2, 1000, 200'000));
  options.kafka_properties["queued.min.messages"] = "1";
  const auto slow = stream::open_log(options);
  const auto reader = slow->reader({}, task);
  delete_records_before(38);
  CHECK_THROWS_WITH(drain(*reader), Contains("to 37 of partition 0"));
}

TEST_CASE_METHOD(Broker, "a reader finds partitions that are added while it runs") {
  if (!start(1)) return;
  const auto reader = log->reader(write(*log, {}), task);
  const Handle<rd_kafka_NewPartitions_t, rd_kafka_NewPartitions_destroy> request(
      rd_kafka_NewPartitions_new(topic(), 3, nullptr, 0));
  auto* only = request.get();
  rd_kafka_CreatePartitions(admin->get(), &only, 1, nullptr, answers.get());
  answer();
  while (require_topic(*admin, "", task).partitions < 3) task.sleep(10ms);
  const Bookmark end = write(*stream::open_log(options), make_events(0, 30));
  reader->wait(1h);
  CHECK(sorted(drain(*reader)) == range(0, 30));
  CHECK(reader->bookmark() == end);
}

TEST_CASE_METHOD(Broker, "S31 an event over the size limit is named and holds back no other") {
  if (!start(1)) return;
  const EventBatch large = make_events(7, 1, 1000, GENERATE(5'000'000, 20'000'000));
  const auto writer = log->writer(task);
  writer->append(make_events(0, 1));
  writer->append(large);
  writer->append(make_events(1, 1));
  CHECK_THROWS_WITH(writer->flush(),
                    Contains(std::string(large[0].unid)) && Contains(std::to_string(large[0].bytes.size())));
  CHECK(drain(*log->reader({}, task)) == range(0, 2));
}

TEST_CASE_METHOD(Broker, "a topic with a higher size limit takes a large event") {
  if (!start(1)) return;
  write(*log, {});
  set("max.message.bytes", "8000000");
  while (configuration()["max.message.bytes"] != "8000000") task.sleep(10ms);
  write(*log, make_events(0, 2, 1000, 5'000'000));
  CHECK(drain(*log->reader({}, task)) == range(0, 2));
}

// librdkafka's mock cluster, for the faults that a real broker does not show on demand.
struct Mock {
  Mock() {
    rd_kafka_mock_topic_create(cluster.get(), "notestream.crm", 2, 1);
    options.brokers = rd_kafka_mock_cluster_bootstraps(cluster.get());
  }

  static ClientHandle new_host() {
    rd_kafka_conf_t* config = rd_kafka_conf_new();
    rd_kafka_conf_set(config, "log_level", "0", nullptr, 0);
    return ClientHandle(rd_kafka_new(RD_KAFKA_PRODUCER, config, nullptr, 0));
  }

  void fail_next_produce(rd_kafka_resp_err_t code) const {
    constexpr std::int16_t kProduce = 0;
    rd_kafka_mock_push_request_errors_array(cluster.get(), kProduce, 1, &code);
  }

  ClientHandle host = new_host();
  Handle<rd_kafka_mock_cluster_t, rd_kafka_mock_cluster_destroy> cluster{
      rd_kafka_mock_cluster_new(host.get(), 1)};
  LogOptions options{.source = "crm"};
  std::stop_source stop;
  Task task{stop.get_token()};
};

TEST_CASE_METHOD(Mock, "a refused produce request fails the flush and the next writer works") {
  const auto log = stream::open_log(options);
  fail_next_produce(RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
  CHECK_THROWS_WITH(write(*log, make_events(0, 1)), Contains("authorization failed"));
  write(*log, make_events(1, 5));
  CHECK(sorted(drain(*log->reader({}, task))) == range(1, 5));
}

TEST_CASE_METHOD(Mock, "a passing produce failure loses and repeats nothing") {
  const auto log = stream::open_log(options);
  fail_next_produce(GENERATE(RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS, RD_KAFKA_RESP_ERR__TRANSPORT));
  write(*log, make_events(0, 50, 1));
  CHECK(drain(*log->reader({}, task)) == range(0, 50));
}

TEST_CASE_METHOD(Mock, "with the broker down every call fails and names it") {
  options.timeout = 3s;
  const auto log = stream::open_log(options);
  const auto reader = log->reader(write(*log, {}), task);
  const auto writer = log->writer(task);
  rd_kafka_mock_broker_set_down(cluster.get(), 1);
  writer->append(make_events(0, 1));

  const auto failure_of = [](auto call) {
    return std::async(std::launch::async, [call]() -> std::string {
      try {
        call();
      } catch (const TransientError& error) {
        return error.what();
      }
      return "no failure";
    });
  };
  std::array failures{failure_of([&] { writer->flush(); }), failure_of([&] { reader->wait(1h); }),
                      failure_of([&] { log->writer(task); }), failure_of([&] { log->reader({}, task); })};
  for (auto& failure : failures)
    CHECK_THAT(failure.get(), Contains("Kafka at " + options.brokers) && !Contains("\n"));

  rd_kafka_mock_broker_set_up(cluster.get(), 1);
  write(*log, make_events(1, 1));
  CHECK(drain(*log->reader({}, task)) == range(1, 1));
}

TEST_CASE_METHOD(Mock, "a stop request ends the wait for a broker that is down") {
  options.timeout = 1h;
  const auto log = stream::open_log(options);
  const auto writer = log->writer(task);
  rd_kafka_mock_broker_set_down(cluster.get(), 1);
  writer->append(make_events(0, 1));
  stop.request_stop();
  CHECK_THROWS_AS(writer->flush(), Stopped);
  CHECK_THROWS_AS(log->writer(task), Stopped);
  CHECK_THROWS_AS(log->reader({}, task), Stopped);
}

TEST_CASE_METHOD(Mock, "properties that are wrong or break a guarantee are refused") {
  const std::map<std::string, std::string> refused{{"acks", "1"},
                                                   {"topic.request.required.acks", "0"},
                                                   {"enable.idempotence", "false"},
                                                   {"partitioner", "random"},
                                                   {"auto.offset.reset", "latest"},
                                                   {"transactional.id", "a"},
                                                   {"metadata.broker.list", ""},
                                                   {"linger.ms", "soon"},
                                                   {"no.such.property", "1"}};
  for (const auto& property : refused) {
    CAPTURE(property.first);
    options.kafka_properties = {property};
    CHECK_THROWS_AS(stream::open_log(options), UsageError);
  }
}

TEST_CASE_METHOD(Mock, "other properties pass and secrets stay out of messages") {
  options.kafka_properties = {
      {"acks", "-1"}, {"compression.type", "zstd"}, {"group.id", "dw"}, {"sasl.password", "Zx81-quartz"}};
  const auto log = stream::open_log(options);
  write(*log, make_events(0, 3, 1, 100));
  CHECK(drain(*log->reader({}, task)) == range(0, 3));
  CHECK(Settings(options).printable("bad\nZx81-quartz!") == "bad ***!");
}

TEST_CASE_METHOD(Mock, "a name that no topic can have is refused") {
  options.source = "Kunden Süd";
  CHECK_THROWS_WITH(stream::open_log(options), Contains("--name"));
}

TEST_CASE("librdkafka has what secured clusters need") {
  const ConfigHandle config(rd_kafka_conf_new());
  CHECK(rd_kafka_conf_set(config.get(), "builtin.features",
                          "ssl,sasl_scram,sasl_oauthbearer,oidc,gzip,lz4,zstd", nullptr,
                          0) == RD_KAFKA_CONF_OK);
}

}  // namespace
}  // namespace notestream::stream::kafka
