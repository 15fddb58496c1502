#include "stream/kafka/reader.h"

#include <algorithm>

#include "base/log.h"
#include "stream/kafka/topic.h"

namespace notestream::stream::kafka {
namespace {

using std::chrono::milliseconds;

constexpr std::string_view kAction = "read";
constexpr std::size_t kBatchBytes = 4U << 20U;
constexpr std::size_t kBatchMessages = 8192;
// How often a wait asks whether the topic is still there, and still the same.
constexpr milliseconds kCheckInterval(1000);

// Fetches partitions into one queue.
class Fetcher {
 public:
  explicit Fetcher(const Settings& settings)
      : client_(settings, Role::kConsumer),
        topic_(client_.open_topic()),
        queue_(rd_kafka_queue_new(client_.get())) {}
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  ~Fetcher() {
    for (const std::int32_t partition : started_) rd_kafka_consume_stop(topic_.get(), partition);
  }

  void start(std::int32_t partition, std::int64_t offset) {
    if (rd_kafka_consume_start_queue(topic_.get(), partition, offset, queue_.get()) != 0) {
      client_.fail(kAction, rd_kafka_last_error());
    }
    started_.push_back(partition);
  }

  MessageHandle take(int timeout_ms) {
    return MessageHandle(rd_kafka_consume_queue(queue_.get(), timeout_ms));
  }
  Client& client() { return client_; }

 private:
  Client client_;
  TopicHandle topic_;
  QueueHandle queue_;
  std::vector<std::int32_t> started_;
};

// librdkafka follows a recreated topic without a word. So messages are taken a batch at a time, and given out
// only once the topic is seen to have its old ID after they were fetched.
class KafkaReader final : public Reader {
 public:
  KafkaReader(const Settings& settings, const Bookmark& from, const Task& task, std::optional<Share> share)
      : task_(task), share_(std::move(share)), admin_(settings, Role::kConsumer), fetcher_(settings) {
    topic_ = require_topic(admin_, from.log_id, task_);
    const auto starts = list_offsets(admin_, topic_, Edge::kStart, task_);
    positions_ = from.partitions.empty() ? starts : std::vector<std::int64_t>(starts.size());
    for (const auto& [partition, next] : from.partitions) {
      const auto index = static_cast<std::size_t>(partition);
      if (index >= positions_.size()) throw LogMismatch("topic {} has no partition {}", name(), index);
      positions_[index] = static_cast<std::int64_t>(next.offset);
    }
    if (from.partitions.empty() && std::ranges::any_of(starts, [](auto start) { return start > 0; })) {
      log::warn("topic {} has lost its oldest records, so it may lack some documents", name());
    }
    check_starts(starts);
    update_ends();
  }

  std::optional<Record> next() override {
    for (;;) {
      if (given_ == batch_.size()) {
        if (pending() == 0 || must_pause()) return std::nullopt;
        await_batch();
        continue;
      }
      const rd_kafka_message_t& message = *batch_[given_++];
      if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        note_event(message);
        continue;
      }
      positions_.at(message.partition) = message.offset + 1;
      // Only other producers write tombstones, which hold no event.
      if (message.payload == nullptr) continue;
      return Record{.partition = Partition(message.partition),
                    .offset = Offset(message.offset),
                    .value = {static_cast<const char*>(message.payload), message.len},
                    .key = {static_cast<const char*>(message.key), message.key_len}};
    }
  }

  void wait(milliseconds longest) override {
    if (interrupted_) return;
    const auto deadline = Clock::now() + longest;
    try {
      do {
        if (pending() == 0) take_batch(std::min(deadline, Clock::now() + kCheckInterval));
        check_topic();
        update_ends();
      } while (pending() == 0 && Clock::now() < deadline && !task_.stop_requested() && !must_pause());
    } catch (const Stopped&) {
      // Unchecked messages are dropped, so nothing after them may be given out either.
      batch_.clear();
      given_ = 0;
      interrupted_ = true;
    }
  }

  Bookmark bookmark() const override { return bookmark_at(topic_, positions_); }

  std::uint64_t pending() const override {
    if (interrupted_) return 0;
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < ends_.size(); ++i)
      if (reads(i)) count += std::max<std::int64_t>(ends_[i] - positions_[i], 0);
    return count;
  }

 private:
  const std::string& name() const { return admin_.settings().topic(); }

  bool reads(std::size_t partition) const {
    return !share_ || share_->partitions.contains(static_cast<std::int32_t>(partition));
  }
  bool must_pause() const { return share_ && share_->must_pause(); }

