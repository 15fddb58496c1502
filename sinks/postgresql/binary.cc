#include "sinks/postgresql/binary.h"

#include <endian.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "base/error.h"

// All integers are big-endian. A timestamptz counts microseconds since 2000, a date days since 2000, and a
// time microseconds since midnight. jsonb is a version byte and the text. A numeric is four 16-bit words (the
// count of its digits, the power of the first, the sign and the scale) and then its digits, to the base
// 10,000.
namespace notestream::sinks::postgresql {
namespace {

constexpr std::int64_t kMicrosPerHundredth = 10'000;
constexpr std::int64_t kHundredthsPerDay = 8'640'000;
constexpr std::int64_t kYear2000 = 10'957 * kHundredthsPerDay;
constexpr char kJsonbVersion = 1;
// The size and the widest fixed-size value, or what a numeric takes beyond its text.
constexpr std::size_t kMaxFixedBytes = 16;
constexpr int kNumericDigit = 4;
constexpr int kNumericNegative = 0x4000;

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

char* put_numeric(char* out, std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  const auto whole = static_cast<int>(std::min(text.find('.'), text.size()));
  const int scale = std::max(static_cast<int>(text.size()) - whole - 1, 0);
  const int before = (whole + kNumericDigit - 1) / kNumericDigit;
  const int count = before + ((scale + kNumericDigit - 1) / kNumericDigit);
  out = put32(out, std::int64_t{2} * (4 + count));
  for (const int word : {count, before - 1, negative ? kNumericNegative : 0, scale}) out = put16(out, word);
  for (int i = 0, at = whole - (before * kNumericDigit); i < count; ++i) {
    int digit = 0;
    for (int place = 0; place < kNumericDigit; ++place, ++at) {
      if (at == whole) ++at;
      digit =
          (10 * digit) + (at >= 0 && at < std::ssize(text) ? text[static_cast<std::size_t>(at)] - '0' : 0);
    }
    out = put16(out, digit);
  }
  return out;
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
    case Storage::kDecimal:
      return put_numeric(out, value.text);
    case Storage::kBytes:
      return put32(out, std::ssize(value.text));
    case Storage::kJson:
      out = put_raw(put32(out, std::ssize(value.text) + 1), kJsonbVersion);
      break;
    case Storage::kKey:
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

void read_numeric(std::string_view bytes, std::string& out) {
  const auto word = [bytes](int index) {
    const std::size_t at = std::min(2 * static_cast<std::size_t>(index), bytes.size());
    return static_cast<std::int16_t>(be16toh(get_raw<std::uint16_t>(bytes.substr(at, 2))));
  };
  const auto digit = [&](int power) {
    const int index = word(1) - power;
    return index >= 0 && index < word(0) ? word(4 + index) : 0;
  };
  const int top = std::max<int>(word(1), 0);
  out = fmt::format("{}{}", word(2) == kNumericNegative ? "-" : "", digit(top));
  for (int power = top - 1; power >= 0; --power) out += fmt::format("{:04}", digit(power));
  const std::size_t size = out.size() + static_cast<std::size_t>(word(3) > 0 ? word(3) + 1 : 0);
  out += '.';
  for (int power = -1; out.size() < size; --power) out += fmt::format("{:04}", digit(power));
  out.resize(size);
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
    case Storage::kDecimal:
      return {.name = "numeric", .oid = 1700};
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

Value decode(std::string_view bytes, Storage storage, std::string& scratch) {
  if (storage == Storage::kDecimal) {
    read_numeric(bytes, scratch);
    return {.storage = storage, .text = scratch};
  }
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
