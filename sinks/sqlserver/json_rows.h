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
  // Babelfish's OPENJSON leaves a string's escapes in it, cuts nvarchar(max) to 4,000 characters, and takes
  // under 100 columns. With more, the first must be the whole key.
  JsonRows(std::vector<std::string> types, bool babelfish);

  void add(Row row);
  void clear();

  std::size_t count() const { return count_; }
  const std::string& text() const { return text_; }
  // What follows FROM, where @rows is text().
  std::string source() const;
  // The expression for a column's value in source().
  std::string cell(std::size_t column) const;

 private:
  std::vector<std::string> types_;
  std::size_t columns_at_once_;
  std::string text_;
  std::size_t count_ = 0;
  std::vector<std::bitset<256>> escaped_;  // The bytes that each column has, where that matters.
};

}  // namespace notestream::sinks::sqlserver
