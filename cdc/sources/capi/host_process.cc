#include "cdc/sources/capi/host_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>
#include <vector>

#include "base/secret.h"
#include "cdc/sources/capi/capi_source.h"

namespace notestream::cdc::capi {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr auto kTimeToClose = 3s;

std::vector<std::string> environment_for(const std::string& folder, std::string_view password) {
  std::vector<std::string> entries = {"LD_LIBRARY_PATH=" + folder, "Notes_ExecDirectory=" + folder};
  for (char** next = environ; *next != nullptr; ++next) {
    const std::string_view entry = *next;
    const std::string_view name = entry.substr(0, entry.find('='));
    const std::string_view value = entry.substr(std::min(name.size() + 1, entry.size()));
    if (name == "LD_LIBRARY_PATH") {
      if (!value.empty()) entries.front().append(":").append(value);
    } else if (name != "Notes_ExecDirectory" && name != "NOTESTREAM_PASSWORD" &&
               (password.empty() || value != password)) {
      entries.emplace_back(entry);
    }
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// Returns an error number.
int spawn(pid_t& id, int socket, int output, std::vector<std::string> environment) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, socket, kHostDescriptor);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, kHostDescriptor + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  std::vector<std::string> arguments = {"notestream", std::string(kNotesHostArgument)};
  const int error = posix_spawn(&id, "/proc/self/exe", &actions, &attributes, pointers_to(arguments).data(),
                                pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

HostProcess::HostProcess(const std::filesystem::path& folder, std::string password,
                         std::chrono::milliseconds timeout)
    : password_(std::move(password)), timeout_(timeout) {
  std::array<int, 2> sockets = {-1, -1};
  std::array<int, 2> output = {-1, -1};
  // The pipe does not block, so what the library prints beyond its capacity is dropped.
  const bool connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) == 0 &&
                         pipe2(output.data(), O_CLOEXEC | O_NONBLOCK) == 0;
  const int error = connected ? spawn(id_, sockets[1], output[1], environment_for(folder, password_)) : errno;
  close(sockets[1]);
  close(output[1]);
  socket_ = sockets[0];
  output_ = output[0];
  if (error != 0) {
    close(socket_);
    close(output_);
    throw TransientError("cannot start a process for the Notes library: {}",
                         std::generic_category().message(error));
  }
  channel_.emplace(socket_, [this](short events) { wait(events); });
}

HostProcess::~HostProcess() {
  if (id_ > 0) end(kTimeToClose);
  close(socket_);
  close(output_);
}

bool HostProcess::is_ready() const {
  pollfd socket{.fd = socket_, .events = POLLRDHUP, .revents = 0};
  return id_ > 0 && !answering_ && poll(&socket, 1, 0) == 0;
}

void HostProcess::request(Kind kind, std::initializer_list<std::string_view> parts, std::stop_token stop) {
  stop_ = std::move(stop);
  answering_ = true;
  last_words();
  try {
    channel_->send(kind, parts);
    channel_->flush();
  } catch (const HungUp&) {
    fail_as_ended();
  }
}

Frame HostProcess::receive() {
  if (stop_.stop_requested()) throw Stopped();
  Frame frame;
  try {
    frame = channel_->receive();
  } catch (const HungUp&) {
    fail_as_ended();
  }
  if (frame.kind == Kind::kDone || frame.kind >= Kind::kError) answering_ = false;
  if (frame.kind == Kind::kError) throw Error("{}", frame.bytes);
  if (frame.kind == Kind::kTransientError) throw TransientError("{}", frame.bytes);
  if (frame.kind == Kind::kLoginRefused) throw LoginRefused("{}", frame.bytes);
  return frame;
}

void HostProcess::wait(short events) {
  constexpr int kStopCheckMs = 50;
  const auto start = steady_clock::now();
  pollfd socket{.fd = socket_, .events = events, .revents = 0};
  while (poll(&socket, 1, kStopCheckMs) <= 0) {
    if (stop_.stop_requested()) throw Stopped();
    if (steady_clock::now() - start < timeout_) continue;
    end(0ms);
    throw HostLost("the Notes library made no progress for {:g}s (--timeout) and was ended{}",
                   std::chrono::duration<double>(timeout_).count(), last_words());
  }
}

void HostProcess::fail_as_ended() {
  const int status = end(kTimeToClose);
  const std::string how = WIFSIGNALED(status)
                              ? fmt::format("crashed with signal {}", WTERMSIG(status))
                              : fmt::format("ended its process with status {}", WEXITSTATUS(status));
  throw HostLost("the Notes library {}{}", how, last_words());
}

int HostProcess::end(std::chrono::milliseconds patience) {
  const pid_t id = std::exchange(id_, -1);
  shutdown(socket_, SHUT_RDWR);
  int status = 0;
  for (const auto start = steady_clock::now(); steady_clock::now() - start < patience;) {
    if (waitpid(id, &status, WNOHANG) != 0) return status;
    std::this_thread::sleep_for(1ms);
  }
  kill(id, SIGKILL);
  waitpid(id, &status, 0);
  return status;
}

// Empties the pipe, and makes a clause of its last line, which may be a panic's reason or a prompt.
std::string HostProcess::last_words() {
  constexpr std::size_t kLongest = 200;
  std::array<char, 65'536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const ssize_t size = read(output_, buffer.data(), buffer.size());
  if (size <= 0) return {};
  std::string text(buffer.data(), static_cast<std::size_t>(size));
  if (!password_.empty()) mask_secret(text, password_);
  text.erase(text.find_last_not_of(" \r\n") + 1);
  text = text.substr(text.find_last_of('\n') + 1, kLongest);
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return text.empty() ? "" : fmt::format(", after it printed \"{}\"", text);
}

}  // namespace notestream::cdc::capi
