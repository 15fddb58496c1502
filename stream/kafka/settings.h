#pragma once

#include <atomic>

#include "stream/kafka/handles.h"
#include "stream/log.h"

namespace notestream::stream::kafka {

enum class Role : std::uint8_t { kProducer, kConsumer };

// What the user chose, checked and joined with what the guarantees need.
class Settings {
 public:
  // Throws UsageError for a wrong name or property, and for one that would break a guarantee.
  explicit Settings(LogOptions options);

  ConfigHandle config(Role role) const;
  // `text` on one line, without the value of any secret property.
  std::string printable(std::string text) const;

  const LogOptions& options() const { return options_; }
  const std::string& topic() const { return topic_; }
  // True only once, so that a run checks the topic's settings once however often it reconnects.
  bool take_topic_check() const { return !topic_checked_.exchange(true); }
  // Whether the brokers have ever answered a client with these settings.
  bool have_worked() const { return have_worked_; }
  void note_working() const { have_worked_ = true; }

 private:
  void set(rd_kafka_conf_t* config, const std::string& name, const std::string& value) const;

  LogOptions options_;
  std::string topic_;
  mutable std::atomic<bool> topic_checked_ = false;
  mutable std::atomic<bool> have_worked_ = false;
};

}  // namespace notestream::stream::kafka
