#include "stream/position.h"

#include <algorithm>
#include <charconv>

#include "proto/text.h"

namespace notestream::stream {
namespace {

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first);
}

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  text = trimmed(text);
  std::underlying_type_t<Number> number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 0) return std::nullopt;
  return Number(number);
}

std::optional<Position::Offsets> parse_offsets(std::string_view text) {
  Position::Offsets offsets;
  do {
    const std::string_view pair = text.substr(0, text.find_first_of(",;"));
    text.remove_prefix(std::min(pair.size() + 1, text.size()));
    const std::size_t colon = pair.find(':');
    if (colon == std::string_view::npos) return std::nullopt;
    const auto partition = parse_number<Partition>(pair.substr(0, colon));
    const auto offset = parse_number<Offset>(pair.substr(colon + 1));
    if (!partition || !offset) return std::nullopt;
    if (!offsets.emplace(*partition, *offset).second) {
      throw UsageError("partition {} is named twice", static_cast<int>(*partition));
    }
  } while (!text.empty());
  return offsets;
}

}  // namespace

Position parse_position(std::string_view text) {
  text = trimmed(text);
  if (same_name(text, "beginning")) return {Position::Beginning{}};
  if (same_name(text, "end") || same_name(text, "now")) return {Position::End{}};
  if (const auto offset = parse_number<Offset>(text)) return {*offset};
  if (auto offsets = parse_offsets(text)) return {std::move(*offsets)};
  if (const auto instant = parse_typed_instant(text)) return {Position::Time(*instant)};
  throw UsageError(
      "'{}' is not a position: write beginning, end, an offset, partition:offset,... or a time with the year "
      "first, as in 2024-05-01T10:00:00+02:00",
      text);
}

std::vector<std::int64_t> offsets_at(const Position& position, const std::vector<std::int64_t>& starts,
                                     const std::vector<std::int64_t>& ends) {
  if (std::holds_alternative<Position::Beginning>(position.place)) return starts;
  std::vector<std::int64_t> offsets = ends;
  if (const auto* lone = std::get_if<Offset>(&position.place)) {
    const auto offset = static_cast<std::int64_t>(*lone);
    if (const std::int64_t last = std::ranges::max(ends); offset > last) {
      throw Error("the log has no offset {}: it ends at {}", offset, last);
    }
    for (std::int64_t& end : offsets) end = std::min(end, offset);
  } else if (const auto* named = std::get_if<Position::Offsets>(&position.place)) {
    for (const auto& [partition, offset] : *named) {
      const auto index = static_cast<std::size_t>(partition);
      if (index >= ends.size()) {
        throw Error("the log has no partition {}: its last is {}", index, ends.size() - 1);
      }
      offsets[index] = static_cast<std::int64_t>(offset);
    }
  }
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    if (offsets[i] >= starts.at(i) && offsets[i] <= ends[i]) continue;
    throw Error("partition {} of the log has no offset {}: it starts at {} and ends at {}", i, offsets[i],
                starts[i], ends[i]);
  }
  return offsets;
}

Bookmark earlier(Bookmark a, const Bookmark& b) {
  for (auto& [partition, next] : a.partitions) {
    const auto other = b.partitions.find(partition);
    if (other != b.partitions.end() && other->second.offset < next.offset) next = other->second;
  }
  return a;
}

std::string describe(const Bookmark& bookmark) {
  std::string text;
  for (const auto& [partition, next] : bookmark.partitions) {
    text += fmt::format("{}{}:{}", text.empty() ? "" : ",", static_cast<int>(partition),
                        static_cast<std::int64_t>(next.offset));
  }
  return text;
}

}  // namespace notestream::stream
