#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tests/support/notes_model.h"

// A double of a Domino server: one model behind two fronts. It follows the vendor's references, and has never
// been compared with a real server.
namespace notestream::testing {

struct Domino {
  // The fronts serve on threads of their own, so hold this while you use the rest.
  std::mutex mutex;

  // Its clock is the server's too.
  NotesModel database;
  int purge_interval_days = 90;

  std::string user = "CN=Sync Agent/O=Example";
  std::string password = "correct horse";
  int access_level = 2;  // 0 No Access, 1 Depositor, 2 Reader, up to 6 Manager.
  std::set<std::string> roles;

  // Every call fails as if the server could not be reached.
  bool down = false;
  // The next listing breaks off after so many notes. A front resets this when it has done so.
  std::optional<std::size_t> break_listing_after;
  // These are listed, but reading one fails.
  std::set<Unid> unreadable;

  std::set<std::string> agents = {"Notify"};
  bool agents_fail = false;
  std::vector<std::string> agent_runs;

  // By the access level and the document's Readers and Authors items.
  bool can_read(const Document& document) const;
};

// Serves a Domino, which must outlive it, on loopback.
class Front {
 public:
  virtual ~Front() = default;
  // The source's URL, then the options that it needs.
  virtual std::vector<std::string> arguments() const = 0;
  // NAME=value entries for the program, with the password that the Domino had at first.
  virtual std::vector<std::string> environment() const = 0;
};

}  // namespace notestream::testing
