// Initialisation, the ID, texts and memory.

#include <unistd.h>

#include <algorithm>

#include "tests/support/domino/libnotes/runtime.h"

namespace notestream::testing::libnotes {
namespace {

// Cuts the text to leave room for its terminator.
std::size_t copy_out(std::string_view text, char* buffer, std::size_t size) {
  if (buffer == nullptr || size == 0) return 0;
  const std::size_t length = text.copy(buffer, size - 1);
  buffer[length] = '\0';
  return length;
}

std::string_view error_text(Status code) {
  switch (code) {
    case status::kNoFile:
      return "File does not exist";
    case status::kItemNotFound:
      return "Note item not found";
    case status::kNoteDeleted:
      return "Document has been deleted";
    case status::kInvalidNote:
      return "Invalid or nonexistent document";
    case status::kSummaryTooBig:
      return "Field is too large";
    case status::kNoModifiedNotes:
      return "No documents have been modified since specified time";
    case status::kNoAccess:
      return "You are not authorized to perform that operation";
    case status::kNotSealed:
      return "Document is not encrypted";
    case status::kEncrypted:
      return "The data is encrypted";
    case status::kNotFound:
      return "Entry not found in index";
    case status::kNotResponding:
      return "The server is not responding";
    case status::kBadPassword:
      return "Wrong Password";
    case status::kAgentNeedsUi:
      return "Unsupported trigger and search in the background agent";
    default:
      return "";  // Also for a status that was not masked.
  }
}

std::size_t translate(const Call& call, std::uint16_t mode, std::string_view text, char* buffer,
                      std::size_t size) {
  constexpr std::uint16_t kLmbcsToUtf8 = 22;
  constexpr std::uint16_t kUtf8ToLmbcs = 24;
  if (mode != kLmbcsToUtf8 && mode != kUtf8ToLmbcs) call.panic("a mode that the double lacks");
  return copy_out(call.ask(Op::kTranslate, Message().put(mode == kLmbcsToUtf8).put(text)).text(), buffer,
                  size);
}

}  // namespace

NOTES_EXPORT Status NotesInitExtended(int argc, char** argv) {
  if (is_connected()) Call(__func__).panic("it was called twice");
  for (int i = 1; i < argc; ++i) {
    if (argv[i][0] == '=' && access(argv[i] + 1, R_OK) != 0) return status::kNoFile;
  }
  if (!connect_to_front()) return status::kNoFile;
  thread_is_initialised() = true;
  id_is_unlocked() = false;
  const Status failure = Call(__func__).ask(Op::kPass).status;
  if (failure != 0) {
    thread_is_initialised() = false;
    disconnect_from_front();
  }
  return failure;
}

NOTES_EXPORT void NotesTerm() {
  Call(__func__).ask(Op::kTerm);
  thread_is_initialised() = false;
  disconnect_from_front();
}

NOTES_EXPORT Status NotesInitThread() {
  thread_is_initialised() = is_connected();
  return Call(__func__).fault();
}

NOTES_EXPORT void NotesTermThread() {
  Call(__func__).fault();
  thread_is_initialised() = false;
}

NOTES_EXPORT Status SECKFMSwitchToIDFile(char* path, char* password, char* user, std::uint16_t user_size,
                                         std::uint32_t flags, void* /*reserved*/) {
  constexpr std::uint32_t kLeaveIniFile = 8;
  const Call call(__func__);
  if ((flags & kLeaveIniFile) == 0) call.panic("it would rewrite notes.ini");
  if (access(path, R_OK) != 0) return status::kNoFile;
  Reply reply = call.ask(Op::kUnlockId, Message().put(password == nullptr ? "" : password));
  if (reply.status != 0) return reply.status;
  id_is_unlocked() = true;
  copy_out(reply.text(), user, user_size);
  return 0;
}

// It also works after a failed initialisation, which it has to explain.
NOTES_EXPORT std::uint16_t OSLoadString(Handle /*module*/, Status code, char* buffer, std::uint16_t size) {
  if (is_connected()) Call(__func__).fault();
  return copy_out(error_text(code), buffer, size);
}

NOTES_EXPORT std::uint16_t OSTranslate(std::uint16_t mode, const char* text, std::uint16_t length,
                                       char* buffer, std::uint16_t size) {
  return translate(Call(__func__), mode, {text, length}, buffer, size);
}

NOTES_EXPORT std::uint32_t OSTranslate32(std::uint16_t mode, const char* text, std::uint32_t length,
                                         char* buffer, std::uint32_t size) {
  return translate(Call(__func__), mode, {text, length}, buffer, size);
}

NOTES_EXPORT Status OSPathNetConstruct(const char* port, const char* server, const char* file, char* path) {
  constexpr std::size_t kMaxPath = 256;
  std::string text;
  if (port != nullptr && *port != '\0') text.append(port).append("!!!");
  if (server != nullptr && *server != '\0') text.append(server).append("!!");
  copy_out(text + file, path, kMaxPath);
  return Call(__func__).fault();
}

NOTES_EXPORT void TimeConstant(std::uint16_t which, TimeDate* out) {
  constexpr std::array<TimeDate, 3> kConstants = {TimeDate{}, TimeDate{{8'639'999, 0xFF'FFFE}}, kWildcard};
  const Call call(__func__);
  if (which >= kConstants.size()) call.panic("an unknown constant");
  call.fault();
  *out = kConstants[which];
}

NOTES_EXPORT void* OSLockObject(Handle handle) {
  const Call call(__func__);
  const auto memory = call.get<Memory>(handle);
  call.fault();
  ++memory->locks;
  count_locks(1);
  return memory->bytes.data();
}

NOTES_EXPORT Bool OSUnlockObject(Handle handle) {
  const Call call(__func__);
  const auto memory = call.get<Memory>(handle);
  if (memory->locks == 0) call.panic("the object is not locked");
  call.fault();
  count_locks(-1);
  return static_cast<Bool>(--memory->locks == 0);
}

NOTES_EXPORT Status OSMemFree(Handle handle) {
  const Call call(__func__);
  const auto memory = call.get<Memory>(handle);
  if (!memory->is_callers || memory->locks > 0) call.panic("the object is locked, or not the caller's");
  return call.close<Memory>(handle);
}

}  // namespace notestream::testing::libnotes
