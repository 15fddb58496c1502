// One suite for both interfaces to a live server, against the double.

#include <catch2/catch.hpp>
#include <csignal>

#include "tests/app/workspace.h"
#include "tests/support/domino/notes_front.h"
#include "tests/support/domino/rest_front.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

using Catch::Contains;
using std::chrono::days;
using std::chrono::hours;
using std::chrono::minutes;

// A Domino behind one of its fronts, and the real program.
class Server {
 public:
  Server(bool rest, std::uint64_t documents) : rest_(rest) {
    for (std::uint64_t number = 0; number < documents; ++number) save(number, "first");
    front_ = rest ? std::unique_ptr<Front>(std::make_unique<RestFront>(domino_))
                  : std::make_unique<NotesFront>(domino_);
  }

  // Changes the Domino, and lets time pass on it.
  template <typename Change>
  void change(Change apply) {
    const std::scoped_lock lock(domino_.mutex);
    apply(domino_);
    domino_.database.clock += minutes(5);
  }

  Unid unid(std::uint64_t number) const { return samples_.unid(number); }

  Document task(std::uint64_t number, const std::string& subject, const std::string& reader = "") const {
    Document document;
    document.set_unid(unid(number).text());
    document.mutable_place()->set_form("Task");
    for (const auto& [name, text] :
         {std::pair("Form", "Task"), {"Subject", subject.c_str()}, {"Team", reader.c_str()}}) {
      Item& item = *document.add_items();
      item.set_name(name);
      item.set_summary(true);
      item.add_texts(text);
    }
    document.mutable_items(2)->set_names(true);
    document.mutable_items(2)->set_readers(true);
    return document;
  }

  void save(std::uint64_t number, const std::string& subject, const std::string& reader = "") {
    change([&](Domino& domino) { domino.database.save(task(number, subject, reader)); });
  }

  Arguments command(const std::string& verb, const Arguments& options) const {
    Arguments arguments = front_->arguments();
    arguments.insert(arguments.begin(), verb);
    arguments.insert(arguments.end(), options.begin(), options.end());
    return arguments;
  }
  Finished sync(const Arguments& options = {}) const {
    return space->run(command("sync", options), front_->environment());
  }
  Finished check() const { return space->run(command("check", {}), front_->environment()); }
  Finished compare(Arguments options = {}) const {
    options.insert(options.end(), {"--compare-every", "0"});
    return sync(options);
  }
  // REST has no stubs, so it finds a deletion only by a comparison.
  Finished sync_deletions() const { return rest_ ? compare() : sync(); }
  std::unique_ptr<Process> start(const Arguments& options) const {
    return std::make_unique<Process>(space->command(command("sync", options)), space->folder.path(),
                                     front_->environment());
  }

  std::string since() const { return space->run({"since"}).field("since"); }
  Cell live() const {
    return space->sql->tables().empty()
               ? "0"
               : space->sql->cell("SELECT count(*) FROM task WHERE _deleted_at IS NULL");
  }
  Cell subject(std::uint64_t number) const {
    return space->sql->cell(fmt::format("SELECT subject FROM task WHERE _unid = '{}'", unid(number).text()));
  }

  std::unique_ptr<Workspace> space = Workspace::create();

 private:
  bool rest_;
  SampleDocuments samples_;
  Domino domino_;
  std::unique_ptr<Front> front_;
};

#define ON_BOTH_INTERFACES(documents)      \
  const bool rest = GENERATE(false, true); \
  CAPTURE(rest);                           \
  Server server(rest, documents)

TEST_CASE("server: S02 a stub that is purged before it is read") {
  ON_BOTH_INTERFACES(5);
  CHECK(server.sync().changes() == "5 0 0");
  server.change([&](Domino& domino) {
    domino.database.remove(server.unid(1));
    domino.database.clock += days(100);
    domino.database.purge_stubs();
  });
  const Finished sync = server.sync_deletions();
  CHECK(sync.changes() == "0 0 1");
  CHECK(sync.field("counts/deletions_without_stub") == "1");
  CHECK(server.subject(1) == std::nullopt);
}

TEST_CASE("server: S03 a document that vanishes with no stub") {
  ON_BOTH_INTERFACES(10);
  server.sync();
  server.change([&](Domino& domino) { domino.database.notes.erase(server.unid(3)); });
  CHECK(server.compare().changes() == "0 0 1");
  CHECK(server.space->events().back().deletion().reason() == Deletion::MISSING);
}

