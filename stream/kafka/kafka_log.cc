#include "stream/kafka/kafka_log.h"

#include "stream/kafka/group.h"
#include "stream/kafka/locate.h"
#include "stream/kafka/reader.h"
#include "stream/kafka/registry.h"
#include "stream/kafka/topic.h"
#include "stream/kafka/writer.h"

namespace notestream::stream::kafka {
namespace {

class KafkaLog final : public Log {
 public:
  explicit KafkaLog(const LogOptions& options) : settings_(options), registry_(settings_) {}

  std::unique_ptr<Writer> writer(const Task& task) override {
    return open_writer(settings_, idle_, registry_.value_prefix(task), task);
  }

  std::unique_ptr<Reader> reader(const Bookmark& from, const Task& task) override {
    return open_reader(settings_, from, task);
  }

  Bookmark locate(const Position& position, const Task& task) override {
    return kafka::locate(settings_, position, task);
  }

  void require(const Task& task) override {
    Client client(settings_, Role::kConsumer);
    require_topic(client, "", task);
  }

  std::unique_ptr<Group> group(const std::string& target_id, Sharing sharing, const Task& task) override {
    return open_group(settings_, target_id, sharing, task);
  }

 private:
  Settings settings_;
  Registry registry_;
  IdleProducer idle_;
};

}  // namespace

std::unique_ptr<Log> open_log(const LogOptions& options) { return std::make_unique<KafkaLog>(options); }

}  // namespace notestream::stream::kafka
