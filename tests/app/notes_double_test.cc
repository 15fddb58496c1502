// The double of the Notes C API itself: a test that passes against it means something only if its traps work.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <cstring>
#include <thread>

#include "tests/support/domino/notes_front.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

using U16 = std::uint16_t;
using U32 = std::uint32_t;

struct Found {
  U32 id = 0;
  U16 note_class = 0;
  std::uint8_t flags = 0;
};

// Three documents behind the library, which is loaded into this process.
class Library {
 public:
  explicit Library(const NotesOptions& options = {}) : front(domino, options) {
    for (int number = 0; number < 3; ++number) domino.database.save(samples.make(number));
    setenv("NOTES_DOUBLE_SOCKET", front.socket().c_str(), 1);
    handle_ = dlopen((front.program_folder() / "libnotes.so").c_str(), RTLD_NOW);
    REQUIRE(handle_ != nullptr);
    REQUIRE(call("NotesInitExtended", 0, nullptr) == 0);
    REQUIRE(call("SECKFMSwitchToIDFile", front.id_file().c_str(), "correct horse", nullptr, U16{0}, 8U,
                 nullptr) == 0);
    REQUIRE(call("NSFDbOpen", "hub!!apps/crm.nsf", &database) == 0);
  }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() {
    if (!ended_) end();
  }

  void end() {
    call("NSFDbClose", database);
    call<void>("NotesTerm");
    ended_ = true;
  }

  bool has(const char* name) const { return dlsym(handle_, name) != nullptr; }
  template <typename Result = U16, typename... Arguments>
  Result call(const char* name, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(dlsym(handle_, name))(arguments...);
  }

  // With all versions and deletions.
  U16 search(std::uint64_t* since = nullptr) {
    found.clear();
    const auto receive = +[](void* context, char* match, void*) -> U16 {
      Found& entry = static_cast<std::vector<Found>*>(context)->emplace_back();
      std::memcpy(&entry.id, match + 16, 4);
      std::memcpy(&entry.note_class, match + 48, 2);
      entry.flags = match[50];
      return reinterpret_cast<std::uintptr_t>(match) % 2 == 1 ? 0 : 1;
    };
    return call("NSFSearch", database, 0U, nullptr, U16{0x11}, U16{1}, since, receive, &found, &until);
  }

  SampleDocuments samples;
  Domino domino;
  NotesFront front;
  U32 database = 0;
  std::vector<Found> found;
  std::uint64_t until = 0;

 private:
  void* handle_ = nullptr;
  bool ended_ = false;
};

template <typename Work>
bool aborts(Work work) {
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGABRT, SIG_DFL);
    close(STDERR_FILENO);
    work();
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

TEST_CASE("the Notes double repeats, breaks off and lists by its switches") {
  const bool on = GENERATE(true, false);
  Library notes({.since_is_inclusive = on, .has_search_ext = on});
  CHECK(notes.has("NSFSearchExt") == on);
  REQUIRE(notes.search() == 0);
  CHECK(notes.found.size() == 4);
  std::uint64_t since = notes.until;
  REQUIRE(notes.search(&since) == 0);
  CHECK(notes.found.size() == (on ? 1 : 0));

  U32 table = 0;
  CHECK(notes.call("NSFDbGetModifiedNoteTable", notes.database, U16{1}, since + 1, &notes.until, &table) ==
        0x423C);

  notes.domino.database.remove(notes.samples.unid(2), cdc::Note::State::kSoftDeleted);
  REQUIRE(notes.search(&since) == 0);
  REQUIRE(notes.found.size() == 1);
  CHECK(notes.found[0].note_class == 0x8001);
  CHECK(notes.found[0].flags == 0x10);

  notes.domino.break_listing_after = 2;
  CHECK(notes.search() == 0x4807);
  CHECK(notes.found.size() == 2);
  CHECK(notes.search() == 0);
}

TEST_CASE("the Notes double injects faults, deletes before an open and counts leaks") {
  Library notes;
  REQUIRE(notes.search() == 0);
  const auto open = [&](int index) {
    U32 note = 0;
    return notes.call("NSFNoteOpenExt", notes.database, notes.found.at(index).id, 0U, &note);
  };
  notes.front.inject({.kind = NotesFault::Kind::kStatus,
                      .function = "NSFNoteOpenExt",
                      .note = std::next(notes.domino.database.notes.begin())->first,
                      .status = 0x19D});
  CHECK(open(0) == 0);
  CHECK(open(1) == 0x19D);
  CHECK(open(1) == 0);
  notes.front.before_open([&](const Unid& unid) { notes.domino.database.remove(unid); });
  CHECK(open(2) == 0x4225);
  notes.end();
  CHECK(notes.front.leaked_handles() == 2);
}

TEST_CASE("the Notes double aborts on misuse and on demand") {
  Library notes;
  CHECK(aborts([&] { notes.call("NSFNoteClose", notes.database); }));
  notes.front.inject({.function = "NSFSearch"});
  CHECK(aborts([&] { notes.search(); }));
  CHECK(notes.search() == 0);
  // The sanitizers do not allow a new thread after a fork, so the fork comes second.
  bool aborted = false;
  std::thread([&] { aborted = aborts([&] { notes.search(); }); }).join();
  CHECK(aborted);
  CHECK(notes.front.misuses() ==
        std::vector<std::string>{"NSFNoteClose: a bad handle", "NSFSearch: the thread is not initialised"});
}

}  // namespace
}  // namespace notestream::testing
