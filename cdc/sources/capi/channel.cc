#include "cdc/sources/capi/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "cdc/notes/bytes.h"

namespace notestream::cdc::capi {
namespace {

constexpr std::size_t kHeaderSize = 5;
constexpr std::size_t kBufferSize = std::size_t{128} << 10U;
// The reader takes silence for a hang, so slow progress must show.
constexpr std::chrono::milliseconds kLongestDelay(20);

}  // namespace

void Channel::send(Kind kind, std::initializer_list<std::string_view> parts) {
  std::uint32_t size = 0;
  for (const std::string_view part : parts) size += static_cast<std::uint32_t>(part.size());
  out_.append(bytes_of(size)).append(bytes_of(kind));
  for (const std::string_view part : parts) out_.append(part);
  if (out_.size() >= kBufferSize || std::chrono::steady_clock::now() - flushed_at_ > kLongestDelay) flush();
}

void Channel::flush() {
  for (std::string_view rest = out_; !rest.empty();) {
    const ssize_t sent = ::send(socket_, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(sent));
    } else if (errno == EAGAIN || errno == EINTR) {
      wait_(POLLOUT);
    } else {
      throw HungUp();
    }
  }
  out_.clear();
  flushed_at_ = std::chrono::steady_clock::now();
}

Frame Channel::receive() {
  fill(kHeaderSize);
  const std::size_t size = notes::u32_at(in_, start_);
  fill(kHeaderSize + size);
  const Frame frame{.kind = notes::load<Kind>(in_, start_ + 4),
                    .bytes = std::string_view(in_).substr(start_ + kHeaderSize, size)};
  start_ += kHeaderSize + size;
  return frame;
}

void Channel::fill(std::size_t size) {
  if (end_ - start_ >= size) return;
  std::memmove(in_.data(), &in_[start_], end_ - start_);
  end_ -= start_;
  start_ = 0;
  in_.resize(std::max({in_.size(), size, kBufferSize}));
  while (end_ < size) {
    const ssize_t got = recv(socket_, &in_[end_], in_.size() - end_, MSG_DONTWAIT);
    if (got > 0) {
      end_ += static_cast<std::size_t>(got);
    } else if (got < 0 && (errno == EAGAIN || errno == EINTR)) {
      wait_(POLLIN);
    } else {
      throw HungUp();
    }
  }
}

}  // namespace notestream::cdc::capi
