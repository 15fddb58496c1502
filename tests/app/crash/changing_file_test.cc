// A source file that is replaced or cut short in the middle of being read.

#include <sys/wait.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <fstream>
#include <thread>

#include "tests/app/crash/history.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

std::uintmax_t bytes_read(const Process& process) {
  std::string label;
  std::uintmax_t bytes = 0;
  std::ifstream(fmt::format("/proc/{}/io", process.id())) >> label >> bytes;
  return bytes;
}

// Lets the process run in short steps, and leaves it stopped when it has read a third of `size` bytes. False
// when one step took it too far, as can happen on a busy machine.
bool pause_while_reading(const Process& process, std::uintmax_t size) {
  for (;; process.signal(SIGCONT)) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    process.signal(SIGSTOP);
    siginfo_t event{};
    waitid(P_PID, static_cast<id_t>(process.id()), &event, WSTOPPED | WEXITED | WNOWAIT);
    if (event.si_code != CLD_STOPPED) return false;
    if (const auto bytes = bytes_read(process); bytes > size / 3) return bytes < size * 3 / 4;
  }
}

TEST_CASE("crash: a file that changes while it is read fails the run and deletes nothing") {
  const std::string name = GENERATE("crm.nsf", "crm.xml");
  const std::string fault = GENERATE("cut short", "overwritten", "renamed over");
  CAPTURE(name, fault);
  const auto space = Workspace::create();
  const fs::path file = space->folder / name;
  EditedDatabase database(1, 4000);
  database.publish(file);
  require_sync(*space, database, name);

  std::unique_ptr<Process> sync;
  std::string since;
  for (int tries = 0; !sync || !pause_while_reading(*sync, fs::file_size(file)); ++tries) {
    REQUIRE(tries < 20);
    sync.reset();
    database.edit(0.5);
    database.publish(file);
    since = space->run({"since"}).out;
    sync = space->start({"sync", name});
  }
  database.edit(0.5);
  if (fault == "cut short") fs::resize_file(file, fs::file_size(file) / 2);
  if (fault == "overwritten") database.write(file);
  if (fault == "renamed over") database.publish(file);
  sync->signal(SIGCONT);
  const Finished disturbed = sync->wait();
  CHECK(disturbed.status == 1);
  CHECK_THAT(disturbed.err, Contains(name) && Contains("changed while it was"));
  if (fault == "cut short") CHECK(space->run({"sync", name}).status == 1);
  CHECK(space->run({"since"}).out == since);

  database.publish(file);
  require_sync(*space, database, name);
}

}  // namespace
}  // namespace notestream::testing
