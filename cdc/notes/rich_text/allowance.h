#pragma once

#include <cstddef>
#include <string_view>

#include "base/tally.h"

namespace notestream::notes {

// The limits of docs/rich-text.md.
inline constexpr std::size_t kDeepestNesting = 16;
inline constexpr std::size_t kMostTableCells = std::size_t{255} * 255;
inline constexpr std::size_t kMostBitmapPixels = 16'000'000;
inline constexpr std::size_t kLargestPicture = std::size_t{64} << 20U;

inline constexpr std::string_view kPicturesLeftOut = "rich_text_pictures_left_out";
inline constexpr std::string_view kLayoutsSimplified = "rich_text_layouts_simplified";
inline constexpr std::string_view kDamagedRecords = "rich_text_records_damaged";

// What one document may still spend on the things that a few stored bytes can make large.
struct Allowance {
  Tally* tally = nullptr;
  std::size_t pixels = 4 * kMostBitmapPixels;
  std::size_t picture_bytes = kLargestPicture;
  std::size_t repeated_link_bytes = std::size_t{1} << 20U;
};

// False, with nothing taken, when too little is left.
inline bool spend(std::size_t& left, std::size_t amount) {
  if (amount > left) return false;
  left -= amount;
  return true;
}

}  // namespace notestream::notes
