#include "sinks/postgresql/binary.h"

#include <endian.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "base/error.h"

// All integers are big-endian. A timestamptz counts microseconds since 2000, a date days since 2000, and a
// time microseconds since midnight. jsonb is a version byte and the text.
namespace notestream::sinks::postgresql {
namespace {

constexpr std::int64_t kMicrosPerHundredth = 10'000;
constexpr std::int64_t kHundredthsPerDay = 8'640'000;
constexpr std::int64_t kYear2000 = 10'957 * kHundredthsPerDay;
constexpr char kJsonbVersion = 1;
// The size and the widest fixed-size value.
constexpr std::size_t kMaxFixedBytes = 12;

template <typename T>
char* put_raw(char* out, T value) {
  std::memcpy(out, &value, sizeof value);
  return out + sizeof value;
}

char* put16(char* out, std::int64_t value) {
  return put_raw(out, htobe16(static_cast<std::uint16_t>(value)));
}
char* put32(char* out, std::int64_t value) {
  return put_raw(out, htobe32(static_cast<std::uint32_t>(value)));
}

char* put_sized64(char* out, std::int64_t value) {
  return put_raw(put32(out, sizeof value), htobe64(static_cast<std::uint64_t>(value)));
}

char* put_value(char* out, const Value& value) {
  switch (value.storage) {
    case Storage::kNull:
      return put32(out, -1);
    case Storage::kInteger:
      return put_sized64(out, value.integer);
    case Storage::kNumber:
      return put_sized64(out, std::bit_cast<std::int64_t>(value.number));
    case Storage::kInstant:
      return put_sized64(out, (value.integer - kYear2000) * kMicrosPerHundredth);
    case Storage::kTime:
      return put_sized64(out, value.integer * kMicrosPerHundredth);
    case Storage::kDate:
      return put32(put32(out, sizeof(std::int32_t)), (value.integer - kYear2000) / kHundredthsPerDay);
    case Storage::kBytes:
      return put32(out, std::ssize(value.text));
    case Storage::kJson:
      out = put_raw(put32(out, std::ssize(value.text) + 1), kJsonbVersion);
      break;
    case Storage::kKey:
    case Storage::kDecimal:
    case Storage::kText:
      out = put32(out, std::ssize(value.text));
      break;
  }
  return std::ranges::copy(value.text, out).out;
}

std::size_t max_bytes(const Value& value) {
  return kMaxFixedBytes + (value.null() || value.storage == Storage::kBytes ? 0 : value.text.size());
}

template <typename T>
T get_raw(std::string_view bytes) {
  T value{};
  if (bytes.size() != sizeof value) throw Error("a column no longer has the type that notestream gave it");
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

}  // namespace

SqlType sql_type(Storage storage) {
  switch (storage) {
    case Storage::kKey:
      return {.name = R"(text COLLATE "C")", .oid = 25};
    case Storage::kInteger:
      return {.name = "bigint", .oid = 20};
    case Storage::kNumber:
      return {.name = "double precision", .oid = 701};
    case Storage::kInstant:
      return {.name = "timestamptz", .oid = 1184};
    case Storage::kDate:
      return {.name = "date", .oid = 1082};
    case Storage::kTime:
      return {.name = "time", .oid = 1083};
    case Storage::kJson:
      return {.name = "jsonb", .oid = 3802};
    case Storage::kBytes:
      return {.name = "bytea", .oid = 17};
    default:
      return {.name = "text", .oid = 25};
  }
}

void CopyBuffer::add_header() {
  // The signature, no flags and no extension.
  constexpr std::string_view kHeader("PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0", 19);
  std::ranges::copy(kHeader, make_room(kHeader.size()));
  size_ += kHeader.size();
}

void CopyBuffer::add_row(Row row) {
  std::size_t bytes = sizeof(std::int16_t);
  for (const Value& value : row) bytes += max_bytes(value);
  char* out = put16(make_room(bytes), std::ssize(row));
  for (const Value& value : row) out = put_value(out, value);
  size_ = static_cast<std::size_t>(out - buffer_.data());
}

void CopyBuffer::add_trailer() {
  put16(make_room(sizeof(std::int16_t)), -1);
  size_ += sizeof(std::int16_t);
}

void CopyBuffer::add_value(const Value& value) {
  const char* const end = put_value(make_room(max_bytes(value)), value);
  size_ = static_cast<std::size_t>(end - buffer_.data());
}

char* CopyBuffer::make_room(std::size_t bytes) {
  if (buffer_.size() < size_ + bytes) buffer_.resize(size_ + bytes);
  return &buffer_[size_];
}

Value decode(std::string_view bytes, Storage storage) {
  if (storage == Storage::kKey || storage == Storage::kText) return Value::of(bytes);
  if (storage == Storage::kBytes) return {.storage = storage, .text = bytes};
  if (storage == Storage::kJson) return {.storage = storage, .text = bytes.substr(bytes.empty() ? 0 : 1)};
  if (storage == Storage::kDate) {
    const auto days = static_cast<std::int32_t>(be32toh(get_raw<std::uint32_t>(bytes)));
    return {.storage = storage, .integer = (days * kHundredthsPerDay) + kYear2000};
  }
  const auto bits = static_cast<std::int64_t>(be64toh(get_raw<std::uint64_t>(bytes)));
  if (storage == Storage::kInteger) return Value::of(bits);
  if (storage == Storage::kNumber) return Value::of(std::bit_cast<double>(bits));
  return {.storage = storage,
          .integer = (bits / kMicrosPerHundredth) + (storage == Storage::kInstant ? kYear2000 : 0)};
}

}  // namespace notestream::sinks::postgresql
