#pragma once

#include "cdc/sources/capi/channel.h"
#include "cdc/sources/capi/host/library.h"

// What the host does with an open database.
namespace notestream::cdc::capi {

struct OpenDatabase {
  const Library& library;
  NotesHandle handle = 0;
};

// What a note's header says. A stub is no failure, but may come without its revision and time.
struct Header {
  Status status = 0;
  Match match;

  bool is_absent() const {
    return code_of(status) == Code::kNotFound || code_of(status) == Code::kInvalidNote;
  }
  bool is_hidden() const { return code_of(status) == Code::kNoAccess; }
  bool failed() const { return code_of(status) != Code::kOk; }
};
Header header_of(const OpenDatabase& db, Dword id);
Header header_of(const OpenDatabase& db, StoredUnid unid);

// Returns the time from which the next search must start.
TimeDate send_matches(const OpenDatabase& db, const Search& search, Channel& channel);
// Throws only for what is no fault of this note.
void send_note(const OpenDatabase& db, const Match& match, bool all_files, Channel& channel);

}  // namespace notestream::cdc::capi
