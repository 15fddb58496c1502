#pragma once

#include <bitset>
#include <string>
#include <vector>

#include "sinks/database.h"

namespace notestream::sinks::sqlserver {

// Rows as a text for OPENJSON: [{"c0":"…","c3":7}], without NULLs and bytes. The server converts each string
// to its column's type.
class JsonRows {
 public:
  // Babelfish's OPENJSON leaves a string's escapes in it, so there cell() has to undo them.
  JsonRows(std::size_t columns, bool escapes_stay) : escaped_(escapes_stay ? columns : 0) {}

  void add(Row row);
  void clear();

  std::size_t count() const { return count_; }
  const std::string& text() const { return text_; }
  // The expression for a column's value, where these rows are called s.
  std::string cell(std::size_t column) const;

 private:
  std::string text_;
  std::size_t count_ = 0;
  std::vector<std::bitset<256>> escaped_;  // The bytes that each column has, where that matters.
};

}  // namespace notestream::sinks::sqlserver
