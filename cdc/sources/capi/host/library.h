#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "cdc/sources/capi/protocol.h"

// The part of the Notes C API that notestream calls, as it is on 64-bit Linux. None of it writes to a
// database, except by running an agent.
namespace notestream::cdc::capi {

using Word = std::uint16_t;
using Dword = std::uint32_t;
using Bool = std::int32_t;
using Status = Word;
using NotesHandle = Dword;

// A status without the bits that say "from a server" and "already shown".
enum class Code : Word {
  kOk = 0,
  kNoSuchFile = 0x0103,
  kCancel = 0x019D,
  kItemNotFound = 0x0222,
  kNoteDeleted = 0x0225,
  kInvalidNote = 0x0227,
  kNoModifiedNotes = 0x023C,
  kNoAccess = 0x0246,
  kEncryptedFile = 0x0264,
  kNotFound = 0x0404,
  kServerNotResponding = 0x0807,
  kBadPassword = 0x1908,
};
inline Code code_of(Status status) { return static_cast<Code>(status & 0x3FFFU); }
// Whether it is about the connection, and so says nothing of what was asked.
bool is_outage(Status status);

inline constexpr Word kDocumentClass = 0x0001;
inline constexpr Word kDeletionClass = 0x8000;

struct BlockId {
  NotesHandle pool = 0;
  Word block = 0;
};

// Runs a function when the scope ends.
template <typename Release>
class AtExit {
 public:
  explicit AtExit(Release release) : release_(std::move(release)) {}
  AtExit(const AtExit&) = delete;
  AtExit& operator=(const AtExit&) = delete;
  ~AtExit() { release_(); }

 private:
  Release release_;
};

// Gives a lambda to the library, whose callbacks take their context first or last. An exception must not
// cross the library, so it cancels the call and waits for rethrow().
template <typename Body>
class Callback {
 public:
  explicit Callback(Body body) : body_(std::move(body)) {}

  template <typename... Args>
  static Status call(void* context, Args... args) noexcept {
    auto& self = *static_cast<Callback*>(context);
    try {
      self.body_(args...);
      return 0;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return static_cast<Status>(Code::kCancel);
    }
  }

  void rethrow() const {
    if (thrown_) std::rethrow_exception(thrown_);
  }

 private:
  Body body_;
  std::exception_ptr thrown_;
};

// libnotes.so, which is never unloaded. Throws Error when it or a function that is not optional is missing.
class Library {
 public:
  explicit Library(std::filesystem::path file);

  // "the message (0x0103)"
  std::string describe(Status status) const;
  // Unless the status is fine, throws TransientError for an outage and else Error: "cannot ACTION: ...".
  void check(Status status, std::string_view action) const;
  std::string to_lmbcs(const std::string& utf8) const;

 private:
  struct Symbol {
    void* address;
    template <typename Function>
    // NOLINTNEXTLINE(google-explicit-constructor): so that each member below names its type once.
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };
  Symbol optional(const char* name) const;
  Symbol required(const char* name) const;

  std::filesystem::path file_;
  void* handle_;

 public:
  using OnMatch = Status (*)(void* context, void* match, void* summary);
  using OnItem = Status (*)(Word spare, Word flags, char* name, Word name_size, void* value, Dword size,
                            void* context);
  using OnBytes = Status (*)(const char* bytes, Dword size, void* context);
  using OnProfile = Status (*)(NotesHandle db, void* context, char* name, Word name_size, char* user,
                               Word user_size, Dword id);

  Status (*init)(int argc, char** argv) = required("NotesInitExtended");
  void (*term)() = required("NotesTerm");
  Status (*switch_id)(char* file, char* password, char* user, Word user_size, Dword flags,
                      void*) = required("SECKFMSwitchToIDFile");
  Word (*load_string)(NotesHandle, Word code, char* out, Word size) = required("OSLoadString");
  Word (*translate)(Word mode, const char* in, Word in_size, char* out, Word size) = required("OSTranslate");
  Status (*construct_path)(const char* port, const char* server, const char* file,
                           char* out) = required("OSPathNetConstruct");

