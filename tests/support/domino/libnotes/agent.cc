// Agents. Their handles are as wide as pointers.

#include <bit>

#include "tests/support/domino/libnotes/runtime.h"

namespace notestream::testing::libnotes {
namespace {

struct Agent : Object {
  std::string name;
};

struct RunContext : Object {
  RunContext() = default;
  RunContext(const RunContext&) = delete;
  RunContext& operator=(const RunContext&) = delete;
  ~RunContext() override {
    if (output != 0) remove_object(output);
  }

  bool keeps_output = false;
  Handle output = 0;
};

// The upper half shows a pointer that was cut to 32 bits.
constexpr std::uintptr_t kUpperHalf = std::uintptr_t{0x7A6E} << 32U;

void* to_pointer(Handle handle) { return std::bit_cast<void*>(kUpperHalf | handle); }

Handle to_handle(void* pointer) {
  const std::uintptr_t handle = std::bit_cast<std::uintptr_t>(pointer) ^ kUpperHalf;
  return (handle >> 32U) == 0 ? handle : 0;
}

}  // namespace

NOTES_EXPORT Status NIFFindDesignNote(Handle database, const char* name, std::uint16_t note_class,
                                      std::uint32_t* id) {
  constexpr std::uint16_t kAgentClass = 0x200;
  const Call call(__func__);
  call.get<Database>(database);
  if ((note_class & kAgentClass) == 0) return status::kNotFound;
  Reply reply = call.ask(Op::kFindAgent, Message().put(name));
  if (reply.status == 0) *id = reply.get<std::uint32_t>();
  return reply.status;
}

NOTES_EXPORT Status AgentOpen(Handle database, std::uint32_t id, void** out) {
  const Call call(__func__);
  call.get<Database>(database);
  Reply reply = call.ask(Op::kOpenAgent, Message().put(id));
  if (reply.status != 0) return reply.status;
  const auto agent = std::make_shared<Agent>();
  agent->name = reply.text();
  *out = to_pointer(add_object(agent));
  return 0;
}

NOTES_EXPORT Status AgentCreateRunContext(void* agent, void* /*reserved*/, std::uint32_t /*flags*/,
                                          void** out) {
  const Call call(__func__);
  call.get<Agent>(to_handle(agent));
  const Status failure = call.fault();
  if (failure == 0) *out = to_pointer(add_object(std::make_shared<RunContext>()));
  return failure;
}

NOTES_EXPORT Status AgentRedirectStdout(void* context, std::uint16_t kind) {
  constexpr std::uint16_t kToMemory = 2;
  const Call call(__func__);
  call.get<RunContext>(to_handle(context))->keeps_output = kind == kToMemory;
  return call.fault();
}

NOTES_EXPORT Status AgentSetTimeExecutionLimit(void* context, std::uint32_t /*seconds*/) {
  const Call call(__func__);
  call.get<RunContext>(to_handle(context));
  return call.fault();
}

NOTES_EXPORT Status AgentRun(void* agent, void* context, Handle /*selection*/, std::uint32_t /*flags*/) {
  const Call call(__func__);
  const std::string name = call.get<Agent>(to_handle(agent))->name;
  const auto run = call.get<RunContext>(to_handle(context));
  const Status failure = call.ask(Op::kRunAgent, Message().put(name)).status;
  if (failure == 0 && run->keeps_output && run->output == 0) {
    const auto output = std::make_shared<Memory>();
    output->is_callers = false;
    output->bytes = name + " has run\n";
    run->output = add_object(output);
  }
  return failure;
}

NOTES_EXPORT void AgentQueryStdoutBuffer(void* context, Handle* buffer, std::uint32_t* size) {
  const Call call(__func__);
  *buffer = call.get<RunContext>(to_handle(context))->output;
  *size = *buffer == 0 ? 0 : call.get<Memory>(*buffer)->bytes.size();
  call.fault();
}

NOTES_EXPORT void AgentDestroyRunContext(void* context) {
  Call(__func__).close<RunContext>(to_handle(context));
}

NOTES_EXPORT void AgentClose(void* agent) { Call(__func__).close<Agent>(to_handle(agent)); }

}  // namespace notestream::testing::libnotes
