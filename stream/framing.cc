#include "stream/framing.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>

namespace notestream::stream {
namespace {

constexpr char kMagic = 0;
constexpr int kMagicAndIdSize = 5;

constexpr std::uint64_t zigzag(std::uint32_t number) { return std::uint64_t{number} * 2; }

void append_varint(std::string& out, std::uint64_t number) {
  std::array<std::uint8_t, 10> bytes{};
  out.append(bytes.data(),
             google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(number, bytes.data()));
}

}  // namespace

std::string frame_prefix(SchemaId schema, std::uint32_t index) {
  std::string prefix(1, kMagic);
  for (const unsigned shift : {24U, 16U, 8U, 0U}) {
    prefix += static_cast<char>(static_cast<std::uint32_t>(schema) >> shift);
  }
  if (index != 0) append_varint(prefix, zigzag(1));
  append_varint(prefix, zigzag(index));
  return prefix;
}

std::optional<std::string_view> unframe(std::string_view value) {
  if (!value.starts_with(kMagic)) return value;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(value.data()),
                                               static_cast<int>(value.size()));
  std::uint64_t count = 0;
  std::uint64_t index = 0;
  if (!input.Skip(kMagicAndIdSize) || !input.ReadVarint64(&count)) return std::nullopt;
  if (count != 0 && (count != zigzag(1) || !input.ReadVarint64(&index) || index != 0)) return std::nullopt;
  return value.substr(static_cast<std::size_t>(input.CurrentPosition()));
}

}  // namespace notestream::stream
