#include "cdc/sources/rest/spool.h"

#include "base/error.h"

namespace notestream::rest {

Spool::Extent Spool::append(std::string_view bytes) {
  constexpr std::size_t kMostInMemory = std::size_t{1} << 20U;
  const Extent extent{.offset = size(), .size = bytes.size()};
  buffer_ += bytes;
  if (buffer_.size() > kMostInMemory) flush();
  return extent;
}

void Spool::flush() {
  if (!file_) file_ = File::temporary(scratch_);
  file_->append(buffer_);
  written_ += buffer_.size();
  std::string().swap(buffer_);
}

std::string_view Spool::read(Extent extent) {
  if (!file_) return std::string_view(buffer_).substr(extent.offset, extent.size);
  window_.resize(extent.size);
  if (!buffer_.empty()) flush();
  if (!file_ || file_->read_at(extent.offset, window_) != extent.size)
    throw Error("a temporary file in {} was cut short", scratch_.string());
  return window_;
}

}  // namespace notestream::rest
