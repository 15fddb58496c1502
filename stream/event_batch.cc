#include "proto/unid.h"
#include "stream/log.h"

namespace notestream::stream {
namespace {

constexpr std::size_t kKeyLength = 2 * Unid::kSize;

}  // namespace

void EventBatch::add(const Event& event) {
  const std::size_t start = buffer_.size();
  buffer_ += event.document().unid();
  if (!event.AppendToString(&buffer_)) {
    buffer_.resize(start);
    throw Error("document {} is larger than the 2 GB that an event can hold", event.document().unid());
  }
  ends_.push_back(buffer_.size());
}

void EventBatch::clear() {
  buffer_.clear();
  ends_.clear();
}

EventBatch::Entry EventBatch::operator[](std::size_t index) const {
  const std::size_t start = index == 0 ? 0 : ends_[index - 1];
  const std::string_view entry = std::string_view(buffer_).substr(start, ends_[index] - start);
  return {.unid = entry.substr(0, kKeyLength), .bytes = entry.substr(kKeyLength)};
}

}  // namespace notestream::stream
