#include "stream/log.h"

namespace notestream::stream {
namespace {

constexpr std::string_view kHeartbeatKey = "heartbeat";

}  // namespace

void EventBatch::add(const Event& event) {
  const std::size_t start = buffer_.size();
  buffer_ += event.operation() == v1::HEARTBEAT ? kHeartbeatKey : event.document().unid();
  const std::size_t key_end = buffer_.size();
  if (!event.AppendToString(&buffer_)) {
    buffer_.resize(start);
    throw Error("document {} is larger than the 2 GB that an event can hold", event.document().unid());
  }
  ends_.push_back({.key = key_end, .bytes = buffer_.size()});
}

void EventBatch::clear() {
  buffer_.clear();
  ends_.clear();
}

EventBatch::Entry EventBatch::operator[](std::size_t index) const {
  const std::size_t start = index == 0 ? 0 : ends_[index - 1].bytes;
  const auto [key, bytes] = ends_[index];
  const std::string_view buffer = buffer_;
  return {.unid = buffer.substr(start, key - start), .bytes = buffer.substr(key, bytes - key)};
}

}  // namespace notestream::stream