TEST_CASE("server: S04 a deleted document comes back with a lower sequence number") {
  ON_BOTH_INTERFACES(3);
  for (int save = 0; save < 4; ++save) server.save(0, "later");
  server.sync();
  server.change([&](Domino& domino) { domino.database.remove(server.unid(0)); });
  CHECK(server.sync_deletions().changes() == "0 0 1");
  server.change([&](Domino& domino) {
    domino.database.purge_stubs();
    Document stale = server.task(0, "stale");
    stale.set_sequence(3);
    set_timestamp(*stale.mutable_modified(), domino.database.clock - days(1));
    domino.database.replicate(stale);
  });
  CHECK(server.sync().changes() == "1 0 0");
  CHECK(server.space->run({"replay", "--to", server.space->sql->url(), "--from", "beginning"}).status == 0);
  CHECK(server.subject(0) == "stale");
}

TEST_CASE("server: S05 replication delivers an old modification date") {
  ON_BOTH_INTERFACES(2);
  server.sync();
  const Instant edited = std::chrono::sys_days(std::chrono::year(2020) / 3 / 1);
  server.change([&](Domino& domino) {
    Document old = server.task(7, "old");
    old.set_sequence(1);
    set_timestamp(*old.mutable_modified(), edited);
    domino.database.replicate(old);
  });
  const Finished sync = server.sync();
  CHECK(sync.changes() == "1 0 0");
  CHECK_THAT(sync.err, !Contains("compared in full"));
  CHECK(server.space->sql->cell("SELECT _modified FROM task WHERE subject = 'old'") ==
        Time::of(edited).text());
}

TEST_CASE("server: S06 its clock and the agent's disagree") {
  ON_BOTH_INTERFACES(1);
  server.sync();
  std::uint64_t number = 1;
  for (const hours offset : {hours(-2), hours(2), hours(5 * 365 * 24)}) {
    const Instant clock = now() + offset;
    server.change([&](Domino& domino) { domino.database.clock = clock; });
    server.save(number++, "new");
    CHECK(server.sync().changes() == "1 0 0");
    const std::string since = server.since();
    const Instant position = parse_typed_instant(since.substr(1, since.size() - 2)).value_or(Instant());
    CHECK(std::chrono::abs(position - clock) < minutes(15));
    CHECK(server.sync().changes() == "0 0 0");
  }
}

TEST_CASE("server: S07 the database is restored from a backup, while the clock goes on") {
  ON_BOTH_INTERFACES(3);
  NotesModel backup;
  server.change([&](Domino& domino) { backup = domino.database; });
  server.sync();
  server.change([&](Domino& domino) { domino.database.remove(server.unid(2)); });
  server.save(0, "edited");
  server.save(9, "created");
  CHECK(server.sync_deletions().changes() == "1 1 1");
  server.change([&](Domino& domino) {
    backup.clock = domino.database.clock;
    domino.database = backup;
  });
  const Finished sync = server.sync();
  CHECK(sync.changes() == "1 1 1");
  CHECK_THAT(sync.err, Contains("restore"));
  CHECK(Cells{server.subject(0), server.subject(9), server.subject(2)} ==
        Cells{"first", std::nullopt, "first"});
}

TEST_CASE("server: S08 documents that the login can no longer read are not deleted") {
  ON_BOTH_INTERFACES(0);
  const std::uint64_t hidden = GENERATE(900, 3);
  server.change([](Domino& domino) { domino.roles = {"[Sales]"}; });
  for (std::uint64_t number = 0; number < 1000; ++number)
    server.save(number, "first", number < hidden ? "[Sales]" : "");
  CHECK(server.sync().changes() == "1000 0 0");

  server.change([](Domino& domino) { domino.roles.clear(); });
  for (int run = 0; run < 2; ++run) {
    const Finished blind = server.compare();
    CHECK(blind.changes() == "0 0 0");
    CHECK_THAT(blind.err, Contains(fmt::format("{} ", hidden)) && Contains("--accept-missing"));
  }
  server.save(1, "edited while hidden", "[Sales]");
  server.sync();
  server.change([](Domino& domino) { domino.roles = {"[Sales]"}; });
  CHECK(server.compare().changes() == "0 1 0");
  CHECK(server.subject(1) == "edited while hidden");

  server.change([](Domino& domino) { domino.roles.clear(); });
  CHECK(server.compare({"--accept-missing"}).changes() == fmt::format("0 0 {}", hidden));
}

