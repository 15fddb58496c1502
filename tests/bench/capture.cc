// First loads of an NSF, as whole processes with default settings: `capture` to Kafka beside a bare producer,
// `sync` to SQLite beside bare inserts, and each beside itself on a tenth of the documents.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/file.h"
#include "stream/kafka/topic.h"
#include "tests/bench/bare_sql.h"
#include "tests/bench/harness.h"
#include "tests/bench/scratch_topic.h"
#include "tests/support/environment.h"
#include "tests/support/sample_file.h"

namespace notestream::bench {
namespace {

namespace kafka = stream::kafka;

// Of the sample documents.
constexpr std::string_view kForm = "Order";
constexpr const char* kTable = "order";
constexpr int kPatienceMs = 120'000;

// An empty topic as `capture` would make it, removed with this object.
class Topic {
 public:
  explicit Topic(const std::string& brokers)
      : settings_({.source = testing::unique_name("bench"), .brokers = brokers}),
        scratch_(brokers, settings_.options().source),
        admin_(settings_, kafka::Role::kConsumer),
        topic_(kafka::find_or_create_topic(admin_, task_)) {}

  const kafka::Settings& settings() const { return settings_; }

  void require_records(std::uint64_t expected) {
    const auto ends = kafka::list_offsets(admin_, topic_, kafka::Edge::kEnd, task_);
    const std::int64_t found = std::accumulate(ends.begin(), ends.end(), std::int64_t{0});
    if (std::cmp_not_equal(found, expected))
      throw Error("{} has {} records, not {}", settings_.topic(), found, expected);
  }

 private:
  Task task_;
  kafka::Settings settings_;
  ScratchTopic scratch_;
  kafka::Client admin_;
  kafka::Topic topic_;
};

struct Message {
  std::int32_t partition;
  std::string key;
  std::string value;
};

// The documents' events in the order of their versions, which is that of sending.
std::vector<Message> read_messages(const Topic& topic, std::uint64_t documents) {
  const Task task;
  const auto log = stream::open_log(topic.settings().options());
  const auto reader = log->reader({}, task);
  std::vector<Message> messages(documents);
  Event event;
  while (const auto record = reader->next()) {
    if (!event.ParseFromArray(record->value.data(), static_cast<int>(record->value.size())))
      throw Error("capture sent a record that is no event");
    if (event.operation() != v1::CREATE) continue;
    messages.at(event.version() - 1) = {static_cast<std::int32_t>(record->partition),
                                        std::string(record->key), std::string(record->value)};
  }
  if (std::ranges::any_of(messages, [](const Message& message) { return message.key.empty(); }))
    throw Error("capture left documents out");
  return messages;
}

// With the product's settings, except that it copies no value, never waits for room in its queue, and hears
// of no success.
double bare_producer(Topic& topic, std::vector<Message>& messages) {
  kafka::ConfigHandle config = topic.settings().config(kafka::Role::kProducer);
  for (const auto& [name, value] : {std::pair("queue.buffering.max.kbytes", "2147483647"),
                                    {"queue.buffering.max.messages", "2147483647"},
                                    {"delivery.report.only.error", "true"},
                                    {"log_level", "3"}}) {
    if (rd_kafka_conf_set(config.get(), name, value, nullptr, 0) != RD_KAFKA_CONF_OK)
      throw Error("librdkafka refuses {}", name);
  }
  const kafka::ClientHandle client(rd_kafka_new(RD_KAFKA_PRODUCER, config.release(), nullptr, 0));
  if (!client) throw Error("librdkafka makes no producer");
  const kafka::TopicHandle handle(
      rd_kafka_topic_new(client.get(), topic.settings().topic().c_str(), nullptr));
  const auto headers = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"operation", v1::Operation_Name(v1::CREATE)},
       {"source", topic.settings().options().source},
       {"kind", Place::Kind_Name(Place::Kind{})},
       {"form", kForm}});

  const auto send = [&](Message& message) {
    rd_kafka_headers_t* const list = rd_kafka_headers_new(headers.size());
    for (const auto& [name, value] : headers)
      rd_kafka_header_add(list, name.data(), std::ssize(name), value.data(), std::ssize(value));
    const auto fields = std::to_array<rd_kafka_vu_t>({
        {.vtype = RD_KAFKA_VTYPE_RKT, .u = {.rkt = handle.get()}},
        {.vtype = RD_KAFKA_VTYPE_PARTITION, .u = {.i32 = message.partition}},
        {.vtype = RD_KAFKA_VTYPE_KEY, .u = {.mem = {message.key.data(), message.key.size()}}},
        {.vtype = RD_KAFKA_VTYPE_VALUE, .u = {.mem = {message.value.data(), message.value.size()}}},
        {.vtype = RD_KAFKA_VTYPE_HEADERS, .u = {.headers = list}},
    });
    const Handle<rd_kafka_error_t, rd_kafka_error_destroy> error(
        rd_kafka_produceva(client.get(), fields.data(), fields.size()));
    if (error) throw Error("the bare producer failed: {}", rd_kafka_error_string(error.get()));
  };
  // The first message pays for the connection and the producer's ID, before the clock starts.
  send(messages.front());
  rd_kafka_flush(client.get(), kPatienceMs);
  const double seconds = seconds_of([&] {
    std::for_each(messages.begin() + 1, messages.end(), send);
    rd_kafka_flush(client.get(), kPatienceMs);
  });
  topic.require_records(messages.size());
  return seconds;
}

