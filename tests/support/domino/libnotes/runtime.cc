#include "tests/support/domino/libnotes/runtime.h"

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <unordered_map>

namespace notestream::testing::libnotes {
namespace {

struct State {
  std::mutex table_mutex;
  std::unordered_map<Handle, std::shared_ptr<Object>> objects;
  Handle last_handle = 0;  // None is given out twice, so that a stale one is always noticed.
  std::atomic<std::int64_t> open_handles = 0;

  std::mutex socket_mutex;
  std::atomic<int> socket = -1;
  std::string faulty_functions;
};

// Never destroyed, as threads may still call while the process exits.
State& state() {
  static auto* const state = new State;
  return *state;
}

bool counts(const Object& object) {
  const auto* memory = dynamic_cast<const Memory*>(&object);
  return memory == nullptr || memory->is_callers;
}

[[noreturn]] void abort_without_core(const char* function, std::string_view reason) {
  std::fprintf(stderr, "PANIC: %s: %s\n", function, std::string(reason).c_str());
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
  std::abort();
}

// Ends with the front, so that no process outlives its test.
[[noreturn]] void hang() {
  pollfd connection{.fd = state().socket, .events = POLLRDHUP};
  while (poll(&connection, 1, -1) <= 0) {
  }
  _exit(1);
}

[[noreturn]] void ask_for_password() {
  std::fputs("Enter password (press the Esc key to abort): ", stdout);
  std::fflush(stdout);
  std::array<pollfd, 2> waits = {
      {{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = state().socket, .events = POLLRDHUP}}};
  if (poll(waits.data(), waits.size(), -1) > 0 && waits[0].revents != 0) std::getchar();
  hang();
}

}  // namespace

Handle add_object(std::shared_ptr<Object> object) {
  const std::scoped_lock lock(state().table_mutex);
  if (counts(*object)) ++state().open_handles;
  state().objects[++state().last_handle] = std::move(object);
  return state().last_handle;
}

void remove_object(Handle handle) {
  std::shared_ptr<Object> object;  // Its destructor may remove others, so it outlives the lock.
  const std::scoped_lock lock(state().table_mutex);
  object = std::move(state().objects.extract(handle).mapped());
  if (counts(*object)) --state().open_handles;
}

std::shared_ptr<Object> find_object(Handle handle) {
  const std::scoped_lock lock(state().table_mutex);
  const auto found = state().objects.find(handle);
  return found == state().objects.end() ? nullptr : found->second;
}

void count_locks(int change) { state().open_handles += change; }

bool connect_to_front() {
  const char* path = std::getenv(kSocketVariable);
  if (path == nullptr) return false;
  const sockaddr_un address = socket_address(path);
  state().socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  state().open_handles = 0;
  if (connect(state().socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return true;
  disconnect_from_front();
  return false;
}

void disconnect_from_front() { close(state().socket.exchange(-1)); }
bool is_connected() { return state().socket >= 0; }

bool& thread_is_initialised() {
  thread_local bool initialised = false;
  return initialised;
}

bool& id_is_unlocked() {
  static bool unlocked = false;
  return unlocked;
}

Call::Call(const char* function, Subject subject) : function_(function), subject_(subject) {
  if (!thread_is_initialised()) panic("the thread is not initialised");
}

Reply Call::ask(Op op, const Message& arguments) const {
  Message request;
  request.put(op).put(function_).put(subject_).put(state().open_handles.load()).append(arguments);
  Reply reply;
  std::unique_lock lock(state().socket_mutex);
  if (!request.send(state().socket) || !reply.receive(state().socket)) {
    abort_without_core(function_, "the front is gone");
  }
  const auto action = reply.get<Action>();
  reply.status = reply.get<Status>();
  state().faulty_functions = reply.text();
  lock.unlock();
  if (action == Action::kAbort) abort_without_core(function_, "an injected fault");
  if (action == Action::kHang) hang();
  if (action == Action::kPrompt) ask_for_password();
  return reply;
}

Status Call::fault() const {
  {
    const std::scoped_lock lock(state().socket_mutex);
    const std::string& faulty = state().faulty_functions;
    const auto has = [&](const std::string& name) {
      return faulty.find('|' + name + '|') != std::string::npos;
    };
    if (faulty.size() < 2 || (!has(function_) && !has(""))) return 0;
  }
  return ask(Op::kPass).status;
}

void Call::panic(std::string_view reason) const {
  if (is_connected() || connect_to_front()) ask(Op::kMisuse, Message().put(reason));
  abort_without_core(function_, reason);
}

void Call::prompt(std::string_view reason) const {
  ask(Op::kMisuse, Message().put(reason));
  ask_for_password();
}

}  // namespace notestream::testing::libnotes
