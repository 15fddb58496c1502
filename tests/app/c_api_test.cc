#include <catch2/catch.hpp>
#include <csignal>
#include <fstream>
#include <sstream>

#include "tests/app/workspace.h"
#include "tests/support/domino/load.h"
#include "tests/support/domino/notes_front.h"
#include "tests/support/notes_encoding.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

using Catch::Contains;
using Listed = NotesOptions::Listed;
using Fault = NotesFault::Kind;
using State = cdc::Note::State;

const SampleDocuments& samples() {
  static const SampleDocuments kSamples(1, 1);
  return kSamples;
}

Unid unid(std::uint64_t number) { return samples().unid(number); }

Item& add_text(Document& document, const std::string& name, const std::string& text) {
  Item& item = *document.add_items();
  item.set_name(name);
  item.add_texts(text);
  item.set_summary(true);
  return item;
}

void attach(Document& document, const std::string& name, const std::string& content) {
  Attachment& attachment = *document.add_attachments();
  attachment.set_name(name);
  attachment.set_content(content);
  attachment.set_size(content.size());
}

// A server with some documents, and a folder to run the program in.
struct Site {
  explicit Site(const NotesOptions& options = {}, std::uint64_t documents = 20) : front(domino, options) {
    for (std::uint64_t i = 0; i < documents; ++i) save(samples().make(i));
  }

  template <typename Change>
  void change(Change how) {
    const std::scoped_lock lock(domino.mutex);
    how(domino.database);
  }
  void save(const Document& document) {
    change([&](NotesModel& model) { model.save(document); });
  }

  Arguments arguments(const std::string& verb, const Arguments& more) const {
    Arguments all = front.arguments();
    all.insert(all.begin(), verb);
    all.insert(all.end(), more.begin(), more.end());
    return all;
  }
  Finished sync(const Arguments& more = {}) const {
    return space->run(arguments("sync", more), front.environment());
  }
  std::unique_ptr<Process> follow(Arguments more = {}) const {
    more.insert(more.end(), {"--follow", "--interval", "20ms"});
    return std::make_unique<Process>(space->command(arguments("sync", more)), space->folder.path(),
                                     front.environment());
  }
  std::string since() const { return space->run({"since"}).out; }

  void check_clean() const {
    CHECK(front.leaked_handles() == 0);
    CHECK(front.most_open_handles() <= 4);
    CHECK(front.misuses().empty());
  }

  Domino domino;
  NotesFront front;
  std::unique_ptr<Workspace> space = Workspace::create();
};