  void await_batch() {
    const auto deadline = admin_.deadline();
    for (;;) {
      take_batch(std::min(deadline, Clock::now() + kCheckInterval));
      check_topic();
      if (!batch_.empty()) return;
      fetcher_.client().keep_waiting(kAction, deadline, task_);
    }
  }

  // Adds what has been fetched to the batch, after waiting for a first message until `deadline`.
  void take_batch(Clock::time_point deadline) {
    batch_.erase(batch_.begin(), batch_.begin() + static_cast<std::ptrdiff_t>(std::exchange(given_, 0)));
    bool worth_giving = false;
    for (std::size_t bytes = 0; bytes < kBatchBytes && batch_.size() < kBatchMessages;) {
      int timeout = 0;
      if (!worth_giving) {
        task_.throw_if_stopped();
        const auto left = std::chrono::ceil<milliseconds>(deadline - Clock::now()).count();
        timeout = static_cast<int>(std::clamp<std::int64_t>(left, 0, kSliceMs));
      }
      MessageHandle message = fetcher_.take(timeout);
      if (!message && timeout == 0) break;
      if (!message || says_nothing(*message)) continue;
      worth_giving = true;
      bytes += message->len;
      batch_.push_back(std::move(message));
    }
    if (worth_giving) fetcher_.client().note_success();
  }

  // A partition's end where it is known to be, or a failure that librdkafka retries by itself.
  bool says_nothing(const rd_kafka_message_t& message) const {
    if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
      return message.offset <= positions_.at(message.partition);
    return is_transient(message.err);
  }

  void note_event(const rd_kafka_message_t& message) {
    if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      // The last offsets need not hold records.
      positions_.at(message.partition) = std::max(positions_.at(message.partition), message.offset);
      return;
    }
    if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
        message.err == RD_KAFKA_RESP_ERR__LOG_TRUNCATION) {
      check_starts(list_offsets(admin_, topic_, Edge::kStart, task_));
      throw LogMismatch("partition {} of topic {} has lost the records around offset {}", message.partition,
                        name(), positions_.at(message.partition));
    }
    admin_.fail(kAction, message.err, rd_kafka_message_errstr(&message));
  }

  void check_topic() { topic_ = require_topic(admin_, topic_.id, task_); }

  void check_starts(const std::vector<std::int64_t>& starts) const {
    for (std::size_t i = 0; i < positions_.size(); ++i) {
      if (!reads(i) || positions_[i] >= starts.at(i)) continue;
      throw LogMismatch("offsets {} to {} of partition {} of topic {} were removed before they were read",
                        positions_[i], starts[i] - 1, i, name());
    }
  }

  // Also starts to fetch the partitions that are new to this reader.
  void update_ends() {
    const std::size_t known = ends_.size();
    // A broker that lags behind can still report fewer partitions.
    topic_.partitions = std::max(topic_.partitions, static_cast<std::int32_t>(known));
    ends_ = list_offsets(admin_, topic_, Edge::kEnd, task_);
    positions_.resize(ends_.size());
    for (std::size_t i = 0; i < ends_.size(); ++i) {
      if (positions_[i] <= ends_[i]) continue;
      throw LogMismatch("partition {} of topic {} ends at offset {}, but was read up to {}", i, name(),
                        ends_[i], positions_[i]);
    }
    // Those with records go first: a fetch of empty partitions alone holds up the connection.
    for (const bool with_records : {true, false}) {
      for (std::size_t i = known; i < ends_.size(); ++i) {
        if (reads(i) && (positions_[i] < ends_[i]) == with_records)
          fetcher_.start(static_cast<std::int32_t>(i), positions_[i]);
      }
    }
  }

  const Task& task_;
  std::optional<Share> share_;
  // Has connections of its own, because a broker answers nothing else on one where a fetch is waiting.
  Client admin_;
  Fetcher fetcher_;
  Topic topic_;
  std::vector<std::int64_t> positions_;
  std::vector<std::int64_t> ends_;
  std::vector<MessageHandle> batch_;
  std::size_t given_ = 0;
  bool interrupted_ = false;
};

}  // namespace

std::unique_ptr<Reader> open_reader(const Settings& settings, const Bookmark& from, const Task& task,
                                    std::optional<Share> share) {
  return std::make_unique<KafkaReader>(settings, from, task, std::move(share));
}

}  // namespace notestream::stream::kafka
