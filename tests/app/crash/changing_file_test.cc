// A source file that is replaced or cut short in the middle of being read.

#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <catch2/catch.hpp>
#include <csignal>
#include <fstream>
#include <thread>
#include <utility>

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

class Accesses {
 public:
  explicit Accesses(const fs::path& file) { inotify_add_watch(events_, file.c_str(), IN_ACCESS); }
  Accesses(const Accesses&) = delete;
  Accesses& operator=(const Accesses&) = delete;
  ~Accesses() { ::close(events_); }

  // Whether the file was read since the last call.
  bool take() const {
    std::array<char, 4096> buffer{};
    return ::read(events_, buffer.data(), buffer.size()) > 0;
  }

 private:
  int events_ = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
};

// Lets the process run in short steps, and leaves it stopped when it has read a third of the file. False
// when one step took it too far, as can happen on a busy machine.
bool pause_while_reading(const Process& process, const fs::path& file) {
  const Accesses accesses(file);
  std::uintmax_t of_file = 0;
  for (std::uintmax_t before = 0;; process.signal(SIGCONT)) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    process.signal(SIGSTOP);
    siginfo_t event{};
    waitid(P_PID, static_cast<id_t>(process.id()), &event, WSTOPPED | WEXITED | WNOWAIT);
    if (event.si_code != CLD_STOPPED) return false;
    // It reads other files too, and a sanitizer reads the program's symbols.
    const std::uintmax_t start = std::exchange(before, bytes_read(process));
    if (accesses.take()) of_file += before - start;
    if (const auto size = fs::file_size(file); of_file > size / 3) return of_file < size * 3 / 4;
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
  for (int tries = 0; !sync || !pause_while_reading(*sync, file); ++tries) {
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
