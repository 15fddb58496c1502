#include "stream/kafka/topic.h"

#include <algorithm>
#include <span>

#include "base/backoff.h"
#include "base/log.h"

namespace notestream::stream::kafka {
namespace {

using std::chrono::milliseconds;

constexpr int kBrokersDefault = -1;
constexpr int kSettingsPatienceMs = 2000;
constexpr milliseconds kResendInterval(500);

struct Outcome {
  rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
  const char* detail = nullptr;
};

using Send = std::function<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>;
using Receive = std::function<Outcome(rd_kafka_event_t*)>;

// Repeats an admin request until `receive` accepts the answer.
void ask(Client& client, std::string_view action, const Task& task, const Send& send,
         const Receive& receive) {
  const auto deadline = client.deadline();
  const QueueHandle answers(rd_kafka_queue_new(client.get()));
  const AdminOptionsHandle options(rd_kafka_AdminOptions_new(client.get(), RD_KAFKA_ADMIN_OP_ANY));
  for (Backoff backoff(milliseconds(5), milliseconds(250));; task.sleep(backoff.next())) {
    send(options.get(), answers.get());
    auto sent = Clock::now();
    EventHandle answer;
    while (answer.reset(rd_kafka_queue_poll(answers.get(), kSliceMs)), !answer) {
      client.keep_waiting(action, deadline, task);
      if (Clock::now() - sent < kResendInterval) continue;
      // The broker that was asked may be the only one that is down. The first answer counts.
      client.choose_another_broker();
      send(options.get(), answers.get());
      sent = Clock::now();
    }
    Outcome outcome{.code = rd_kafka_event_error(answer.get()),
                    .detail = rd_kafka_event_error_string(answer.get())};
    if (outcome.code == RD_KAFKA_RESP_ERR_NO_ERROR) outcome = receive(answer.get());
    if (outcome.code == RD_KAFKA_RESP_ERR_NO_ERROR) break;
    if (!is_transient(outcome.code) || Clock::now() >= deadline)
      client.fail(action, outcome.code, outcome.detail);
    task.throw_if_stopped();
  }
  client.note_success();
}

// As Kafka's own tools print it.
std::string id_of(const rd_kafka_TopicDescription_t* description) {
  std::string id = rd_kafka_Uuid_base64str(rd_kafka_TopicDescription_topic_id(description));
  std::ranges::replace(id, '+', '-');
  std::ranges::replace(id, '/', '_');
  return id;
}

std::optional<Topic::Rights> rights_of(const rd_kafka_TopicDescription_t* description) {
  std::size_t count = 0;
  const auto* first = rd_kafka_TopicDescription_authorized_operations(description, &count);
  if (count == 0) return std::nullopt;
  const std::span allowed(first, count);
  return Topic::Rights{.read = std::ranges::count(allowed, RD_KAFKA_ACL_OPERATION_READ) > 0,
                       .write = std::ranges::count(allowed, RD_KAFKA_ACL_OPERATION_WRITE) > 0};
}

enum class Absence : std::uint8_t { kIsAnAnswer, kWillPass };
enum class Detail : std::uint8_t { kPlain, kWithRights };

std::optional<Topic> describe(Client& client, Absence absence, const Task& task,
                              Detail detail = Detail::kPlain) {
  const char* name = client.settings().topic().c_str();
  const TopicNamesHandle names(rd_kafka_TopicCollection_of_topic_names(&name, 1));
  std::optional<Topic> topic;
  const auto send = [&](auto* options, auto* queue) {
    if (const auto broker = client.chosen_broker())
      rd_kafka_AdminOptions_set_broker(options, *broker, nullptr, 0);
    if (detail == Detail::kWithRights) rd_kafka_AdminOptions_set_include_authorized_operations(options, 1);
    rd_kafka_DescribeTopics(client.get(), names.get(), options, queue);
  };
  ask(client, "look up", task, send, [&](rd_kafka_event_t* answer) -> Outcome {
    std::size_t count = 0;
    const auto** found =
        rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(answer), &count);
    if (count != 1) return {.code = RD_KAFKA_RESP_ERR__BAD_MSG};
    const auto code = rd_kafka_error_code(rd_kafka_TopicDescription_error(*found));
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && absence == Absence::kIsAnAnswer) return {};
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return {.code = code};
    rd_kafka_TopicDescription_partitions(*found, &count);
    if (count == 0) return {.code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE};
    topic = Topic{
        .id = id_of(*found), .partitions = static_cast<std::int32_t>(count), .rights = rights_of(*found)};
    return {};
  });
  if (topic && topic->id.find_first_not_of('A') == std::string::npos) {
    throw Error(
        "Kafka at {} has no topic IDs, so a recreated topic would go unnoticed: use Kafka 2.8 or newer",
        client.settings().options().brokers);
  }
  return topic;
}

