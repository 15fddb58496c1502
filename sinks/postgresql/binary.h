#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "sinks/database.h"

// PostgreSQL's types, and their binary form in COPY, parameters and results.
namespace notestream::sinks::postgresql {

struct SqlType {
  std::string_view name;
  unsigned oid = 0;
};
SqlType sql_type(Storage storage);

// Collects the input of a binary COPY.
class CopyBuffer {
 public:
  void add_header();
  // Of a kBytes value it adds the size alone: the caller sends the bytes next.
  void add_row(Row row);
  void add_trailer();

  // A value as a row holds it: a 32-bit size, which is -1 for NULL, and so many bytes.
  void add_value(const Value& value);
  static constexpr std::size_t kSizeBytes = 4;

  std::string_view bytes() const { return {buffer_.data(), size_}; }
  void clear() { size_ = 0; }

 private:
  char* make_room(std::size_t bytes);

  std::vector<char> buffer_;
  std::size_t size_ = 0;
};

// Throws Error unless `bytes` can be a value of that type. The result can point into `scratch`.
Value decode(std::string_view bytes, Storage storage, std::string& scratch);

}  // namespace notestream::sinks::postgresql
