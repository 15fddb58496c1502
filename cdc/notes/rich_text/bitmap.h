#pragma once

#include <string>
#include <string_view>

#include "cdc/notes/cd_records.h"
#include "cdc/notes/rich_text/allowance.h"

namespace notestream::notes {

// Collects the records of a Notes bitmap, in any order.
class Bitmap {
 public:
  // False for a record that is no part of a bitmap. Throws Malformed.
  bool add(const CdRecord& record);
  // The rows that are whole, as a PNG file. Empty when there are none, or more pixels than are allowed.
  std::string png(Allowance& allowance) const;

 private:
  std::string expand(std::size_t size) const;

  std::size_t width_ = 0;
  std::size_t height_ = 0;
  std::size_t bits_ = 0;  // For each pixel.
  std::string runs_;
  std::string colours_;
  std::string patterns_;
};

}  // namespace notestream::notes