bool is_forbidden(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_POLICY_VIOLATION || code == RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR ||
         code == RD_KAFKA_RESP_ERR_INVALID_CONFIG;
}

// Empty when the user may not read them, or the answer is slow: no run should depend on it.
std::map<std::string, std::string> read_topic_settings(Client& client, const Task& task) {
  const Handle<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, client.settings().topic().c_str()));
  const QueueHandle answers(rd_kafka_queue_new(client.get()));
  const AdminOptionsHandle options(rd_kafka_AdminOptions_new(client.get(), RD_KAFKA_ADMIN_OP_ANY));
  if (const auto broker = client.chosen_broker())
    rd_kafka_AdminOptions_set_broker(options.get(), *broker, nullptr, 0);
  rd_kafka_ConfigResource_t* only = resource.get();
  rd_kafka_DescribeConfigs(client.get(), &only, 1, options.get(), answers.get());
  EventHandle answer;
  for (int waited = 0; !answer && waited < kSettingsPatienceMs; waited += kSliceMs) {
    task.throw_if_stopped();
    answer.reset(rd_kafka_queue_poll(answers.get(), kSliceMs));
  }
  if (!answer || rd_kafka_event_error(answer.get()) != RD_KAFKA_RESP_ERR_NO_ERROR) return {};
  std::size_t count = 0;
  const auto** results =
      rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(answer.get()), &count);
  if (count != 1) return {};
  const auto** entries = rd_kafka_ConfigResource_configs(*results, &count);
  std::map<std::string, std::string> found;
  for (const auto* entry : std::span(entries, count)) {
    if (const char* value = rd_kafka_ConfigEntry_value(entry))
      found[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return found;
}

void warn_of_expiry(Client& client, const Task& task) {
  if (!client.settings().take_topic_check()) return;
  const Cleanup cleanup = read_cleanup(client, task);
  if (!cleanup.drops_records) return;
  log::warn("topic {} has cleanup.policy={}, so {}", client.settings().topic(), cleanup.policy,
            kExpiryAdvice);
}

enum class Creation : std::uint8_t { kReal, kRehearsal };

void create(Client& client, Creation creation, const Task& task) {
  const Settings& settings = client.settings();
  const std::int32_t partitions = settings.options().partitions;
  const NewTopicHandle topic(
      rd_kafka_NewTopic_new(settings.topic().c_str(), partitions, kBrokersDefault, nullptr, 0));
  if (!topic) throw UsageError("a topic cannot have {} partitions", partitions);
  rd_kafka_NewTopic_set_config(topic.get(), "cleanup.policy", "compact");
  rd_kafka_NewTopic_set_config(topic.get(), "min.compaction.lag.ms",
                               std::to_string(settings.options().compact_after.count()).c_str());
  const auto send = [&](auto* options, auto* queue) {
    if (creation == Creation::kRehearsal) rd_kafka_AdminOptions_set_validate_only(options, 1, nullptr, 0);
    rd_kafka_NewTopic_t* only = topic.get();
    rd_kafka_CreateTopics(client.get(), &only, 1, options, queue);
  };
  ask(client, "create", task, send, [&](rd_kafka_event_t* answer) -> Outcome {
    std::size_t count = 0;
    const auto** results =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(answer), &count);
    if (count != 1) return {.code = RD_KAFKA_RESP_ERR__BAD_MSG};
    const auto code = rd_kafka_topic_result_error(*results);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) return {};
    if (is_forbidden(code)) {
      const char* reason = rd_kafka_topic_result_error_string(*results);
      throw Error(
          "Kafka at {} does not let this user create topic {} ({}): ask the cluster's administrator for it, "
          "with "
          "{} partitions, cleanup.policy=compact and min.compaction.lag.ms={}, and for the ACLs Describe, "
          "Read and Write on it",
          settings.options().brokers, settings.topic(),
          settings.printable(reason != nullptr ? reason : rd_kafka_err2str(code)), partitions,
          std::to_string(settings.options().compact_after.count()));
    }
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR && creation == Creation::kReal)
      log::info("created topic {}", settings.topic());
    return {.code = code, .detail = rd_kafka_topic_result_error_string(*results)};
  });
}

