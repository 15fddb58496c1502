#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Confluent's wire format for protobuf:
//
//   0x00 | schema ID, 4 bytes, big-endian | count | that many indexes | the message
//
// The count and the indexes are zigzag varints, and lead from the top of the schema's file to the message's
// type. A count of 0 is short for the first message. No bare message begins with 0x00, since no field has the
// number 0, so the two forms can share a topic.
namespace notestream::stream {

enum class SchemaId : std::uint32_t {};

// What goes before a message of the file's top-level type number `index`. Event is the first.
std::string frame_prefix(SchemaId schema, std::uint32_t index = 0);

// The message in a record's value, framed or not. Nothing when the frame is damaged, or names another type
// than the file's first.
std::optional<std::string_view> unframe(std::string_view value);

}  // namespace notestream::stream
