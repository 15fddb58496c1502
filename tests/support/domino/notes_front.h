#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tests/support/domino/domino.h"

namespace notestream::testing {

// Most of these are switches for what the vendor's reference leaves open.
struct NotesOptions {
  // Without a server the database is local: no ACL applies, and errors lack the remote bit.
  std::string server = "hub";
  std::string path = "apps/crm.nsf";

  bool since_is_inclusive = true;
  enum class Listed : std::uint8_t { kNot, kAsNonMatch, kFlagged };
  // A document that the user may not read. kFlagged is a non-match with SE_FNOACCESS.
  Listed hidden = Listed::kNot;
  // One with over 64 KB of summary items, in a search without SEARCH2_LARGE_BUCKETS. kFlagged is a match with
  // SE_FLARGESUMMARY.
  Listed large_summary = Listed::kNot;
  bool table_has_hidden = false;
  bool table_has_large_summaries = true;
  // Whether the note info of a hidden document is ERR_NOACCESS.
  bool info_refuses_hidden = false;
  // Whether `until` is set beside ERR_NO_MODIFIED_NOTES.
  bool empty_table_sets_until = false;
  bool has_search_ext = true;

  std::uint16_t replica_flags = 0;  // REPLFLG_ bits.
  // These documents keep their items with the seal flag, and their attachments, from the caller until
  // NSFNoteCipherDecrypt. A document with ENCRYPTED content is sealed for a key that the ID never has.
  std::set<Unid> sealed;
  bool id_has_key = true;
};

struct NotesFault {
  enum class Kind : std::uint8_t {
    kAbort,
    kHang,    // Until the front is destroyed.
    kPrompt,  // Asks for a password on standard output, reads standard input, and hangs.
    kStatus,  // Returns `status`, if the function returns one.
  };
  Kind kind = Kind::kAbort;
  std::string function;      // An exported name. Empty for any.
  std::optional<Unid> note;  // Only in calls about this note.
  int times = 1;
  std::uint16_t status = 0;
};

// The Notes C API: a libnotes.so that reaches the Domino through the Unix socket in the environment variable
// NOTES_DOUBLE_SOCKET, which the process that loads it must inherit. Thread-safe.
//
// Like the real library it aborts on a bad handle, on another thread's handle and on a call from a thread
// that is not initialised, and it prompts if a database is opened while the ID is locked. Matches and values
// are unaligned, and a search without `since` repeats notes. It has no formulas and no MIME conversion.
class NotesFront : public Front {
 public:
  explicit NotesFront(Domino& domino, const NotesOptions& options = {});
  ~NotesFront() override;

  std::vector<std::string> arguments() const override;
  std::vector<std::string> environment() const override;

  // The parts of the above.
  std::string url() const;
  std::filesystem::path program_folder() const;
  std::filesystem::path id_file() const;
  std::filesystem::path socket() const;

  void inject(NotesFault fault);
  void clear_faults();
  // Runs before a note is opened, with the Domino's mutex held: the place to delete it between scan and open.
  void before_open(std::function<void(const Unid&)> hook);

  // Counts the functions that ask the front: not those that only look at an open note, or at memory.
  std::uint64_t calls(const std::string& function) const;
  // Handles that were still open at NotesTerm, in all processes together.
  std::uint64_t leaked_handles() const;
  // The most that one process held at any counted call, which shows a leak without NotesTerm too.
  std::uint64_t most_open_handles() const;
  // Why the library aborted or prompted, other than for an injected fault.
  std::vector<std::string> misuses() const;

 private:
  class Server;
  std::unique_ptr<Server> server_;
};

}  // namespace notestream::testing