// An NSF, and one with a tenth of its documents.
struct Files {
  explicit Files(const Options& options) : documents(count_option(options, "documents")) {
    if (documents < 10) throw UsageError("--documents must be at least 10");
    testing::publish_samples(whole, documents);
    testing::publish_samples(tenth, documents / 10);
    // Otherwise the system would write them to disk while something is being timed.
    ::sync();
  }

  std::uint64_t documents;
  testing::TempFolder folder;
  std::filesystem::path whole = folder / "whole.nsf";
  std::filesystem::path tenth = folder / "tenth.nsf";
};

// With a new state. The yardsticks have their data in memory, so the file is first read into the page cache.
Measured first_load(const std::string& command, const std::filesystem::path& source,
                    std::vector<std::string> arguments) {
  const File file = File::open_to_read(source);
  std::string block(std::size_t{1} << 20U, '\0');
  for (std::uint64_t offset = 0; file.read_at(offset, block) == block.size();) offset += block.size();
  arguments.insert(arguments.begin(), {command, source});
  const testing::TempFolder folder;
  return run_program(arguments, folder.path());
}

void run_capture(const Options& options) {
  const auto brokers = testing::service("KAFKA");
  if (!brokers) throw Error("this benchmark needs Kafka");
  const Files files(options);
  const auto capture = [&](const std::filesystem::path& file, std::uint64_t documents, Topic& topic) {
    const Measured measured =
        first_load("capture", file, {"--name", topic.settings().options().source, "--brokers", *brokers});
    topic.require_records(documents + 1);  // With the heartbeat that ends a run.
    return measured;
  };
  std::vector<Message> messages;
  repeat([&] {
    Topic for_tenth(*brokers);
    Topic for_whole(*brokers);
    Topic for_bare(*brokers);
    const Measured tenth = capture(files.tenth, files.documents / 10, for_tenth);
    const Measured whole = capture(files.whole, files.documents, for_whole);
    if (messages.empty()) messages = read_messages(for_whole, files.documents);
    ::sync();
    report("NSF to Kafka", files.documents, whole, "bare producer", bare_producer(for_bare, messages));
    report_value("NSF to Kafka, ten times the documents", whole.seconds / tenth.seconds, "times the time");
  });
}

void run_sync(const Options& options) {
  const Files files(options);
  const auto sync = [](const std::filesystem::path& file, std::uint64_t documents,
                       testing::SqlTarget& target) {
    const Measured measured = first_load("sync", file, {"--name", target.source(), "--to", target.url()});
    if (target.cell(fmt::format(R"(SELECT count(*) FROM "{}")", kTable)) != std::to_string(documents))
      throw Error("sync left rows out");
    return measured;
  };
  repeat([&] {
    const Measured tenth =
        sync(files.tenth, files.documents / 10, *testing::SqlTarget::create(testing::Dialect::kSqlite));
    const auto target = testing::SqlTarget::create(testing::Dialect::kSqlite);
    const Measured whole = sync(files.whole, files.documents, *target);
    report("NSF to SQLite", files.documents, whole, "bare inserts", bare_inserts(*target, kTable));
    report_value("NSF to SQLite, ten times the documents", whole.seconds / tenth.seconds, "times the time");
  });
}

const Benchmark kCapture("capture-kafka", {{"documents", "1000000"}}, run_capture, Set::kGoals);
const Benchmark kSync("sync-sqlite", {{"documents", "1000000"}}, run_sync, Set::kGoals);

}  // namespace
}  // namespace notestream::bench
