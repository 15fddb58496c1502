#include "stream/kafka/writer.h"

#include <array>
#include <set>
#include <tuple>

#include "stream/kafka/topic.h"

namespace notestream::stream::kafka {
namespace {

constexpr std::string_view kAction = "write to";
// A form is whatever an item says, and must not make a record too large.
constexpr std::size_t kLongestFormHeader = 1024;

using HeadersHandle = Handle<rd_kafka_headers_t, rd_kafka_headers_destroy>;

HeadersHandle headers_of(const EventBatch::Entry& event, std::string_view source) {
  HeadersHandle headers(rd_kafka_headers_new(4));
  const auto add = [&headers](std::string_view name, std::string_view value) {
    rd_kafka_header_add(headers.get(), name.data(), std::ssize(name), value.data(), std::ssize(value));
  };
  add("operation", v1::Operation_Name(event.operation));
  add("source", source);
  if (event.operation == v1::HEARTBEAT) return headers;
  add("kind", Place::Kind_Name(event.kind));
  if (event.form.size() <= kLongestFormHeader) add("form", event.form);
  return headers;
}

class KafkaWriter final : public Writer {
 public:
  KafkaWriter(const Settings& settings, IdleProducer& idle, std::string prefix, const Task& task)
      : idle_(idle), task_(task), prefix_(std::move(prefix)), producer_(idle.exchange(nullptr)) {
    if (!producer_) producer_ = std::make_unique<Producer>(settings);
    topic_ = find_or_create_topic(client(), task_);
    if (producer_->topic && producer_->topic_id != topic_.id)
      producer_ = std::make_unique<Producer>(settings);
    ends_ = list_offsets(client(), topic_, Edge::kEnd, task_);
    if (!producer_->topic) producer_->topic = client().open_topic();
    producer_->topic_id = topic_.id;
    client().on_delivery([this](const rd_kafka_message_t& message) { note_delivery(message); });
  }

  KafkaWriter(const KafkaWriter&) = delete;
  KafkaWriter& operator=(const KafkaWriter&) = delete;

  ~KafkaWriter() override {
    client().on_delivery(nullptr);
    give_up();
    if (settled_) idle_.exchange(std::move(producer_));
  }

  void append(const EventBatch& events) override { send_all(events, Values::kCopied); }

  Bookmark deliver(EventBatch& events) override {
    if (!prefix_.empty() || unacknowledged_ > 0) return Writer::deliver(events);
    // After a failure librdkafka may go on reading the batch, so it is given back only after a success.
    const auto lent = std::make_shared<EventBatch>(std::move(events));
    client().keep_alive(lent);
    send_all(*lent, Values::kLent);
    Bookmark end = flush();
    events = std::move(*lent);
    return end;
  }

  Bookmark flush() override try {
    const bool appended = !std::exchange(settled_, false);
    deadline_ = client().deadline();
    while (unacknowledged_ > 0) {
      if (rd_kafka_flush(client().get(), kSliceMs) != RD_KAFKA_RESP_ERR_NO_ERROR) keep_waiting();
    }
    // A producer writes to a recreated topic without a word.
    topic_ = require_topic(client(), topic_.id, task_);
    throw_if_failed();
    throw_if_refused();
    if (!appended || std::ssize(ends_) != topic_.partitions) {
      ends_ = list_offsets(client(), topic_, Edge::kEnd, task_);
    }
    settled_ = true;
    return bookmark_at(topic_, ends_);
  } catch (...) {
    give_up();
    throw;
  }

 private:
  enum class Values : std::uint8_t { kCopied, kLent };

  Client& client() const { return producer_->client; }

  void send_all(const EventBatch& events, Values values) try {
    for (std::size_t i = 0; i < events.size(); ++i) send(framed(events[i]), values);
    rd_kafka_poll(client().get(), 0);
    throw_if_failed();
  } catch (...) {
    give_up();
    throw;
  }

  // Valid until the next call. A tombstone must stay without a value.
  EventBatch::Entry framed(EventBatch::Entry event) {
    if (!prefix_.empty() && !event.tombstone) event.bytes = framed_.assign(prefix_).append(event.bytes);
    return event;
  }

