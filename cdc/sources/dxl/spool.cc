#include "cdc/sources/dxl/spool.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <type_traits>

#include "base/error.h"
#include "cdc/notes/attachments.h"

namespace notestream::dxl {
namespace {

constexpr std::size_t kBlockSize = std::size_t{256} << 10U;

}  // namespace

// A record is a Header as it lies in memory, since only this process reads it, and then the document.
void Spool::add(const Entry& entry, Document& document) {
  static_assert(std::is_trivially_copyable_v<Header>);
  Header header{.entry = entry};
  for (Attachment& attachment : *document.mutable_attachments()) {
    contents_.append(attachment.content());
    header.contents_size += attachment.content().size();
    attachment.clear_content();
  }
  header.size = document.ByteSizeLong();
  const std::size_t start = buffer_.size();
  buffer_.resize(start + sizeof header + header.size);
  std::memcpy(&buffer_[start], &header, sizeof header);
  document.SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(&buffer_[start + sizeof header]));
  notes::release_attachments(document);
  if (buffer_.size() >= kBlockSize) flush();
}

void Spool::flush() {
  file_.append(buffer_);
  buffer_.clear();
}

Spool::Entry Spool::next() {
  Header header;
  std::memcpy(&header, take(sizeof header).data(), sizeof header);
  document_ = take(header.size);
  contents_start_ = contents_end_;
  contents_end_ += header.contents_size;
  return header.entry;
}

void Spool::read(Document& document) const {
  if (!document.ParseFromArray(document_.data(), static_cast<int>(document_.size()))) fail();
  std::uint64_t offset = contents_start_;
  for (Attachment& attachment : *document.mutable_attachments()) {
    if (attachment.unavailable() != v1::AVAILABLE) continue;
    std::string& content = *attachment.mutable_content();
    content.resize(attachment.size());
    if (contents_.read_at(offset, content) != content.size()) fail();
    offset += content.size();
  }
}

void Spool::fail() const { throw Error("the temporary file {} is damaged", file_.path().string()); }

std::string_view Spool::take(std::size_t size) {
  if (buffer_.size() - taken_ < size) {
    buffer_.erase(0, taken_);
    taken_ = 0;
    const std::size_t kept = buffer_.size();
    buffer_.resize(std::max(size, kBlockSize));
    const std::size_t count = file_.read_at(offset_, std::span(buffer_).subspan(kept));
    offset_ += count;
    buffer_.resize(kept + count);
    if (buffer_.size() < size) fail();
  }
  taken_ += size;
  return std::string_view(buffer_).substr(taken_ - size, size);
}

}  // namespace notestream::dxl
