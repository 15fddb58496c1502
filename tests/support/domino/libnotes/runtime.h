#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "tests/support/domino/libnotes/wire.h"

#define NOTES_EXPORT extern "C" __attribute__((visibility("default")))

// What every exported function needs: the connection, the checks on threads, and the table of handles.
namespace notestream::testing::libnotes {

using Handle = std::uint32_t;
using Bool = std::int32_t;

struct Object {
  virtual ~Object() = default;
  std::thread::id thread = std::this_thread::get_id();
};
struct Database : Object {
  std::uint16_t access_level = 0;
};
struct Memory : Object {
  std::string bytes;
  int locks = 0;
  bool is_callers = true;  // Or else it belongs to another object, and goes with that.
};

Handle add_object(std::shared_ptr<Object> object);
void remove_object(Handle handle);
std::shared_ptr<Object> find_object(Handle handle);
// A lock counts as an open handle.
void count_locks(int change);

bool connect_to_front();
void disconnect_from_front();
bool is_connected();
bool& thread_is_initialised();

struct Reply : Message {
  Status status = 0;
};

// One call of an exported function. Aborts on a thread that is not initialised.
class Call {
 public:
  explicit Call(const char* function, Subject subject = {});

  void set_subject(Subject subject) { subject_ = subject; }
  // Both carry out an injected fault. The second troubles the front only if the function has one.
  Reply ask(Op op, const Message& arguments = {}) const;
  Status fault() const;

  [[noreturn]] void panic(std::string_view reason) const;
  [[noreturn]] void prompt(std::string_view reason) const;

  template <typename T>
  std::shared_ptr<T> get(Handle handle) const {
    std::shared_ptr<T> object = std::dynamic_pointer_cast<T>(find_object(handle));
    if (!object) panic("a bad handle");
    if (!std::is_same_v<T, Memory> && object->thread != std::this_thread::get_id()) {
      panic("a handle of another thread");
    }
    return object;
  }
  template <typename T>
  Status close(Handle handle) const {
    get<T>(handle);
    const Status failure = fault();
    remove_object(handle);
    return failure;
  }

 private:
  const char* function_;
  Subject subject_;
};

template <typename T, typename Value>
void set_if_asked(T* out, const Value& value) {
  if (out != nullptr) *out = value;
}

using SearchCallback = Status (*)(void* context, void* match, void* summary);
Status search(const Call& call, Handle database, Handle formula, Search search, const TimeDate* since,
              SearchCallback callback, void* context, TimeDate* until);

bool& id_is_unlocked();

}  // namespace notestream::testing::libnotes
