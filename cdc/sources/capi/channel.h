#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include "cdc/sources/capi/protocol.h"

namespace notestream::cdc::capi {

struct Frame {
  Kind kind = Kind::kDone;
  std::string_view bytes;
};

// The other process has gone.
class HungUp : public std::exception {};

// Frames over a stream socket, which it does not own: a u32 size, the kind, the bytes.
class Channel {
 public:
  // Returns once the socket is ready for these poll() events, or throws.
  using Wait = std::function<void(short events)>;

  Channel(int socket, Wait wait) : socket_(socket), wait_(std::move(wait)) {}

  // Keeps the frame back until there are many, or until one comes a while after the last flush.
  void send(Kind kind, std::initializer_list<std::string_view> parts = {});
  void flush();
  // Valid until the next call.
  Frame receive();

 private:
  void fill(std::size_t size);

  int socket_;
  Wait wait_;
  std::string out_;
  std::chrono::steady_clock::time_point flushed_at_;
  std::string in_;
  std::size_t start_ = 0;  // With `end_`, the part of `in_` that is not yet given out.
  std::size_t end_ = 0;
};

}  // namespace notestream::cdc::capi
