#include "cdc/notes/rich_text/bitmap.h"

#include <png.h>

#include <algorithm>

#include "cdc/notes/bytes.h"

namespace notestream::notes {
namespace {

constexpr std::size_t kPatternSize = 24;
constexpr std::size_t kPatternPixels = 8;
constexpr std::size_t kPaletteSize = std::size_t{3} * 256;

std::string bits_to_indexes(std::string_view rows, std::size_t stride, std::size_t width) {
  std::string pixels;
  for (; rows.size() >= stride; rows.remove_prefix(stride)) {
    for (std::size_t x = 0; x < width; ++x)
      pixels += static_cast<char>((u8_at(rows, x / 8) >> (7 - (x % 8))) & 1U);
  }
  return pixels;
}

// Five bits each of red, green and blue.
std::string words_to_rgb(std::string_view words) {
  std::string pixels;
  for (std::size_t at = 0; at + 2 <= words.size(); at += 2) {
    const unsigned word = u16_at(words, at);
    for (const unsigned shift : {10U, 5U, 0U})
      pixels += static_cast<char>(((word >> shift) & 31U) * 255 / 31);
  }
  return pixels;
}

}  // namespace

bool Bitmap::add(const CdRecord& record) {
  const std::string_view bytes = record.bytes;
  switch (record.signature) {
    case kCdBitmapHeader:
      width_ = u16_at(bytes, 22);
      height_ = u16_at(bytes, 24);
      bits_ = u16_at(bytes, 26);
      return true;
    case kCdBitmapSegment:
      runs_ += slice(bytes, 18, u16_at(bytes, 16));
      return true;
    case kCdColourTable:
      colours_ = slice_from(bytes, 6);
      return true;
    case kCdPatternTable:
      patterns_ = slice_from(bytes, 6);
      return true;
    default:
      return false;
  }
}

// The top bits of a control byte: 00 literal pixels and 11 one pixel repeated, with a 6-bit count; 10 one
// pixel and 01 a pattern repeated, with a 14-bit count.
std::string Bitmap::expand(std::size_t size) const {
  const std::size_t unit = bits_ == 16 ? 2 : 1;
  std::string out;
  ByteReader runs(runs_);
  const auto byte = [&] { return u8_at(runs.take(1), 0); };
  try {
    while (!runs.empty() && out.size() < size) {
      const unsigned control = byte();
      const unsigned operation = control >> 6U;
      std::size_t count = control & 0x3FU;
      if (operation == 0) {
        out += runs.take(count * unit);
        continue;
      }
      if (operation != 3) count = (count << 8U) | byte();
      const std::string_view piece =
          operation == 1 ? slice(patterns_, byte() * kPatternSize, kPatternPixels * unit) : runs.take(unit);
      if (piece.size() == 1) {
        out.append(count, piece[0]);
      } else {
        for (; count > 0 && out.size() < size; --count) out += piece;
      }
    }
  } catch (const Malformed&) {
    return out;  // The rows before the damage are still worth showing.
  }
  return out;
}

std::string Bitmap::png(Allowance& allowance) const {
  const std::size_t area = width_ * height_;
  if (area == 0 || area > kMostBitmapPixels || (bits_ != 1 && bits_ != 8 && bits_ != 16)) return {};
  if (!spend(allowance.pixels, area)) return {};
  const std::size_t stride = ((width_ * bits_) + 7) / 8;
  std::string pixels = expand(stride * height_);
  const std::size_t rows = std::min(pixels.size() / stride, height_);
  if (rows == 0) return {};
  if (rows < height_) allowance.tally->add(kDamagedRecords);
  pixels.resize(rows * stride);
  if (bits_ == 1) pixels = bits_to_indexes(pixels, stride, width_);
  if (bits_ == 16) pixels = words_to_rgb(pixels);

  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(width_);
  image.height = static_cast<png_uint_32>(rows);
  image.format = PNG_FORMAT_RGB;
  std::string palette = colours_.empty() ? std::string(3, '\0') : colours_;
  palette.resize(kPaletteSize, '\xFF');
  if (bits_ != 16) {
    image.format = PNG_FORMAT_RGB_COLORMAP;
    image.colormap_entries =
        1U + *std::max_element(reinterpret_cast<const unsigned char*>(pixels.data()),
                               reinterpret_cast<const unsigned char*>(&pixels[pixels.size()]));
  }
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size, 0, pixels.data(), 0, palette.data()) == 0)
    return {};
  return file.substr(0, size);
}

}  // namespace notestream::notes
