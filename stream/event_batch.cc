#include <fmt/format.h>
#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <iterator>

#include "stream/log.h"

// The buffer holds each record's key, form and value in turn.
namespace notestream::stream {
namespace {

constexpr std::string_view kHeartbeatKey = "heartbeat";
constexpr char kIndexSeparator = '/';

}  // namespace

void EventBatch::add(const Event& event) { add_value(event, event.document()); }

// Protobuf takes fields in any order, so the document can come last.
void EventBatch::add(const Event& event, const Document& document, std::string_view bytes) {
  constexpr std::uint8_t kDocumentTag = (unsigned{Event::kDocumentFieldNumber} << 3U) | 2U;
  add_value(event, document);
  std::array<std::uint8_t, 11> prefix{kDocumentTag};
  const auto* end = google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(bytes.size(), &prefix[1]);
  buffer_.append(reinterpret_cast<const char*>(prefix.data()), end - prefix.data()).append(bytes);
  ends_.back().bytes = buffer_.size();
}

void EventBatch::add_value(const Event& event, const Document& document) {
  add_key(event, document);
  if (!event.AppendToString(&buffer_)) {
    ends_.pop_back();
    buffer_.resize(ends_.empty() ? 0 : ends_.back().bytes);
    throw Error("document {} is larger than the 2 GB that a record can hold", document.unid());
  }
  ends_.back().bytes = buffer_.size();
  ends_.back().tombstone = false;
}

void EventBatch::add_tombstone(const Event& event) { add_key(event, event.document()); }

void EventBatch::add_key(const Event& event, const Document& document) {
  buffer_ += event.operation() == v1::HEARTBEAT ? kHeartbeatKey : document.unid();
  if (event.operation() == v1::PIECE) {
    fmt::format_to(std::back_inserter(buffer_), "{}{}", kIndexSeparator, event.piece().index());
  }
  const std::size_t key_end = buffer_.size();
  const Place& place = document.place();
  buffer_ += place.form();
  ends_.push_back({.key = key_end,
                   .form = buffer_.size(),
                   .bytes = buffer_.size(),
                   .operation = event.operation(),
                   .kind = place.kind(),
                   .tombstone = true});
}

void EventBatch::clear() {
  buffer_.clear();
  ends_.clear();
}

EventBatch::Entry EventBatch::operator[](std::size_t index) const {
  const std::size_t start = index == 0 ? 0 : ends_[index - 1].bytes;
  const Ends& ends = ends_[index];
  const std::string_view buffer = buffer_;
  const std::string_view key = buffer.substr(start, ends.key - start);
  return {.key = key,
          .bytes = buffer.substr(ends.form, ends.bytes - ends.form),
          .tombstone = ends.tombstone,
          .unid = ends.operation == v1::PIECE ? key.substr(0, key.find(kIndexSeparator)) : key,
          .operation = ends.operation,
          .kind = ends.kind,
          .form = buffer.substr(ends.key, ends.form - ends.key)};
}

}  // namespace notestream::stream
