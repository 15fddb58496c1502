// A real ENOSPC under the state folder and under SQLite.

#include <sys/mount.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "tests/app/crash/history.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

// False in the first process, which runs the whole test again in one that may mount.
bool in_own_mount_namespace() {
  if (std::getenv("NOTESTREAM_TEST_MAY_MOUNT") != nullptr) return true;
  if (Process({"unshare", "--map-root-user", "--mount", "true"}, "/").wait().status != 0) {
    fmt::print("SKIPPED: needs user namespaces\n");
    return false;
  }
  const Finished inner = Process({"unshare", "--map-root-user", "--mount", fs::read_symlink("/proc/self/exe"),
                                  Catch::getResultCapture().getCurrentTestName()},
                                 "/", {"NOTESTREAM_TEST_MAY_MOUNT=1"})
                             .wait();
  INFO(inner.out << inner.err);
  CHECK(inner.status == 0);
  CHECK(inner.out.find("All tests passed") != std::string::npos);
  return false;
}

class SmallDisk {
 public:
  explicit SmallDisk(fs::path folder) : folder_(std::move(folder)) {
    fs::create_directory(folder_);
    REQUIRE(mount("tmpfs", folder_.c_str(), "tmpfs", 0, "size=24m,mode=700") == 0);
  }
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;
  ~SmallDisk() { umount2(folder_.c_str(), MNT_DETACH); }

  void fill(std::size_t spare) const {
    write_file(folder_ / "ballast", std::string(fs::space(folder_).available - spare, 'x'));
  }
  void free() const { fs::remove(folder_ / "ballast"); }

 private:
  fs::path folder_;
};

struct FullDisk {
  explicit FullDisk(const std::string& under)
      : folder(under == "state" ? space->folder / ".notestream"
                                : fs::path(space->sql->url().substr(std::size("sqlite"))).parent_path()) {
    database.publish(file);
  }

  void change() {
    database.edit(1);
    database.publish(file);
  }

  std::unique_ptr<Workspace> space = Workspace::create();
  EditedDatabase database{1, 1500};
  std::string file = space->folder / "crm.nsf";
  fs::path folder;
  SmallDisk disk{folder};
};

auto says_full() { return Contains("the disk is full, so free some space"); }

TEST_CASE("crash: a full disk fails the run and loses nothing") {
  if (!in_own_mount_namespace()) return;
  const std::string under = GENERATE("state", "sqlite");
  const bool first_run = GENERATE(true, false);
  const std::size_t spare = GENERATE(0U, 40'000U, 400'000U);
  CAPTURE(under, first_run, spare);
  FullDisk test(under);
  if (!first_run) {
    require_sync(*test.space, test.database, test.file);
    // Opening the state again turns its journals into tables, which would free space later.
    test.space->run({"sync", test.file});
  }
  test.change();
  test.disk.fill(spare);
  const Finished full = test.space->run({"sync", test.file});
  CHECK(full.status == 1);
  CHECK_THAT(full.err, says_full() && Contains(test.folder.filename()));
  test.disk.free();
  require_sync(*test.space, test.database, test.file);
}

TEST_CASE("crash: --follow outlasts a full disk") {
  if (!in_own_mount_namespace()) return;
  const std::string under = GENERATE("state", "sqlite");
  const std::size_t spare = GENERATE(0U, 40'000U, 400'000U);
  CAPTURE(under, spare);
  FullDisk test(under);
  // Apart, so that SQLite's journal has no room to spare from the first load.
  require_sync(*test.space, test.database, test.file);
  const auto sync = test.space->start({"sync", test.file, "--follow", "--interval", "100ms"});
  test.database.edit(0);
  test.database.publish(test.file);
  REQUIRE(lasting_difference(*test.space, test.database) == "");

  test.disk.fill(spare);
  test.change();
  const auto failed_twice = [&] {
    const std::string err = sync->err();
    return err.find("trying again") != err.rfind("trying again");
  };
  CHECK(eventually(failed_twice, std::chrono::seconds(20)));
  CHECK_THAT(sync->err(), says_full());
  test.disk.free();
  const std::string difference = lasting_difference(*test.space, test.database);
  CAPTURE(sync->err());
  REQUIRE(difference == "");
  sync->signal(SIGTERM);
  CHECK(sync->wait().status == 0);
  test.change();
  require_sync(*test.space, test.database, test.file);
}

}  // namespace
}  // namespace notestream::testing
