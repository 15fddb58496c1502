#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>

#include "base/error.h"
#include "cdc/sources/capi/channel.h"

namespace notestream::cdc::capi {

// The library aborted or hung, and its process is gone.
class HostLost : public TransientError {
 public:
  using TransientError::TransientError;
};

// The process that runs the library. It has no terminal and no input, so a prompt gets no answer.
class HostProcess {
 public:
  // `password` is only kept out of the process's environment, and out of messages.
  HostProcess(const std::filesystem::path& folder, std::string password, std::chrono::milliseconds timeout);
  HostProcess(const HostProcess&) = delete;
  HostProcess& operator=(const HostProcess&) = delete;
  // Gives the library a moment to close what it has open.
  ~HostProcess();

  // Both throw HostLost, or Stopped when `stop` asks for it before the answer ends.
  void request(Kind kind, std::initializer_list<std::string_view> parts, std::stop_token stop);
  // Also throws the failure that ends an answer.
  Frame receive();

  // It lives, and the last answer was read to its end.
  bool is_ready() const;
  // It has not been lost, and has more to say.
  bool is_answering() const { return id_ > 0 && answering_; }

 private:
  void wait(short events);
  [[noreturn]] void fail_as_ended();
  // Returns the wait status.
  int end(std::chrono::milliseconds patience);
  std::string last_words();

  std::string password_;
  std::chrono::milliseconds timeout_;
  std::stop_token stop_;
  pid_t id_ = -1;
  int socket_ = -1;
  int output_ = -1;  // What the library prints.
  std::optional<Channel> channel_;
  bool answering_ = false;
};

}  // namespace notestream::cdc::capi
