#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/finding.h"
#include "base/tally.h"
#include "base/task.h"
#include "proto/event.h"
#include "proto/time.h"
#include "proto/unid.h"

// A source lists and reads notes. What counts as a change is the detector's decision.
namespace notestream::cdc {

// What a database says of itself. A part that the source cannot tell is empty.
struct Database {
  std::string replica_id;
  std::string database_id;                          // Tells one replica's file from another's.
  std::optional<Instant> time;                      // Its own clock; for a file, its last change.
  std::optional<Instant> purge_cutoff;              // Older deletion stubs may be gone.
  std::optional<std::chrono::days> purge_interval;  // How long a stub is kept at least.
  // Two fingerprints: of what decides which documents the source can see (level, roles, groups), and of what
  // decides how an unchanged document reads (a schema).
  std::string access;
  std::string shape;
};

// Trying again could lock the account, so nothing does.
class LoginRefused : public Error {
 public:
  using Error::Error;
};

// A document, a profile or a deletion stub, as far as a listing knows it.
struct Note {
  enum class State : std::uint8_t { kLive, kStub, kSoftDeleted, kHidden };

  Unid unid;
  State state = State::kLive;
  std::uint32_t sequence = 0;
  std::optional<Instant> sequence_time;     // The last edit or the deletion, on any replica.
  std::optional<Instant> modified_in_file;  // What the since-timestamp is compared with.
  // False where the content can change while the three values above stay, as in an edited export.
  bool revision_is_reliable = true;
};

// Receives a scan, on the thread that called scan(). Its exceptions pass through the source.
class Visitor {
 public:
  virtual ~Visitor() = default;
  // Called for each note. True, only ever for a live one, asks for one of the two calls below before the
  // scan ends, unless the note is deleted meanwhile.
  virtual bool listed(const Note& note) = 0;
  // The visitor may change the document or swap it with another; the source clears and reuses it.
  virtual void read(const Note& note, Document& document) = 0;
  virtual void unreadable(const Note& note, std::string_view reason) = 0;
};

// Without either member, a scan lists every note. With them it lists at least those that were modified in the
// file at or after `since`, or that differ from when `cursor` was given out.
struct ScanRequest {
  std::optional<Instant> since;
  std::string cursor;
  // A server also lists this note if it has it, however old.
  std::optional<Unid> also;
};

struct ScanResult {
  // Every note that the source holds was listed, whatever the request.
  bool listed_all = false;
  // Why the source may lack documents that still exist, as a clause: "the file was copied while open". Empty
  // when it is known to be complete.
  std::string incomplete;
  // False where a complete listing of the documents may still leave profiles out.
  bool covers_profiles = true;
  // The next since-timestamp, by the database's clock. Absent to leave it alone.
  std::optional<Instant> until;
  // For the next request. Only the source knows its meaning, and takes one that it does not know as empty.
  std::string cursor;
  // How many live notes the whole database holds, where a scan knows that without listing them all.
  std::optional<std::uint64_t> live_notes;
  Tally tally;
};

// A form as its designer made it.
struct FormDesign {
  struct Field {
    std::string name;
    Item::Type type = Item::TEXT;
  };
  std::vector<std::string> names;  // Documents carry the last of them, or any other.
  std::vector<Field> fields;       // Those that are stored, its subforms' too.
};

// For one thread. Each run calls open() and then scan(), perhaps more than once.
class Source {
 public:
  virtual ~Source() = default;
  // Cheap. Meets the database afresh, since a file may have been replaced. Throws Error for bad input.
  virtual Database open() = 0;
  // Throws Error when the listing could not be finished or the file changed meanwhile, and Stopped on
  // request.
  virtual ScanResult scan(const ScanRequest& request, Visitor& visitor, Task& task) = 0;
  // During a scan: throws TransientError when what it has given so far may be a mix of two files.
  virtual void throw_if_changed() const {}
  // After open(). Nothing when the source cannot read designs.
  virtual std::optional<std::vector<FormDesign>> designs(Task& /*task*/) { return std::nullopt; }
  // How far a poll must look back by default: zero where the cursor is exact.
  virtual Hundredths grace() const { return {}; }

  // The rest is for servers, which are written to while they are read and show a login only what it may see.
  // Their open() proves the access, and throws Error below Reader.
  virtual bool is_server() const { return false; }
  // Looks up notes that a listing lacked, and removes from `unids` those that exist after all.
  virtual void keep_only_absent(std::vector<Unid>& /*unids*/, Task& /*task*/) {}
  // Waits for the agent. Throws Error when it fails.
  virtual void run_agent(const std::string& /*name*/, Task& /*task*/) {}
  // What `check` prints after open(), besides the replica ID.
  virtual std::vector<Finding> examine(Task& /*task*/) { return {}; }
};

struct SourceOptions {
  std::string location;           // A path or a URL.
  std::filesystem::path scratch;  // For temporary files. It exists by the time of scan().
  bool complete = false;          // The user vouches that an export holds every document.
  // False allows a source to save itself the reading of attachments. The caller drops any that it still
  // gives.
  bool attachments = true;

  // For servers.
  std::string user;
  std::string password;
  std::chrono::milliseconds timeout = std::chrono::minutes(5);  // For one call that makes no progress.
  std::stop_token stop;                                         // Ends a wait in open().
  struct Rest {
    std::filesystem::path ca_file;
    std::string mode;  // The schema's form mode. Empty for the source's choice.
    int parallel = 4;
  } rest;
  struct NotesApi {
    std::filesystem::path program_folder;  // Holds libnotes.so. Empty for the usual place.
    std::filesystem::path ini_file;
    std::filesystem::path id_file;
  } notes;
};

// Picks the source by the location, and opens nothing yet. Throws UsageError for a wrong URL.
std::unique_ptr<Source> make_source(const SourceOptions& options);

}  // namespace notestream::cdc
