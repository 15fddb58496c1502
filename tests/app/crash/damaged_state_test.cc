// A damaged or deleted state folder heals, or the run names the command that heals it.

#include <catch2/catch.hpp>
#include <csignal>

#include "tests/app/crash/history.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;

// Each of RocksDB's files of one kind.
void damage(const fs::path& folder, const std::string& kind, const std::string& harm) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().string().find(kind) != std::string::npos && entry.file_size() > 0)
      files.push_back(entry.path());
  }
  REQUIRE(!files.empty());
  for (const fs::path& file : files) {
    std::string bytes = read_file(file);
    if (harm == "flipped") bytes[bytes.size() / 2] ^= 0x55;
    if (harm == "cut") bytes.resize(bytes.size() / 2);
    write_file(file, bytes);
    if (harm == "removed") fs::remove(file);
  }
}

// Runs what the message has between backticks, as a user would.
void follow_advice(const Workspace& space, const Finished& stopped) {
  CAPTURE(stopped.err);
  REQUIRE(stopped.status == 1);
  const std::size_t start = stopped.err.find("`rm -r '.notestream/");
  REQUIRE(start != std::string::npos);
  const std::string command = stopped.err.substr(start + 1, stopped.err.find('`', start + 1) - start - 1);
  REQUIRE(Process({"sh", "-c", command}, space.folder.path()).wait().status == 0);
}

struct Synced {
  // Several runs, since each start turns the journal of the last into a table file.
  Synced() {
    for (int run = 0; run < 3; ++run) {
      change();
      REQUIRE(space->run({"sync", file}).status == 0);
    }
  }

  void change() {
    database.edit(0.3);
    database.publish(file);
  }

  std::unique_ptr<Workspace> space = Workspace::create();
  EditedDatabase database{1, 200};
  std::string file = space->folder / "crm.nsf";
};

TEST_CASE_METHOD(Synced, "crash: a damaged state folder heals or names the cure") {
  const std::string part = GENERATE("ledger", "log");
  const std::string kind = GENERATE(".sst", ".log", "MANIFEST", "CURRENT");
  const std::string harm = GENERATE("flipped", "cut", "removed");
  CAPTURE(part, kind, harm);
  damage(state_of(*space) / part, kind, harm);
  change();
  if (const Finished first = space->run({"sync", file}); first.status != 0) {
    follow_advice(*space, first);
  } else {
    REQUIRE(database.difference(*space->sql) == "");
    // Damage to old records shows only when they are read.
    if (const Finished tail = space->run({"tail"}); tail.status != 0) follow_advice(*space, tail);
  }
  require_sync(*space, database, file);
  CHECK(space->run({"sync", file}).changes() == "0 0 0");
}

TEST_CASE_METHOD(Synced, "crash: a deleted state folder heals") {
  const std::string part = GENERATE("ledger", "log", "");
  CAPTURE(part);
  fs::remove_all(state_of(*space) / part);
  change();
  require_sync(*space, database, file);
}

TEST_CASE_METHOD(Synced, "crash: a state folder that is deleted under --follow stops it and then heals") {
  const std::string part = GENERATE("ledger", "log", "");
  CAPTURE(part);
  const auto sync = space->start({"sync", file, "--follow"});
  change();
  REQUIRE(lasting_difference(*space, database) == "");
  // The program may be writing there still.
  REQUIRE(eventually([&] {
    std::error_code error;
    fs::remove_all(state_of(*space) / part, error);
    return !error;
  }));
  change();
  const bool noticed =
      eventually([&] { return sync->err().find("start the command again") != std::string::npos; },
                 std::chrono::seconds(20));
  CAPTURE(sync->err());
  REQUIRE(noticed);
  REQUIRE(sync->err().find("trying again") == std::string::npos);
  CHECK(sync->wait().status == 1);
  require_sync(*space, database, file);
}

}  // namespace
}  // namespace notestream::testing