// `query` is a time, or the negative number that stands for an edge.
std::vector<std::int64_t> query_offsets(Client& client, const Topic& topic, std::int64_t query,
                                        const Task& task) {
  const PartitionListHandle wanted(rd_kafka_topic_partition_list_new(topic.partitions));
  for (std::int32_t partition = 0; partition < topic.partitions; ++partition) {
    rd_kafka_topic_partition_list_add(wanted.get(), client.settings().topic().c_str(), partition)->offset =
        query;
  }
  std::vector<std::int64_t> offsets(topic.partitions);
  const auto send = [&](const auto* options, auto* queue) {
    rd_kafka_ListOffsets(client.get(), wanted.get(), options, queue);
  };
  ask(client, "find the offsets of", task, send, [&](rd_kafka_event_t* answer) -> Outcome {
    std::size_t count = 0;
    const auto** results =
        rd_kafka_ListOffsets_result_infos(rd_kafka_event_ListOffsets_result(answer), &count);
    if (count != offsets.size()) return {.code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE};
    for (const auto* result : std::span(results, count)) {
      const auto* found = rd_kafka_ListOffsetsResultInfo_topic_partition(result);
      if (found->err != RD_KAFKA_RESP_ERR_NO_ERROR) return {.code = found->err};
      if (found->offset < 0 && query < 0) return {.code = RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE};
      offsets.at(found->partition) = found->offset;
    }
    return {};
  });
  return offsets;
}

}  // namespace

std::optional<Topic> find_topic(Client& client, const Task& task) {
  return describe(client, Absence::kIsAnAnswer, task);
}

std::optional<Topic> find_topic_with_rights(Client& client, const Task& task) {
  return describe(client, Absence::kIsAnAnswer, task, Detail::kWithRights);
}

Cleanup read_cleanup(Client& client, const Task& task) {
  auto found = read_topic_settings(client, task);
  const std::string policy = found["cleanup.policy"];
  const bool unlimited = found["retention.ms"] == "-1" && found["retention.bytes"] == "-1";
  return {.policy = policy, .drops_records = policy.find("delete") != std::string::npos && !unlimited};
}

void rehearse_creation(Client& client, const Task& task) { create(client, Creation::kRehearsal, task); }

Topic find_or_create_topic(Client& client, const Task& task) {
  std::optional<Topic> topic = find_topic(client, task);
  if (topic) warn_of_expiry(client, task);
  while (!topic) {
    create(client, Creation::kReal, task);
    topic = describe(client, Absence::kWillPass, task);
  }
  return *topic;
}

Topic require_topic(Client& client, const std::string& id, const Task& task) {
  const Settings& settings = client.settings();
  const std::optional<Topic> topic = find_topic(client, task);
  if (!topic) {
    throw TransientError("there is no topic {} on Kafka at {}: run `capture` first, or check --name",
                         settings.topic(), settings.options().brokers);
  }
  if (!id.empty() && id != topic->id) {
    throw LogMismatch("topic {} on Kafka at {} is not the log that was used before: its ID is {}, not {}",
                      settings.topic(), settings.options().brokers, topic->id, id);
  }
  warn_of_expiry(client, task);
  return *topic;
}

std::vector<std::int64_t> list_offsets(Client& client, const Topic& topic, Edge edge, const Task& task) {
  return query_offsets(client, topic,
                       edge == Edge::kStart ? RD_KAFKA_OFFSET_SPEC_EARLIEST : RD_KAFKA_OFFSET_SPEC_LATEST,
                       task);
}

std::vector<std::int64_t> list_offsets_since(Client& client, const Topic& topic, milliseconds time,
                                             const Task& task) {
  return query_offsets(client, topic, std::max<std::int64_t>(time.count(), 0), task);
}

Bookmark bookmark_at(const Topic& topic, const std::vector<std::int64_t>& offsets) {
  Bookmark bookmark{.log_id = topic.id};
  std::int32_t partition = 0;
  for (const std::int64_t offset : offsets)
    bookmark.partitions[Partition(partition++)].offset = Offset(offset);
  return bookmark;
}

}  // namespace notestream::stream::kafka
