#include "app/agent/web/listener.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <system_error>
#include <thread>
#include <vector>

#include "base/error.h"

namespace notestream::app {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxConnections = 32;
constexpr std::size_t kMaxHeadBytes = 32 << 10;
constexpr auto kConnectionLifetime = 30s;

[[noreturn]] void cannot_listen(const ListenAddress& address, std::string_view cause) {
  throw Error("cannot listen on {}: {}; give --listen another address or port", address.text(), cause);
}

// Replaces `address` with the one that was bound.
int open_listening(ListenAddress& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code =
          getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found)) {
    cannot_listen(address, gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  // Of a name's addresses IPv4 is preferred, as many machines list ::1 for localhost with IPv6 turned off.
  addrinfo* chosen = found;
  for (addrinfo* other = found; other != nullptr && chosen->ai_family != AF_INET; other = other->ai_next) {
    if (other->ai_family == AF_INET) chosen = other;
  }

  const int socket = ::socket(chosen->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  // SO_REUSEADDR allows a restart at once. SO_REUSEPORT would let two agents share a port unnoticed.
  const int on = 1;
  if (socket < 0 || setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(socket, chosen->ai_addr, chosen->ai_addrlen) != 0 || listen(socket, SOMAXCONN) != 0 ||
      getsockname(socket, chosen->ai_addr, &chosen->ai_addrlen) != 0) {
    const std::string cause = std::generic_category().message(errno);
    if (socket >= 0) ::close(socket);
    cannot_listen(address, cause);
  }
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(chosen->ai_addr, chosen->ai_addrlen, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  address = {.host = host.data(), .port = static_cast<std::uint16_t>(std::stoi(port.data()))};
  return socket;
}

bool must_wait() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Listener::Socket::~Socket() { ::close(descriptor_); }

// Reads a head, writes the response, and then reads on until the client closes: closing with a body unread
// would reset the connection, and lose the response.
class Listener::Connection {
 public:
  explicit Connection(int socket) : socket_(socket) {}

  pollfd awaited() const {
    return {.fd = socket_.get(), .events = static_cast<short>(unsent_.empty() ? POLLIN : POLLOUT)};
  }
  bool expired() const { return Clock::now() - opened_ > kConnectionLifetime; }
  // Returns false when the connection is over.
  bool advance(const Responder& respond) { return unsent_.empty() ? read(respond) : write(); }

 private:
  bool read(const Responder& respond) {
    std::array<char, 4096> buffer{};
    const auto count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (count <= 0) return count < 0 && must_wait();
    if (answered_) return true;
    head_.append(buffer.data(), static_cast<std::size_t>(count));
    if (head_.find("\r\n\r\n") == std::string::npos) return head_.size() < kMaxHeadBytes;
    answered_ = true;
    unsent_ = respond(head_);
    return write();
  }

  bool write() {
    const auto count = send(socket_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (count < 0) return must_wait();
    unsent_.erase(0, static_cast<std::size_t>(count));
    if (unsent_.empty()) shutdown(socket_.get(), SHUT_WR);
    return true;
  }

  Socket socket_;
  Clock::time_point opened_ = Clock::now();
  std::string head_;
  std::string unsent_;
  bool answered_ = false;
};

Listener::Listener(const ListenAddress& address) : address_(address), socket_(open_listening(address_)) {}

Listener::~Listener() = default;

bool Listener::serve_until(Clock::time_point end, const Responder& respond) {
  std::vector<pollfd> awaited;
  while (Clock::now() < end) {
    connections_.remove_if([](const Connection& connection) { return connection.expired(); });
    awaited.assign(1, {.fd = socket_.get(), .events = POLLIN});
    for (const Connection& connection : connections_) awaited.push_back(connection.awaited());
    const auto wait = std::max(std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now()), 0ms);
    if (poll(awaited.data(), awaited.size(), static_cast<int>(wait.count())) <= 0) continue;
    if ((awaited.front().revents & POLLHUP) != 0) return false;

    auto event = awaited.begin();
    for (auto connection = connections_.begin(); connection != connections_.end();) {
      const bool over = (++event)->revents != 0 && !connection->advance(respond);
      connection = over ? connections_.erase(connection) : std::next(connection);
    }
    if (awaited.front().revents != 0) accept_one();
  }
  return true;
}

void Listener::accept_one() {
  if (connections_.size() == kMaxConnections) connections_.pop_front();
  const int socket = accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (socket >= 0) {
    connections_.emplace_back(socket);
  } else if (!must_wait()) {
    // Out of descriptors or memory, the client stays in the queue, and poll() would spin on it.
    std::this_thread::sleep_for(100ms);
  }
}

void Listener::close() { shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace notestream::app
