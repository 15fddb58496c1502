#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "proto/event.h"
#include "proto/time.h"

// Values as Notes stores them: the reverse of cdc/notes, with which it shares only constants.
namespace notestream::testing {

// Each appends or overwrites a little-endian number.
template <typename T, typename Value>
void put(std::string& out, Value value) {
  const auto stored = static_cast<T>(value);
  out.append(reinterpret_cast<const char*>(&stored), sizeof stored);
}
template <typename T, typename Value>
void put_at(std::string& out, std::size_t at, Value value) {
  const auto stored = static_cast<T>(value);
  std::memcpy(&out.at(at + sizeof stored - 1) - (sizeof stored - 1), &stored, sizeof stored);
}

std::uint64_t to_timedate(const Time& time);
std::string to_lmbcs(std::string_view utf8);
std::string to_stored_unid(std::string_view text);
// A valid CX stream that holds literals, and a copy for each long run of one byte.
std::string to_cx(std::string_view bytes);

struct StoredValue {
  std::uint16_t type = 0;
  std::uint16_t flags = 0;
  std::vector<std::string> pieces;  // More than one only for long rich text.
};
StoredValue to_stored(const Item& item);

// The items that Notes would have for the place, the parent and the seal, and that the document lacks.
std::vector<Item> implied_items(const Document& document);

}  // namespace notestream::testing
