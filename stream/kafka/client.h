#pragma once

#include <atomic>
#include <functional>

#include "stream/kafka/settings.h"

namespace notestream::stream::kafka {

using Clock = std::chrono::steady_clock;

// The longest that one call into librdkafka blocks, and so how late a stop request is seen.
inline constexpr int kSliceMs = 25;

// One librdkafka instance, and the meaning of its failures. For one thread at a time.
class Client {
 public:
  using DeliveryHandler = std::function<void(const rd_kafka_message_t&)>;

  Client(const Settings& settings, Role role);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  // Waits a few seconds at most.
  ~Client();

  rd_kafka_t* get() const { return handle_.get(); }
  const Settings& settings() const { return settings_; }
  TopicHandle open_topic() const;
  // Called from within poll(), rd_kafka_poll() and rd_kafka_flush(). It must not throw.
  void on_delivery(DeliveryHandler handler) { on_delivery_ = std::move(handler); }
  // Holds `memory` for as long as librdkafka's threads run, or until the next call.
  void keep_alive(std::shared_ptr<const void> memory);

  // For questions that any broker can answer. Until one is chosen, librdkafka asks the controller.
  std::optional<std::int32_t> chosen_broker() const { return chosen_broker_; }
  void choose_another_broker();

  // When a wait that starts now should fail.
  Clock::time_point deadline() const { return Clock::now() + settings_.options().timeout; }
  // Takes in librdkafka's reports, between two slices of a wait. Throws when the wait should end: the task
  // is stopped, the login was refused, or `deadline` has passed.
  void keep_waiting(std::string_view action, Clock::time_point deadline, const Task& task);
  // Forgets the failures so far, after the brokers have answered.
  void note_success();
  // Throws TransientError or Error, as suits `code`. `action` is a verb, with the topic as its object.
  [[noreturn]] void fail(std::string_view action, rd_kafka_resp_err_t code,
                         const char* detail = nullptr) const;

 private:
  struct Link;

  void note_failure(rd_kafka_resp_err_t code, const char* reason);
  bool is_refusal(rd_kafka_resp_err_t code, std::string_view reason) const;

  const Settings& settings_;
  std::shared_ptr<Link> link_;
  DeliveryHandler on_delivery_;
  std::optional<std::int32_t> chosen_broker_;
  unsigned choices_ = 0;
  std::string last_failure_;
  rd_kafka_resp_err_t refusal_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  // Set on librdkafka's threads, since its error reports leave these causes out.
  std::atomic<int> certificate_error_ = 0;
  std::atomic<bool> token_endpoint_down_ = false;
  ClientHandle handle_;
};

// Whether waiting can mend it.
bool is_transient(rd_kafka_resp_err_t code);

}  // namespace notestream::stream::kafka
