#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "proto/event.h"

// An event that is too large for one record travels without its largest values, which follow it in pieces.
namespace notestream::stream {

// Leaves room for a key, headers and framing below the 1,048,588 bytes that a broker takes by default.
inline constexpr std::size_t kRecordBytes = 900'000;

// Moves values out of an event until it fits `limit`, and cuts them into pieces. An event that fits is left
// as it is, and has no pieces.
class Split {
 public:
  explicit Split(Event& event, std::size_t limit = kRecordBytes);

  std::uint32_t count() const { return count_; }
  // Fills a PIECE event with the next piece's index and data. False after the last.
  bool next(v1::Piece& piece);

 private:
  void take(Event& event, v1::Pieces::Value::Field field, int index);

  std::size_t limit_;
  std::vector<std::string> values_;
  std::uint32_t count_ = 0;
  std::uint32_t given_ = 0;
  std::size_t value_ = 0;   // The first that is not wholly given.
  std::size_t offset_ = 0;  // In that value.
};

// A piece of `event`, yet without index and data.
Event piece_of(const Event& event);

// Collects the pieces of one event.
class Assembly {
 public:
  enum class Storage : std::uint8_t { kMemory, kTemporaryFile };
  Assembly(const v1::Pieces& pieces, Storage storage);

  // The size of all the pieces' data, by their event's word.
  static std::uint64_t bytes_of(const v1::Pieces& pieces);

  std::uint32_t next_index() const { return added_; }
  bool complete() const { return added_ >= count_; }
  std::size_t bytes_in_memory() const { return data_.capacity(); }
  void add(std::string_view data);
  // Makes the event what it was before the split. False when the pieces are not those that it describes.
  bool restore(Event& event) const;

 private:
  void read(std::uint64_t offset, std::uint64_t size, std::string& value) const;

  std::uint32_t count_;
  std::uint64_t expected_bytes_;
  std::uint32_t added_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint32_t crc_ = 0;
  std::string data_;
  std::optional<File> file_;
};

}  // namespace notestream::stream