  Status (*db_open)(const char* path, NotesHandle* db) = required("NSFDbOpen");
  Status (*db_close)(NotesHandle db) = required("NSFDbClose");
  void (*db_access)(NotesHandle db, Word* level, Word* flags) = required("NSFDbAccessGet");
  Status (*db_id)(NotesHandle db, TimeDate* id) = required("NSFDbIDGet");
  Status (*db_replica)(NotesHandle db, ReplicaInfo* info) = required("NSFDbReplicaInfoGet");
  Status (*db_modified)(NotesHandle db, TimeDate* data, TimeDate* design) = required("NSFDbModifiedTime");
  Status (*db_build)(NotesHandle db, Word* build) = required("NSFDbGetBuildVersion");
  Status (*db_version)(NotesHandle db, Dword* nine_words) = optional("NSFDbGetMajMinVersion");

  Status (*search)(NotesHandle db, NotesHandle formula, char* view, Word flags, Word classes, TimeDate* since,
                   OnMatch, void* context, TimeDate* until) = required("NSFSearch");
  Status (*search_ext)(NotesHandle db, NotesHandle formula, char* view, Dword flags, Dword flags2,
                       Word classes, TimeDate* since, OnMatch, void* context,
                       TimeDate* until) = optional("NSFSearchExt");
  void (*time_constant)(Word which, TimeDate* out) = required("TimeConstant");
  Status (*modified_ids)(NotesHandle db, Word classes, TimeDate since, TimeDate* until,
                         NotesHandle* table) = required("NSFDbGetModifiedNoteTable");
  Bool (*next_id)(NotesHandle table, Bool first, Dword* id) = required("IDScan");
  Status (*destroy_ids)(NotesHandle table) = required("IDDestroyTable");
  Status (*profiles)(NotesHandle db, const char* name, Word name_size, OnProfile, void* context,
                     Dword) = required("NSFProfileEnum");
  Status (*info_by_id)(NotesHandle db, Dword id, Revision*, TimeDate* modified, Word* note_class,
                       TimeDate* added, Word* responses, Dword* parent) = required("NSFDbGetNoteInfoExt");
  Status (*info_by_unid)(NotesHandle db, void* unid, Dword* id, Revision*, TimeDate* modified,
                         Word* note_class) = required("NSFDbGetNoteInfoByUNID");

  Status (*note_open)(NotesHandle db, Dword id, Dword flags, NotesHandle* note) = required("NSFNoteOpenExt");
  Status (*note_open_soft_deleted)(NotesHandle db, Dword id, Dword,
                                   NotesHandle* note) = optional("NSFNoteOpenSoftDelete");
  Status (*note_close)(NotesHandle note) = required("NSFNoteClose");
  void (*note_info)(NotesHandle note, Word member, void* out) = required("NSFNoteGetInfo");
  Bool (*is_signed_or_sealed)(NotesHandle note, Bool* is_signed,
                              Bool* sealed) = required("NSFNoteIsSignedOrSealed");
  Status (*decrypt)(NotesHandle note, void* id, Dword flags, NotesHandle* cipher, Dword,
                    void*) = required("NSFNoteCipherDecrypt");
  Status (*destroy_cipher)(NotesHandle* cipher) = optional("NSFCipherDestroy");
  Status (*scan_items)(NotesHandle note, OnItem, void* context) = required("NSFItemScan");
  Status (*first_item)(NotesHandle note, const char* name, Word name_size, BlockId* item, Word* type,
                       BlockId* value, Dword* size) = required("NSFItemInfo");
  Status (*next_item)(NotesHandle note, BlockId previous, const char* name, Word name_size, BlockId* item,
                      Word* type, BlockId* value, Dword* size) = required("NSFItemInfoNext");
  Status (*extract)(NotesHandle note, BlockId item, Dword flags, NotesHandle cipher, OnBytes, void* context,
                    Dword, void*) = required("NSFNoteCipherExtractWithCallback");

  Status (*find_design)(NotesHandle db, const char* name, Word note_class,
                        Dword* id) = required("NIFFindDesignNote");
  Status (*agent_open)(NotesHandle db, Dword id, void** agent) = required("AgentOpen");
  void (*agent_close)(void* agent) = required("AgentClose");
  Status (*agent_create_context)(void* agent, void*, Dword flags,
                                 void** context) = required("AgentCreateRunContext");
  void (*agent_destroy_context)(void* context) = required("AgentDestroyRunContext");
  Status (*agent_run)(void* agent, void* context, NotesHandle, Dword flags) = required("AgentRun");
};

}  // namespace notestream::cdc::capi
