#include "stream/kafka/client.h"

#include <openssl/x509.h>

#include <algorithm>
#include <array>
#include <future>
#include <mutex>
#include <thread>

#include "base/log.h"

namespace notestream::stream::kafka {
namespace {

constexpr std::chrono::seconds kLongestClose(5);

bool mentions(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != std::string_view::npos; });
}

// librdkafka ends its report with the HTTP status in brackets, or with -1 when there was no answer.
bool is_token_outage(std::string_view report) {
  const std::string_view status = report.substr(std::min(report.rfind('('), report.size()));
  if (status == "(-1)") return !mentions(report, {"certificate", "URL", "rotocol"});
  return status.starts_with("(5") || status == "(408)" || status == "(429)";
}

std::string certificate_problem(int error) {
  const bool wrong_name = error == X509_V_ERR_HOSTNAME_MISMATCH || error == X509_V_ERR_IP_ADDRESS_MISMATCH;
  return fmt::format("the broker's certificate {}: {}",
                     wrong_name ? "is for another host name" : "is not trusted",
                     X509_verify_cert_error_string(error));
}

std::string_view advice_for(rd_kafka_resp_err_t code, std::string_view detail) {
  if (mentions(detail, {"another host name"})) return "use the name in the certificate for --brokers";
  if (mentions(detail, {"is not trusted"})) return "name its authority's PEM file in ssl.ca.location";
  if (mentions(detail, {"OAUTHBEARER", "invalid_token"}))
    return "check the sasl.oauthbearer properties, and the token endpoint";
  if (mentions(detail, {"security.protocol", "PLAINTEXT broker", "SSL handshake", "SSL_HANDSHAKE",
                        "current SASL state"})) {
    return "check that security.protocol suits this port";
  }
  switch (code) {
    case RD_KAFKA_RESP_ERR__SSL:
      return "check security.protocol, ssl.certificate.location and ssl.key.location";
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
      return "check sasl.mechanism, sasl.username and sasl.password";
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      return "ask the cluster's administrator for the topic, with cleanup.policy=compact, and for the ACLs "
             "Describe, Read and Write on it";
    default:
      return is_transient(code) ? "check --brokers, and that the cluster is running"
                                : "check the -X properties, and what the cluster allows this user";
  }
}

}  // namespace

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

// What librdkafka's callbacks get, since its threads can outlive the client.
struct Client::Link {
  explicit Link(Client* owner) : client(owner) {}

  static void visit(void* opaque, const auto& use) {
    auto& link = *static_cast<Link*>(opaque);
    const std::lock_guard lock(link.mutex);
    if (link.client != nullptr) use(*link.client);
  }

  std::shared_ptr<const void> kept;
  std::mutex mutex;
  Client* client;  // Null once it is gone. Callbacks within a poll need no lock, as their thread owns it.
};

Client::Client(const Settings& settings, Role role)
    : settings_(settings), link_(std::make_shared<Link>(this)) {
  ConfigHandle config = settings.config(role);
  rd_kafka_conf_set_opaque(config.get(), link_.get());
  // Runs on librdkafka's threads. What matters in its log also reaches the error callback.
  rd_kafka_conf_set_log_cb(config.get(),
                           [](const rd_kafka_t* handle, int, const char* kind, const char* text) {
                             if (handle == nullptr) return;
                             Link::visit(rd_kafka_opaque(handle), [&](Client& self) {
                               if (mentions(text, {"Failed to retrieve OIDC token"}))
                                 self.token_endpoint_down_ = is_token_outage(text);
                               // Each role is given the properties of both, and would complain of the
                               // other's.
                               if (std::string_view(kind) != "CONFWARN")
                                 log::debug("librdkafka: {}", self.settings_.printable(text));
                             });
                           });
  // Only takes note of OpenSSL's verdict, which stands.
  rd_kafka_conf_set_ssl_cert_verify_cb(
      config.get(), [](rd_kafka_t*, const char*, std::int32_t, int* error, int, const char*, std::size_t,
                       char* problem, std::size_t, void* link) {
        if (*error == X509_V_OK) return 1;
        Link::visit(link, [error](Client& self) { self.certificate_error_ = *error; });
        *problem = '\0';
        return 0;
      });
  rd_kafka_conf_set_error_cb(config.get(), [](rd_kafka_t*, int code, const char* reason, void* link) {
    static_cast<Link*>(link)->client->note_failure(static_cast<rd_kafka_resp_err_t>(code), reason);
  });
  if (role == Role::kProducer) {
    rd_kafka_conf_set_dr_msg_cb(config.get(), [](rd_kafka_t*, const rd_kafka_message_t* message, void* link) {
      if (const auto& handler = static_cast<Link*>(link)->client->on_delivery_) handler(*message);
    });
  }

  std::array<char, 512> problem{};
  handle_.reset(rd_kafka_new(role == Role::kProducer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, config.get(),
                             problem.data(), problem.size()));
  if (!handle_) throw UsageError("wrong Kafka property: {}", settings.printable(problem.data()));
  [[maybe_unused]] const auto* owned_by_client = config.release();
}

