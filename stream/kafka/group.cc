#include "stream/kafka/group.h"

#include <fmt/format.h>

#include <span>

#include "base/log.h"
#include "stream/kafka/client.h"
#include "stream/kafka/reader.h"

namespace notestream::stream::kafka {
namespace {

using std::chrono::seconds;
using ErrorHandle = Handle<rd_kafka_error_t, rd_kafka_error_destroy>;
using AlterationHandle =
    Handle<rd_kafka_AlterConsumerGroupOffsets_t, rd_kafka_AlterConsumerGroupOffsets_destroy>;

// Far below max.poll.interval.ms, after which a member counts as stalled.
constexpr seconds kLongestTurn(30);
// A commit fails during a rebalance, so members repeat theirs.
constexpr seconds kMirrorInterval(2);
constexpr seconds kFarewell(2);
constexpr int kMirrorTimeoutMs = 1000;

// Of the partitions in `only`, or of all.
PartitionListHandle offsets_of(const std::string& topic, const Bookmark& bookmark,
                               const std::set<std::int32_t>* only = nullptr) {
  PartitionListHandle list(rd_kafka_topic_partition_list_new(0));
  for (const auto& [partition, next] : bookmark.partitions) {
    const auto number = static_cast<std::int32_t>(partition);
    if (only != nullptr && !only->contains(number)) continue;
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), number)->offset =
        static_cast<std::int64_t>(next.offset);
  }
  return list;
}

class KafkaGroup : public Group {
 public:
  bool can_halve() const override { return share_.partitions.size() > 1; }

  std::unique_ptr<Reader> half(const Bookmark& from, bool second) override {
    Share share{.must_pause = share_.must_pause};
    bool takes = !second;
    for (const std::int32_t partition : share_.partitions) {
      if (std::exchange(takes, !takes)) share.partitions.insert(partition);
    }
    return open_reader(settings_, from, task_, std::move(share));
  }

 protected:
  KafkaGroup(const Settings& settings, const Task& task) : settings_(settings), task_(task) {}

  // Without a share, of every partition.
  std::unique_ptr<Reader> open(const Bookmark& from, const std::optional<Share>& share) {
    auto reader = open_reader(settings_, from, task_, share);
    share_ = share.value_or(Share{.must_pause = [] { return false; }});
    if (!share) {
      for (const auto& entry : reader->bookmark().partitions)
        share_.partitions.insert(static_cast<std::int32_t>(entry.first));
    }
    mirror(from);
    return reader;
  }

 private:
  const Settings& settings_;
  const Task& task_;
  Share share_;
};

// Reads every partition and never joins. Kafka takes its offsets only while the group has no members.
class Outsider final : public KafkaGroup {
 public:
  Outsider(const Settings& settings, std::string name, const Task& task)
      : KafkaGroup(settings, task),
        name_(std::move(name)),
        client_(settings, Role::kConsumer),
        answers_(rd_kafka_queue_new(client_.get())) {
    log::debug("mirroring the offsets to consumer group {}", name_);
  }
  Outsider(const Outsider&) = delete;
  Outsider& operator=(const Outsider&) = delete;
  ~Outsider() override {
    exchange(kMirrorTimeoutMs);
    exchange(kMirrorTimeoutMs);
  }

  std::unique_ptr<Reader> reader(const Bookmark& from) override { return open(from, std::nullopt); }

  bool rebalance() override {
    exchange(0);
    return false;
  }

  void mirror(const Bookmark& stored) override {
    if (!stored.partitions.empty()) unsent_ = offsets_of(client_.settings().topic(), stored);
    exchange(0);
  }

 private:
  // One request at a time, so that an older one cannot overtake a newer.
  void exchange(int wait_ms) noexcept {
    rd_kafka_poll(client_.get(), 0);
    if (waiting_ && !EventHandle(rd_kafka_queue_poll(answers_.get(), wait_ms))) return;
    waiting_ = unsent_ != nullptr;
    if (!waiting_) return;
    const AlterationHandle alteration(rd_kafka_AlterConsumerGroupOffsets_new(name_.c_str(), unsent_.get()));
    auto* request = alteration.get();
    rd_kafka_AlterConsumerGroupOffsets(client_.get(), &request, 1, nullptr, answers_.get());
    unsent_.reset();
  }

  std::string name_;
  Client client_;
  QueueHandle answers_;
  PartitionListHandle unsent_;
  bool waiting_ = false;
};

LogOptions member_options(LogOptions options, const std::string& name) {
  auto& properties = options.kafka_properties;
  properties["group.id"] = name;
  properties["partition.assignment.strategy"] = "cooperative-sticky";
  properties["enabled_events"] = std::to_string(RD_KAFKA_EVENT_REBALANCE);
  properties.emplace("session.timeout.ms", "7000");
  properties.emplace("heartbeat.interval.ms", "1000");
  return options;
}

// Its consumer only holds partitions, and keeps them paused. An ordinary reader fetches them, from the
// offsets that the target has.
class Member final : public KafkaGroup {
 public:
  Member(const Settings& settings, std::string name, const Task& task)
      : KafkaGroup(settings, task),
        settings_(settings),
        name_(std::move(name)),
        member_settings_(member_options(settings.options(), name_)),
        client_(member_settings_, Role::kConsumer),
        events_(rd_kafka_queue_get_consumer(client_.get())) {
    log::info("joining consumer group {}", name_);
    const PartitionListHandle topics(rd_kafka_topic_partition_list_new(1));
    rd_kafka_topic_partition_list_add(topics.get(), settings.topic().c_str(), RD_KAFKA_PARTITION_UA);
    if (const auto code = rd_kafka_subscribe(client_.get(), topics.get())) client_.fail("subscribe to", code);
  }
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;