TEST_CASE("server: Depositor or No Access is an error, not an empty database") {
  ON_BOTH_INTERFACES(3);
  server.sync();
  const int level = GENERATE(0, 1);
  server.change([level](Domino& domino) { domino.access_level = level; });
  const Finished sync = server.compare({"--accept-missing"});
  CHECK(sync.status == 1);
  CHECK_THAT(sync.err, Contains("Reader"));
  CHECK(server.live() == "3");
}

TEST_CASE("server: S11 many changes share one timestamp, and the agent is killed") {
  ON_BOTH_INTERFACES(0);
  server.change([&](Domino& domino) {
    domino.database.tick = {};
    for (std::uint64_t number = 0; number < 1000; ++number) domino.database.save(server.task(number, "bulk"));
  });
  {
    const auto agent = server.start({"--batch-size", "100"});
    REQUIRE(eventually([&] {
      return std::filesystem::exists(server.space->folder / ".notestream") && server.live() != "0";
    }));
  }
  CHECK(server.sync({"--batch-size", "100"}).status == 0);
  CHECK(server.live() == "1000");
}

TEST_CASE("server: S12 it is down, then breaks off a listing, then recovers") {
  ON_BOTH_INTERFACES(8);
  server.sync();
  const std::string since = server.since();
  for (std::uint64_t number = 0; number < 8; ++number) server.save(number, "second");
  server.change([](Domino& domino) { domino.down = true; });
  CHECK(server.compare().status == 1);
  CHECK(server.since() == since);
  server.change([](Domino& domino) {
    domino.down = false;
    domino.break_listing_after = 4;
  });
  // The source may try again by itself.
  const Finished broken = server.compare();
  CHECK(broken.field("deleted") == "0");
  if (broken.status != 0) CHECK(server.since() == since);
  CHECK(server.sync().status == 0);
  CHECK(server.space->sql->cell("SELECT count(*) FROM task WHERE subject = 'second'") == "8");
  CHECK(server.space->events().size() == 16);
}

TEST_CASE("server: S19 a document that cannot be read is named, and is tried again") {
  ON_BOTH_INTERFACES(100);
  server.change([&](Domino& domino) { domino.unreadable = {server.unid(59)}; });
  const Finished sync = server.sync();
  CHECK(sync.status == 1);
  CHECK(sync.changes() == "99 0 0");
  CHECK(sync.field("failed") == "1");
  CHECK_THAT(sync.err, Contains(server.unid(59).text()));
  CHECK(server.since() == "null");
  server.change([](Domino& domino) { domino.unreadable.clear(); });
  CHECK(server.sync().changes() == "1 0 0");
}

TEST_CASE("server: the agent runs after changes, and stays due when it fails") {
  ON_BOTH_INTERFACES(2);
  const Arguments execute = {"--execute", "Notify"};
  CHECK(server.sync(execute).field("counts/agent_runs") == "1");
  CHECK(server.sync(execute).field("counts").find("agent_runs") == std::string::npos);

  server.save(0, "second");
  server.change([](Domino& domino) { domino.agents_fail = true; });
  const Finished failed = server.sync(execute);
  CHECK(failed.status == 1);
  CHECK_THAT(failed.err, Contains("Notify"));
  CHECK(server.subject(0) == "second");

  server.change([](Domino& domino) {
    domino.agents_fail = false;
    domino.agent_runs.clear();
  });
  CHECK(server.sync(execute).changes() == "0 0 0");
  server.change([](Domino& domino) { CHECK(domino.agent_runs == std::vector<std::string>{"Notify"}); });
}

TEST_CASE("server: a follower delivers saves, and check describes the server") {
  ON_BOTH_INTERFACES(2);
  const auto agent = server.start({"--follow", "--interval", "50ms"});
  REQUIRE(eventually([&] { return server.live() == "2"; }));
  server.save(5, "new");
  CHECK(eventually([&] { return server.live() == "3"; }));
  agent->signal(SIGTERM);
  CHECK(agent->wait().status == 0);

  const Finished check = server.check();
  CHECK_THAT(check.out, Contains("C125000000000001") && Contains("version") && Contains("access_level") &&
                            Contains("clock_difference"));
  if (!rest) CHECK_THAT(check.out, Contains("purge_interval"));
}

}  // namespace
}  // namespace notestream::testing