// librdkafka waits for ever when it has lost count of a reference, as it can when partitions are taken from a
// consumer that is closing. An idle thread left behind is better than a sink that has silently stopped.
Client::~Client() {
  std::packaged_task<void()> close([handle = std::move(handle_), link = link_]() mutable { handle.reset(); });
  const std::future<void> closed = close.get_future();
  std::thread closing(std::move(close));
  if (closed.wait_for(kLongestClose) == std::future_status::ready) {
    closing.join();
    return;
  }
  log::debug("librdkafka did not close in time, and is left to itself");
  closing.detach();
  const std::lock_guard lock(link_->mutex);
  link_->client = nullptr;
}

void Client::keep_alive(std::shared_ptr<const void> memory) { link_->kept = std::move(memory); }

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
  if (certificate_error_ != X509_V_OK && mentions(reason, {"certificate verify failed"})) {
    last_failure_ = fmt::format("{}: {}", last_failure_.substr(0, last_failure_.find(": ")),
                                certificate_problem(certificate_error_));
  }
  if (is_refusal(code, reason))
    refusal_ = code == RD_KAFKA_RESP_ERR__TRANSPORT ? RD_KAFKA_RESP_ERR__SSL : code;
  if (code == RD_KAFKA_RESP_ERR__FATAL) refusal_ = rd_kafka_fatal_error(get(), nullptr, 0);
}

// A connection that breaks during a login or a handshake is an outage, and so is a token endpoint that is
// down.
bool Client::is_refusal(rd_kafka_resp_err_t code, std::string_view reason) const {
  if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION) {
    if (mentions(reason, {"Failed to acquire SASL OAUTHBEARER token", "no token available"}))
      return !token_endpoint_down_;
    // librdkafka goes on with a token that has expired, until it gets the next.
    if (mentions(reason, {"invalid_token"})) return !settings_.have_worked();
    // A renewed login can collide with a request, which the next connection mends.
    return !mentions(reason, {"Broker transport failure", "Timed out", "current SASL state"});
  }
  return (code == RD_KAFKA_RESP_ERR__SSL || code == RD_KAFKA_RESP_ERR__TRANSPORT) &&
         mentions(reason,
                  {"certificate", "alert handshake failure", "alert unknown ca", "wrong version number"});
}

void Client::note_success() {
  settings_.note_working();
  rd_kafka_poll(get(), 0);
  // After a fatal error librdkafka opens no connection, so a later wait would only time out.
  if (rd_kafka_fatal_error(get(), nullptr, 0) != RD_KAFKA_RESP_ERR_NO_ERROR) return;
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
  // A user who may write no topic gets no producer ID, which ends the client at whatever step it has reached.
  if (rd_kafka_fatal_error(get(), nullptr, 0) == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED) {
    code = RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    detail = "this user may not write it";
  }
  const std::string text = settings_.printable(
      fmt::format("cannot {} topic {} on Kafka at {} ({})", action, settings_.topic(),
                  settings_.options().brokers, detail != nullptr ? detail : rd_kafka_err2str(code)));
  const std::string_view advice = advice_for(code, detail != nullptr ? detail : "");
  if (is_transient(code)) throw TransientError("{}: {}", text, advice);
  throw Error("{}: {}", text, advice);
}

}  // namespace notestream::stream::kafka
