#include "cdc/sources/dxl/file_reader.h"

#include <algorithm>
#include <utility>

#include "proto/text.h"

namespace notestream::dxl {
namespace {

using notes::Compression;

constexpr std::size_t kWindowSize = std::size_t{256} << 10U;
constexpr std::size_t kLongestTime = 1024;

Compression compression_of(std::string_view name) {
  if (name.empty() || same_name(name, "none")) return Compression::kNone;
  if (same_name(name, "huffman")) return Compression::kHuffman;
  return same_name(name, "lz1") ? Compression::kLz1 : Compression::kUnknown;
}

std::optional<Instant> instant_in(std::string_view text) {
  const std::optional<DateTime> parsed = parse_datetime(text);
  if (!parsed || !parsed->time.is_instant() || !fits_timestamp(parsed->time.instant())) return std::nullopt;
  return parsed->time.instant();
}

}  // namespace

void FileReader::begin_document() {
  spilled_.reset();
  spilled_size_ = 0;
  bytes_.clear();
  data_.clear();
}

void FileReader::begin_item(const Element& item) {
  seal_ = is_true(item["seal"]);
  sealed_ = is_true(item["sealed"]);
}

void FileReader::start(const Element& element) {
  const std::string_view name = element.name();
  if (depth_ == 0) {
    if (name == "file") start_file(element);
  } else if (++depth_ == 2) {
    text_.clear();
    if (name == "created") part_ = Part::kCreated;
    if (name == "modified") part_ = Part::kModified;
    if (name == "filedata" && !sealed_) part_ = Part::kData;
  }
}

void FileReader::start_file(const Element& element) {
  depth_ = 1;
  file_ = {.name = std::string(element["name"]),
           .compression = compression_of(trimmed(element["compression"])),
           .size = parse_integer<std::uint64_t>(element["size"]),
           .seal = seal_};
  data_.push_back({.offset = size(), .unavailable = sealed_ ? v1::ENCRYPTED : v1::EXTERNAL});
  // A raw $FILE item has an ID from the database, which must find nothing here. Notes' own are even.
  file_.object_id = (2 * data_.size()) - 1;
}

void FileReader::text(std::string_view piece) {
  if (part_ == Part::kData) {
    decoder_.append(bytes_, piece);
    if (bytes_.size() >= kWindowSize) spill();
  } else if (part_ != Part::kOther && text_.size() < kLongestTime) {
    text_ += trimmed(piece);
  }
}

void FileReader::end() {
  if (depth_ == 2) end_part();
  if (depth_ == 1) end_file();
  if (depth_ > 0) --depth_;
}

void FileReader::end_part() {
  const Part part = std::exchange(part_, Part::kOther);
  if (part == Part::kCreated) file_.created = instant_in(text_);
  if (part == Part::kModified) file_.modified = instant_in(text_);
  if (part == Part::kData) {
    const bool valid = decoder_.finish(bytes_);
    v1::Unavailable& unavailable = data_.back().unavailable;
    unavailable = valid && unavailable == v1::EXTERNAL ? v1::AVAILABLE : v1::DAMAGED;
  }
}

void FileReader::end_file() {
  Data& data = data_.back();
  data.size = size() - data.offset;
  if (data.unavailable == v1::AVAILABLE && data.size == 0 && file_.size > 0) data.unavailable = v1::EXTERNAL;
  attachments_.add(std::move(file_));
}

void FileReader::spill() {
  if (!spilled_) spilled_ = File::temporary(scratch_);
  spilled_->append(bytes_);
  spilled_size_ += bytes_.size();
  bytes_.clear();
}

v1::Unavailable FileReader::fetch(const notes::StoredFile& file, const notes::Attachments::Expand& expand) {
  if (file.object_id % 2 == 0 || file.object_id / 2 >= data_.size()) return v1::EXTERNAL;
  Data data = data_[file.object_id / 2];
  if (data.unavailable != v1::AVAILABLE) return data.unavailable;
  expand(data.size, [&] {
    std::string_view window;
    if (spilled_ && data.offset < spilled_size_) {
      text_.resize(std::min<std::uint64_t>(data.size, kWindowSize));
      window = std::string_view(text_).substr(0, spilled_->read_at(data.offset, text_));
    } else {
      window = std::string_view(bytes_).substr(data.offset - spilled_size_, data.size);
    }
    data.offset += window.size();
    data.size -= window.size();
    return window;
  });
  return v1::AVAILABLE;
}

}  // namespace notestream::dxl
