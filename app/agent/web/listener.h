#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <string>
#include <string_view>

#include "app/agent/web/address.h"

namespace notestream::app {

// A listening socket and its connections, with one request on each. It never waits for one client, so a slow
// one delays no other, and it holds few descriptors, so that clients cannot take those of the databases.
// cpp-httplib's own loop does neither: it gives each connection a thread for as long as bytes trickle in.
class Listener {
 public:
  using Clock = std::chrono::steady_clock;
  // From the bytes of a request's head to those of its response.
  using Responder = std::function<std::string(std::string_view)>;

  // Throws Error when it cannot bind.
  explicit Listener(const ListenAddress& address);
  ~Listener();

  // Numeric, and with the port that the system chose for 0.
  const ListenAddress& address() const { return address_; }

  // For one thread. Returns false once close() was called.
  bool serve_until(Clock::time_point end, const Responder& respond);
  // From any thread.
  void close();

 private:
  class Socket {
   public:
    explicit Socket(int descriptor) : descriptor_(descriptor) {}
    Socket(const Socket&) = delete;
    Socket& operator=(const Socket&) = delete;
    ~Socket();
    int get() const { return descriptor_; }

   private:
    int descriptor_;
  };
  class Connection;

  void accept_one();

  ListenAddress address_;
  Socket socket_;
  std::list<Connection> connections_;  // Oldest first.
};

}  // namespace notestream::app