std::string read_proc(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// Zero while there is none.
pid_t child_of(const Process& parent) {
  for (const auto& thread : std::filesystem::directory_iterator(fmt::format("/proc/{}/task", parent.id()))) {
    if (const std::string ids = read_proc(thread.path() / "children"); !ids.empty()) return std::stoi(ids);
  }
  return 0;
}

TEST_CASE("C API: a poll reads only what changed, whether or not since is inclusive") {
  const bool inclusive = GENERATE(true, false);
  Site site({.server = inclusive ? "hub" : "",
             .since_is_inclusive = inclusive,
             .empty_table_sets_until = inclusive,
             .has_search_ext = inclusive});
  CHECK(site.sync().changes() == "20 0 0");
  CHECK(site.front.calls("NSFNoteOpenExt") == 20);  // The search repeated some.

  site.change([](NotesModel& model) {
    model.tick = {};  // Stamped exactly with the since-timestamp.
    model.save(samples().make(1, 1));
    model.tick = Hundredths(1);
    model.save(samples().make(20));
    model.remove(unid(2), State::kSoftDeleted);
    model.remove(unid(3));
  });
  CHECK(site.sync().changes() == "1 1 2");
  site.change([](NotesModel& model) { model.clock += std::chrono::seconds(1); });
  for (int idle = 0; idle < 2; ++idle) {
    const Finished poll = site.sync();
    CHECK(poll.changes() == "0 0 0");
    CHECK_THAT(poll.err, !Contains("compared in full"));
  }
  CHECK(site.front.calls("NSFNoteOpenExt") == 22);
  std::map<std::string, Deletion::Reason> reasons;
  for (const Event& event : site.space->events()) {
    if (event.has_deletion()) reasons[event.document().unid()] = event.deletion().reason();
  }
  CHECK(reasons ==
        decltype(reasons){{unid(2).text(), Deletion::SOFT_DELETION}, {unid(3).text(), Deletion::STUB}});
  site.check_clean();
}

TEST_CASE("C API: a hidden document is kept, however the library tells of it") {
  const Listed listed = GENERATE(Listed::kNot, Listed::kAsNonMatch, Listed::kFlagged);
  const auto [in_table, refused] =
      GENERATE(table<bool, bool>({{false, false}, {false, true}, {true, false}, {true, true}}));
  Site site({.hidden = listed, .table_has_hidden = in_table, .info_refuses_hidden = refused}, 3);
  REQUIRE(site.sync().changes() == "3 0 0");
  Document hidden = samples().make(1, 1);
  add_text(hidden, "DocReaders", "[Board]").set_readers(true);
  site.save(hidden);
  site.change([](NotesModel& model) { model.notes.erase(unid(0)); });
  const Finished compared = site.sync({"--compare-every", "0s"});
  CHECK(compared.changes() == "0 0 1");
  CHECK_THAT(compared.err, Contains("kept 1 documents"));
  site.check_clean();
}

TEST_CASE("C API: a document with a large summary arrives, however a search treats it") {
  const auto [has_ext, listed] = GENERATE(table<bool, Listed>({{true, Listed::kNot},
                                                               {false, Listed::kNot},
                                                               {false, Listed::kAsNonMatch},
                                                               {false, Listed::kFlagged}}));
  Site site({.large_summary = listed,
             .table_has_large_summaries = !has_ext && listed == Listed::kNot,
             .has_search_ext = has_ext},
            1);
  for (const std::uint32_t revision : {0U, 1U}) {
    Document large = samples().make(1, revision);
    for (const char* name : {"A", "B", "C"}) add_text(large, name, std::string(30'000, 'x'));
    site.save(large);
    CHECK(site.sync().changes() == (revision == 0 ? "2 0 0" : "0 1 0"));
  }
  site.check_clean();
}

TEST_CASE("C API: a document that goes between the search and its reading is deleted") {
  const State how = GENERATE(State::kStub, State::kSoftDeleted, State::kLive);
  Site site({}, 3);
  REQUIRE(site.sync().status == 0);
  site.save(samples().make(0, 1));
  site.save(samples().make(1, 1));
  site.front.before_open([&site, how, done = false](const Unid& opened) mutable {
    if (opened != unid(0) || std::exchange(done, true)) return;
    if (how == State::kLive) {
      site.domino.database.notes.erase(opened);
    } else {
      site.domino.database.remove(opened, how);
    }
  });
  CHECK(site.sync().changes() == (how == State::kLive ? "0 1 0" : "0 1 1"));
  CHECK(site.sync().changes() == (how == State::kLive ? "0 0 1" : "0 0 0"));
  const std::vector<Event> events = site.space->events();
  const auto deletion = std::ranges::find_if(events, &Event::has_deletion);
  REQUIRE(deletion != events.end());
  CHECK((deletion->deletion().reason() == Deletion::SOFT_DELETION) == (how == State::kSoftDeleted));
  site.check_clean();
}

TEST_CASE("C API: a library that fails in one document holds back no other") {
  const Fault kind = GENERATE(Fault::kAbort, Fault::kHang, Fault::kPrompt, Fault::kStatus);
  Site site({}, 1);
  REQUIRE(site.sync().status == 0);
  const std::string since = site.since();
  for (std::uint64_t i = 1; i <= 9; ++i) site.save(samples().make(i));
  site.front.inject({.kind = kind, .function = "NSFNoteOpenExt", .note = unid(5), .status = 0x4227});
  const Finished failed = site.sync({"--timeout", "1s"});
  CHECK(failed.status == 1);
  CHECK(failed.changes() == "8 0 0");
  CHECK_THAT(failed.err, Contains("cannot read document " + unid(5).text()));
  CHECK(site.since() == since);
  CHECK(site.sync().changes() == "1 0 0");
}

TEST_CASE("C API: a library that fails elsewhere fails the run, and loses nothing") {
  const auto [kind, function, message] = GENERATE(table<Fault, std::string, std::string>({
      {Fault::kAbort, "NSFSearchExt", "crashed with signal 6"},
      {Fault::kHang, "NSFSearchExt", "no progress for 1s"},
      {Fault::kPrompt, "NSFDbOpen", "no progress for 1s"},
      {Fault::kStatus, "NSFProfileEnum", "cannot list the profile documents"},
      {Fault::kStatus, "NSFNoteOpenExt", "cannot read the documents"},
  }));
  Site site({}, 1);
  REQUIRE(site.sync().status == 0);
  const std::string since = site.since();
  site.save(samples().make(1));
  site.front.inject({.kind = kind, .function = function, .status = 0x4807});
  const Finished failed = site.sync({"--timeout", "1s"});
  CHECK(failed.status == 1);
  CHECK_THAT(failed.err, Contains(message));
  CHECK(site.since() == since);
  CHECK(site.sync().changes() == "1 0 0");
}

TEST_CASE(
    "C API: following restarts the library, which never outlives the agent or sees the password in its "
    "environment") {
  Site site({}, 1);
  const auto agent = site.follow();
  REQUIRE(eventually([&] { return site.front.calls("NSFSearchExt") > 5; }));
  site.front.inject({.kind = Fault::kAbort, .function = "NSFSearchExt"});
  REQUIRE(eventually([&] { return site.front.calls("SECKFMSwitchToIDFile") == 2; }));
  site.save(samples().make(1));
  REQUIRE(eventually([&] { return site.space->events().size() == 2; }));
  site.check_clean();

  const std::filesystem::path child = fmt::format("/proc/{}", child_of(*agent));
  const std::string shown = read_proc(child / "environ") + read_proc(child / "cmdline");
  CHECK_THAT(shown, Contains("Notes_ExecDirectory=") && !Contains(site.domino.password));
  CHECK(std::filesystem::read_symlink(child / "fd" / "0") == "/dev/null");

  const std::uint64_t agents = site.front.calls("NSFDbOpen");
  site.front.inject({.kind = Fault::kHang, .function = "NSFDbOpen"});
  REQUIRE(eventually([&] { return site.front.calls("NSFDbOpen") > agents; }));
  agent->signal(SIGKILL);
  agent->wait();
  CHECK(eventually([&] { return read_proc(child / "cmdline").empty(); }));
}

TEST_CASE("C API: a wrong password is tried once") {
  Site site;
  site.domino.password = "another one";
  const Finished refused = site.follow()->wait();
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Contains("does not unlock the ID file") && !Contains("correct horse"));
  CHECK(site.front.calls("SECKFMSwitchToIDFile") == 1);
}

TEST_CASE("C API: a wrong setup gets a line that says what to change") {
  Site site({}, 0);
  const std::string url = site.front.url();
  const std::string folder = site.front.program_folder();
  const auto error_of = [&](const Arguments& arguments) {
    const Finished failed = site.space->run(arguments, site.front.environment());
    CHECK(failed.status != 0);
    return failed.err;
  };
  CHECK_THAT(error_of({"sync", url, "--notes-dir", "."}),
             Contains("cannot load the Notes library") && Contains("--notes-dir"));
  std::istringstream maps(read_proc("/proc/self/maps"));
  std::string other_library;
  while (maps >> other_library && other_library.find("/libm.so") == std::string::npos) {
  }
  std::filesystem::create_symlink(other_library, site.space->folder / "libnotes.so");
  CHECK_THAT(error_of({"sync", url, "--notes-dir", "."}), Contains("has no function NotesInitExtended"));
  CHECK_THAT(error_of({"sync", url, "--notes-dir", folder, "--id-file", "no.id"}),
             Contains("no.id is not a file"));
  CHECK_THAT(error_of({"sync", url, "--notes-dir", folder, "--timeout", "1s"}), Contains("pass --id-file"));
  CHECK_THAT(
      error_of({"sync", "notes://hub/no.nsf", "--notes-dir", folder, "--id-file", site.front.id_file()}),
      Contains("no such database"));
  CHECK_THAT(error_of({"sync", "notes://hub"}), Contains("name the database"));
  CHECK_THAT(error_of({"sync", "notes://a:hunter2@hub/a.nsf"}),
             Contains("takes no login") && !Contains("hunter2"));
  for (const int level : {0, 1}) {
    site.change([&](NotesModel&) { site.domino.access_level = level; });
    CHECK_THAT(error_of(site.arguments("sync", {})), Contains("give it Reader access"));
  }
}

TEST_CASE("C API: encrypted content is decrypted where the ID has the key, and else marked") {
  const bool has_key = GENERATE(true, false);
  Site site({.sealed = {unid(0)}, .id_has_key = has_key}, 0);
  Document document = samples().make(0);
  add_text(document, "Salary", "high").set_seal(true);
  attach(document, "offer.txt", "terms");
  site.save(document);
  REQUIRE(site.sync().changes() == "1 0 0");
  const Document read = site.space->events().front().document();
  REQUIRE(find_item(read, "Salary") != nullptr);
  REQUIRE(read.attachments_size() == 1);
  CHECK(find_item(read, "Salary")->unavailable() == (has_key ? v1::AVAILABLE : v1::ENCRYPTED));
  CHECK(read.attachments(0).unavailable() == (has_key ? v1::AVAILABLE : v1::ENCRYPTED));
  CHECK(read.attachments(0).content() == (has_key ? "terms" : ""));
  site.check_clean();
}

TEST_CASE("C API: an attachment that fails once is read by the next run") {
  Site site({}, 2);
  Document document = samples().make(2);
  attach(document, "empty.txt", "");
  attach(document, "scan.bin", std::string(700'000, 'x'));
  site.save(document);
  site.front.inject(
      {.kind = Fault::kStatus, .function = "NSFNoteCipherExtractWithCallback", .status = 0x4103});
  CHECK_THAT(site.sync().err, Contains("its attachment 'empty.txt' cannot be read"));
  CHECK(site.sync().changes() == "1 0 0");
  CHECK(site.space->sql->cell("SELECT sum(length(content)) FROM _attachments") == "700000");
  site.check_clean();
}

TEST_CASE("C API: a MIME part is read whether or not its header is padded") {
  const bool padded = GENERATE(false, true);
  const std::string head = "Content-Type: text/plain\r\n\r\n";
  const std::string body = "Delivered on time";
  std::string part(20, '\0');
  put_at<std::uint16_t>(part, 0, 2);
  put_at<std::uint32_t>(part, 2, 2);
  put_at<std::uint8_t>(part, 6, 2);
  put_at<std::uint16_t>(part, 8, head.size() + body.size());
  put_at<std::uint16_t>(part, 12, head.size());
  if (padded) part.insert(16, "??").insert(2, "??");
  Site site({}, 1);
  site.change([&](NotesModel& model) {
    model.notes.at(unid(0)).raw = {{.name = "Body", .type = 0x0019, .value = part + head + body}};
  });
  REQUIRE(site.sync().status == 0);
  CHECK(site.space->sql->cell("SELECT body FROM _no_form") == body);
}

TEST_CASE("C API: a real database gives the same tables as its file") {
  const auto files = corpus("nsf");
  if (!files) return;
  int compared = 0;
  for (const auto& entry : std::filesystem::directory_iterator(*files)) {
    const std::string name = entry.path().filename();
    if (entry.is_directory() || (name.starts_with("apiug-") && name != "apiug-01.nsf")) continue;
    CAPTURE(name);
    const auto file = Workspace::create();
    if (file->run({"sync", entry.path()}).status != 0) continue;
    Site site({.server = ""}, 0);
    site.change([&](NotesModel& model) { load_database(model, entry.path()); });
    const Finished sync = site.sync();
    CAPTURE(sync.err);
    CHECK(sync.status == 0);
    // In parentheses, since a difference would print whole databases.
    CHECK((site.space->live_values() == file->live_values()));
    const std::string attachments = "SELECT _unid, name, size, sha256 FROM _attachments ORDER BY 1, 2";
    if (sync.field("created") != "0")
      CHECK(site.space->sql->rows(attachments) == file->sql->rows(attachments));
    site.check_clean();
    ++compared;
  }
  CHECK(compared > 20);
}

TEST_CASE("C API: a poll finds a changed profile") {
  Site site({}, 2);
  Document profile = samples().make(2);
  profile.mutable_place()->set_kind(Place::PROFILE);
  add_text(profile, "$Name", "$profile_005setup_");
  site.save(profile);
  CHECK(site.sync().changes() == "3 0 0");
  add_text(profile, "Colour", "blue");
  site.save(profile);
  site.save(samples().make(3));
  CHECK(site.sync().changes() == "1 1 0");
  CHECK(site.space->sql->cell("SELECT colour FROM setup__profile") == "blue");
}

TEST_CASE("C API: a listing that is longer than its buffer arrives whole") {
  const Site site({}, 4200);
  CHECK(site.sync().changes() == "4200 0 0");
  site.check_clean();
}

TEST_CASE("C API: check names the level, the purge interval and dangerous replication settings") {
  Site site({.replica_flags = 0x0200}, 1);
  const Finished checked = site.space->run(site.arguments("check", {}), site.front.environment());
  CHECK(checked.status == 0);
  CHECK_THAT(checked.out, Contains("Domino build") && Contains("Reader") && Contains("90 days") &&
                              Contains("clock_difference") && Contains("documents are truncated"));
}

TEST_CASE("C API: an agent runs, and leaks nothing when it fails") {
  Site site({}, 1);
  site.domino.agents_fail = true;
  CHECK_THAT(site.sync({"--execute", "Notify"}).err, Contains("cannot run the agent 'Notify'"));
  site.change([&](NotesModel&) { site.domino.agents_fail = false; });
  CHECK(site.sync({"--execute", "Notify"}).status == 0);
  CHECK(site.domino.agent_runs == Arguments{"Notify"});
  site.check_clean();
}

}  // namespace
}  // namespace notestream::testing