  // What is still queued must not arrive after the events of a later writer.
  void give_up() const {
    if (unacknowledged_ == 0) return;
    rd_kafka_purge(client().get(),
                   RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
  }

  // Pieces follow their event, even if the topic has gained partitions since.
  std::int32_t partition_for(const EventBatch::Entry& event) {
    if (event.operation != v1::PIECE || event.tombstone || event.unid != last_unid_) {
      last_unid_ = event.unid;
      last_partition_ = rd_kafka_msg_partitioner_murmur2(
          producer_->topic.get(), event.unid.data(), event.unid.size(), topic_.partitions, nullptr, nullptr);
    }
    return last_partition_;
  }

  rd_kafka_resp_err_t enqueue(const EventBatch::Entry& event, Values values) {
    HeadersHandle headers = headers_of(event, client().settings().options().source);
    // The bytes are only read.
    char* value = event.tombstone ? nullptr : const_cast<char*>(event.bytes.data());
    const auto fields = std::to_array<rd_kafka_vu_t>({
        {.vtype = RD_KAFKA_VTYPE_RKT, .u = {.rkt = producer_->topic.get()}},
        {.vtype = RD_KAFKA_VTYPE_PARTITION, .u = {.i32 = partition_for(event)}},
        {.vtype = RD_KAFKA_VTYPE_MSGFLAGS, .u = {.i = values == Values::kCopied ? RD_KAFKA_MSG_F_COPY : 0}},
        {.vtype = RD_KAFKA_VTYPE_KEY, .u = {.mem = {const_cast<char*>(event.key.data()), event.key.size()}}},
        {.vtype = RD_KAFKA_VTYPE_VALUE, .u = {.mem = {value, event.bytes.size()}}},
        {.vtype = RD_KAFKA_VTYPE_HEADERS, .u = {.headers = headers.get()}},
    });
    const Handle<rd_kafka_error_t, rd_kafka_error_destroy> error(
        rd_kafka_produceva(client().get(), fields.data(), fields.size()));
    if (error) return rd_kafka_error_code(error.get());
    std::ignore = headers.release();  // The message owns them now.
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  }

  void send(const EventBatch::Entry& event, Values values) {
    settled_ = false;
    rd_kafka_resp_err_t code = enqueue(event, values);
    if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL) deadline_ = client().deadline();
    for (; code == RD_KAFKA_RESP_ERR__QUEUE_FULL && unacknowledged_ > 0; code = enqueue(event, values)) {
      rd_kafka_poll(client().get(), kSliceMs);
      keep_waiting();
    }
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      ++unacknowledged_;
    } else if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL || code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
      note_too_large(event.key, event.bytes.size());
      refused_here_ = true;
    } else {
      client().fail(kAction, code);
    }
  }

  void note_delivery(const rd_kafka_message_t& message) {
    --unacknowledged_;
    progressed_ = true;
    if (message.err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
      note_too_large({static_cast<const char*>(message.key), message.key_len}, message.len);
    } else if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      if (failure_ == RD_KAFKA_RESP_ERR_NO_ERROR) failure_ = message.err;
    } else if (message.offset < 0 || message.partition >= std::ssize(ends_)) {
      ends_.clear();  // flush() asks the brokers instead.
    } else {
      ends_[message.partition] = std::max(ends_[message.partition], message.offset + 1);
    }
  }

  // Reported by flush(), so that the other events still go out. A broker refuses a whole batch, so the
  // largest event is the one to name.
  void note_too_large(std::string_view key, std::size_t size) {
    const std::string_view unid = key.substr(0, key.find('/'));
    refused_.emplace(unid);
    if (size <= too_large_size_) return;
    too_large_unid_ = unid;
    too_large_size_ = size;
  }

  void throw_if_refused() {
    if (refused_.empty()) return;
    std::vector<std::string> unids(refused_.begin(), refused_.end());
    refused_.clear();
    throw RecordsRefused(
        fmt::format(
            "document {} makes a record of {} bytes, which is too large for topic {}: raise the topic's "
            "max.message.bytes to Kafka's default of 1048588{}",
            too_large_unid_, std::exchange(too_large_size_, 0), client().settings().topic(),
            std::exchange(refused_here_, false)
                ? ", and with -X both message.max.bytes and queue.buffering.max.kbytes"
                : ""),
        std::move(unids));
  }

  // A slow link is no failure: the time counts from the last acknowledgement.
  void keep_waiting() {
    throw_if_failed();
    if (std::exchange(progressed_, false)) deadline_ = client().deadline();
    client().keep_waiting(kAction, deadline_, task_);
  }

  void throw_if_failed() const {
    if (failure_ != RD_KAFKA_RESP_ERR_NO_ERROR) client().fail(kAction, failure_);
  }

  IdleProducer& idle_;
  const Task& task_;
  std::string prefix_;
  std::string framed_;
  std::unique_ptr<Producer> producer_;
  Topic topic_;
  std::vector<std::int64_t> ends_;
  std::string last_unid_;
  std::int32_t last_partition_ = 0;

  bool settled_ = true;  // Nothing was appended, and nothing has failed, since the last flush.
  std::uint64_t unacknowledged_ = 0;
  bool progressed_ = false;
  Clock::time_point deadline_;

  rd_kafka_resp_err_t failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::set<std::string> refused_;
  std::string too_large_unid_;
  std::size_t too_large_size_ = 0;
  bool refused_here_ = false;  // By librdkafka, not by the broker.
};

}  // namespace

std::unique_ptr<Writer> open_writer(const Settings& settings, IdleProducer& idle, std::string prefix,
                                    const Task& task) {
  return std::make_unique<KafkaWriter>(settings, idle, std::move(prefix), task);
}

}  // namespace notestream::stream::kafka