  // Leaving hands the partitions over at once.
  ~Member() override {
    commit();
    const ErrorHandle failure(rd_kafka_consumer_close_queue(client_.get(), events_.get()));
    const auto deadline = Clock::now() + kFarewell;
    while (!failure && rd_kafka_consumer_closed(client_.get()) == 0 && Clock::now() < deadline) {
      const EventHandle event(rd_kafka_queue_poll(events_.get(), kSliceMs));
      if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_REBALANCE) acknowledge(*event);
    }
  }

  std::unique_ptr<Reader> reader(const Bookmark& from) override {
    const auto due = [this] {
      return rd_kafka_queue_length(events_.get()) > 0 || Clock::now() > polled_ + kLongestTurn;
    };
    return open(from, Share{.partitions = owned_, .must_pause = due});
  }

  bool rebalance() override {
    const std::set<std::int32_t> before = owned_;
    rd_kafka_poll(client_.get(), 0);
    while (const EventHandle event{rd_kafka_queue_poll(events_.get(), 0)}) {
      if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_REBALANCE) take_change(*event);
      if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_ERROR) report(*event);
    }
    polled_ = Clock::now();
    if (polled_ > committed_ + kMirrorInterval) commit();
    if (owned_ != before)
      log::info("consumer group {}: reading partitions [{}]", name_, fmt::join(owned_, ", "));
    return std::exchange(changed_, false);
  }

  void mirror(const Bookmark& stored) override {
    stored_ = stored;
    commit();
  }

 private:
  static bool is_assignment(rd_kafka_event_t& event) {
    return rd_kafka_event_error(&event) == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  }

  ErrorHandle acknowledge(rd_kafka_event_t& event) noexcept {
    rd_kafka_topic_partition_list_t* const list = rd_kafka_event_topic_partition_list(&event);
    if (!is_assignment(event)) return ErrorHandle(rd_kafka_incremental_unassign(client_.get(), list));
    for (auto& entry : std::span(list->elems, list->cnt)) entry.offset = RD_KAFKA_OFFSET_END;
    ErrorHandle failure(rd_kafka_incremental_assign(client_.get(), list));
    rd_kafka_pause_partitions(client_.get(), list);
    return failure;
  }

  void take_change(rd_kafka_event_t& event) {
    if (const ErrorHandle failure = acknowledge(event)) {
      throw TransientError("cannot rebalance consumer group {}: {}", name_,
                           rd_kafka_error_string(failure.get()));
    }
    const rd_kafka_topic_partition_list_t* const list = rd_kafka_event_topic_partition_list(&event);
    for (const auto& entry : std::span(list->elems, list->cnt)) {
      changed_ = true;
      // Another member may have moved it since.
      stored_.partitions.erase(Partition(entry.partition));
      if (is_assignment(event)) {
        owned_.insert(entry.partition);
      } else {
        owned_.erase(entry.partition);
      }
    }
  }

  // librdkafka recovers from the others by itself, and the reader notices what is wrong with the topic.
  void report(rd_kafka_event_t& event) const {
    const std::string cause = settings_.printable(rd_kafka_event_error_string(&event));
    switch (rd_kafka_event_error(&event)) {
      case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
        throw Error(
            "Kafka at {} denies this user the consumer group {}: ask for the right to read that group, or "
            "name another with -X group.id=NAME",
            settings_.options().brokers, name_);
      case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL:
      case RD_KAFKA_RESP_ERR_INVALID_GROUP_ID:
      case RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT:
      case RD_KAFKA_RESP_ERR_GROUP_MAX_SIZE_REACHED:
      case RD_KAFKA_RESP_ERR__FATAL:
        throw Error("cannot join consumer group {} ({}): check -X group.id and -X session.timeout.ms", name_,
                    cause);
      default:
        log::debug("consumer group {}: {}", name_, cause);
    }
  }

  void commit() noexcept {
    committed_ = Clock::now();
    const PartitionListHandle offsets = offsets_of(settings_.topic(), stored_, &owned_);
    if (offsets->cnt > 0) rd_kafka_commit(client_.get(), offsets.get(), 1);
  }

  const Settings& settings_;
  std::string name_;
  Settings member_settings_;
  Client client_;
  QueueHandle events_;
  std::set<std::int32_t> owned_;
  bool changed_ = false;
  Bookmark stored_;
  Clock::time_point polled_ = Clock::now();
  Clock::time_point committed_;
};

}  // namespace

std::unique_ptr<Group> open_group(const Settings& settings, const std::string& target_id, Sharing sharing,
                                  const Task& task) {
  const auto& properties = settings.options().kafka_properties;
  const auto chosen = properties.find("group.id");
  const bool is_chosen = chosen != properties.end() && !chosen->second.empty();
  std::string name = is_chosen ? chosen->second : settings.topic() + '.' + target_id;
  if (sharing == Sharing::kAlone) return std::make_unique<Outsider>(settings, std::move(name), task);
  return std::make_unique<Member>(settings, std::move(name), task);
}

}  // namespace notestream::stream::kafka
