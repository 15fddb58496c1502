#include "stream/framing.h"

#include <catch2/catch.hpp>
#include <random>

namespace notestream::stream {
namespace {

using namespace std::string_literals;

TEST_CASE("S36 frames follow Confluent's wire format") {
  CHECK(frame_prefix(SchemaId{7}) == "\0\0\0\0\7\0"s);
  CHECK(frame_prefix(SchemaId{7}, 1) == "\0\0\0\0\7\2\2"s);
  CHECK(frame_prefix(SchemaId{0x01020384}, 64) == "\0\1\2\3\x84\2\x80\1"s);

  CHECK(unframe("\0\0\0\0\7\0text"s) == "text");
  CHECK(unframe("\0\0\0\0\7\2\0text"s) == "text");
  CHECK(unframe("text") == "text");
  CHECK(unframe("") == "");

  const std::string header = "\0\0\0\0\7\2\0"s;
  for (std::size_t size = 1; size < header.size(); ++size) CHECK_FALSE(unframe(header.substr(0, size)));
  // Another type, a nested one, a negative count, a huge one, and one that never ends.
  for (const std::string& indexes :
       {"\2\2"s, "\4\0\0"s, "\1\0"s, "\xfe\xff\xff\xff\x0f"s, std::string(20, '\xff')}) {
    CHECK_FALSE(unframe("\0\0\0\0\7"s + indexes + "text"));
  }
}

TEST_CASE("any message comes out of any schema's frame") {
  std::mt19937 random(36);
  for (int round = 0; round < 500; ++round) {
    std::string message(random() % 12, '\0');
    for (char& byte : message) byte = static_cast<char>(random() % 4);
    const std::string value = frame_prefix(static_cast<SchemaId>(random())) + message;
    REQUIRE(unframe(value) == message);
  }
}

}  // namespace
}  // namespace notestream::stream
