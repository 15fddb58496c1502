#include "stream/log.h"

#include "stream/embedded_log.h"
#include "stream/group.h"
#include "stream/kafka/kafka_log.h"

namespace notestream::stream {
namespace {

class NoGroup final : public Group {
 public:
  NoGroup(Log& log, const Task& task) : log_(log), task_(task) {}
  std::unique_ptr<Reader> reader(const Bookmark& from) override { return log_.reader(from, task_); }
  bool rebalance() override { return false; }
  void mirror(const Bookmark& /*stored*/) override {}

 private:
  Log& log_;
  const Task& task_;
};

}  // namespace

std::unique_ptr<Group> Log::group(const std::string& /*target_id*/, Sharing /*sharing*/, const Task& task) {
  return std::make_unique<NoGroup>(*this, task);
}

std::unique_ptr<Log> open_log(const LogOptions& options) {
  if (!options.brokers.empty()) return kafka::open_log(options);
  if (!options.kafka_properties.empty()) throw UsageError("-X sets a Kafka property, and needs --brokers");
  return open_embedded_log(options);
}

}  // namespace notestream::stream
