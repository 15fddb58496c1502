#include "stream/kafka/client.h"

#include <array>

#include "base/log.h"

namespace notestream::stream::kafka {

bool is_transient(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__FATAL:  // To this client only.
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_FENCED_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
    case RD_KAFKA_RESP_ERR_NOT_CONTROLLER:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_OR_FOLLOWER:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_REPLICA_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_THROTTLING_QUOTA_EXCEEDED:
    case RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_ID:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
      return true;
    default:
      return false;
  }
}

Client::Client(const Settings& settings, Role role) : settings_(settings) {
  ConfigHandle config = settings.config(role);
  rd_kafka_conf_set_opaque(config.get(), this);
  // Runs on librdkafka's threads. What matters in its log also reaches the error callback.
  rd_kafka_conf_set_log_cb(
      config.get(), [](const rd_kafka_t* handle, int, const char* kind, const char* text) {
        const auto* self = handle == nullptr ? nullptr : static_cast<const Client*>(rd_kafka_opaque(handle));
        // Each role is given the properties of both, and would complain of the other's.
        if (self != nullptr && std::string_view(kind) != "CONFWARN") {
          log::debug("librdkafka: {}", self->settings_.printable(text));
        }
      });
  rd_kafka_conf_set_error_cb(config.get(), [](rd_kafka_t*, int code, const char* reason, void* self) {
    static_cast<Client*>(self)->note_failure(static_cast<rd_kafka_resp_err_t>(code), reason);
  });
  if (role == Role::kProducer) {
    rd_kafka_conf_set_dr_msg_cb(config.get(), [](rd_kafka_t*, const rd_kafka_message_t* message, void* self) {
      if (const auto& handler = static_cast<Client*>(self)->on_delivery_) handler(*message);
    });
  }

  std::array<char, 512> problem{};
  handle_.reset(rd_kafka_new(role == Role::kProducer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, config.get(),
                             problem.data(), problem.size()));
  if (!handle_) throw UsageError("wrong Kafka property: {}", settings.printable(problem.data()));
  [[maybe_unused]] const auto* owned_by_client = config.release();
}

TopicHandle Client::open_topic() const {
  TopicHandle topic(rd_kafka_topic_new(get(), settings_.topic().c_str(), nullptr));
  if (!topic) fail("open", rd_kafka_last_error());
  return topic;
}

void Client::choose_another_broker() {
  chosen_broker_.reset();
  const rd_kafka_metadata_t* found = nullptr;
  // An answer that comes too late for this call still tells librdkafka the present controller.
  if (rd_kafka_metadata(get(), 0, nullptr, &found, 4 * kSliceMs) != RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const MetadataHandle cluster(found);
  if (cluster->broker_cnt > 0) chosen_broker_ = cluster->brokers[choices_++ % cluster->broker_cnt].id;
}

void Client::note_failure(rd_kafka_resp_err_t code, const char* reason) {
  // "All brokers are down" follows the report that says why.
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || refusal_ != RD_KAFKA_RESP_ERR_NO_ERROR) return;
  last_failure_ = reason;
  if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION) refusal_ = code;
  if (code == RD_KAFKA_RESP_ERR__FATAL) refusal_ = rd_kafka_fatal_error(get(), nullptr, 0);
}

void Client::note_success() {
  rd_kafka_poll(get(), 0);
  last_failure_.clear();
  refusal_ = RD_KAFKA_RESP_ERR_NO_ERROR;
}

void Client::keep_waiting(std::string_view action, Clock::time_point deadline, const Task& task) {
  task.throw_if_stopped();
  rd_kafka_poll(get(), 0);
  if (refusal_ != RD_KAFKA_RESP_ERR_NO_ERROR) fail(action, refusal_, last_failure_.c_str());
  if (Clock::now() < deadline) return;
  fail(action, RD_KAFKA_RESP_ERR__TIMED_OUT,
       last_failure_.empty() ? "no answer in time" : last_failure_.c_str());
}

void Client::fail(std::string_view action, rd_kafka_resp_err_t code, const char* detail) const {
  const std::string text = settings_.printable(
      fmt::format("cannot {} topic {} on Kafka at {} ({})", action, settings_.topic(),
                  settings_.options().brokers, detail != nullptr ? detail : rd_kafka_err2str(code)));
  if (is_transient(code)) throw TransientError("{}: check --brokers, and that the cluster is running", text);
  throw Error("{}: check the -X properties, and what the cluster allows this user", text);
}

}  // namespace notestream::stream::kafka
