#include "state/pack.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>

#include "base/error.h"

// A record is four varints, its key and its value. The varints are: the offsets left out before it, the
// milliseconds since the record before, the key's size, and the value's size plus one, or 0 in a tombstone.
namespace notestream::state {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

using Header = std::array<std::uint64_t, 4>;
constexpr std::size_t kLongestVarint = 10;

}  // namespace

void Pack::start(std::int64_t offset, AppendTime time) {
  first = end = offset;
  earliest = latest = time;
  clear_bytes();
}

void Pack::add(const PackedRecord& record) {
  std::array<std::uint8_t, std::tuple_size_v<Header> * kLongestVarint> header{};
  std::uint8_t* stop = header.data();
  for (const std::uint64_t number : Header{static_cast<std::uint64_t>(record.offset - end),
                                           static_cast<std::uint64_t>((record.appended - latest).count()),
                                           record.key.size(), record.value ? record.value->size() + 1 : 0}) {
    stop = CodedOutputStream::WriteVarint64ToArray(number, stop);
  }
  bytes.append(reinterpret_cast<const char*>(header.data()), stop - header.data());
  bytes += record.key;
  bytes += record.value.value_or("");
  end = record.offset + 1;
  latest = record.appended;
}

void Pack::clear_bytes() {
  bytes.clear();
  if (bytes.capacity() > 16 * kPackSize) bytes.shrink_to_fit();
}

std::optional<PackedRecord> PackCursor::next() {
  if (unread_.empty()) return std::nullopt;
  CodedInputStream input(reinterpret_cast<const std::uint8_t*>(unread_.data()),
                         static_cast<int>(unread_.size()));
  Header header{};
  bool whole = true;
  for (std::uint64_t& number : header) whole = whole && input.ReadVarint64(&number);
  const auto [left_out, elapsed, key_size, value_mark] = header;
  const std::uint64_t value_size = value_mark == 0 ? 0 : value_mark - 1;
  unread_.remove_prefix(input.CurrentPosition());
  if (!whole || key_size > unread_.size() || value_size > unread_.size() - key_size) {
    throw Error("the embedded log is damaged at offset {}: delete its folder and run the command again",
                offset_);
  }
  offset_ += static_cast<std::int64_t>(left_out);
  time_ += std::chrono::milliseconds(elapsed);
  PackedRecord record{.offset = offset_++, .appended = time_, .key = unread_.substr(0, key_size)};
  if (value_mark != 0) record.value = unread_.substr(key_size, value_size);
  unread_.remove_prefix(key_size + value_size);
  return record;
}

}  // namespace notestream::state
