#include "tests/app/crash/servers.h"

#include <algorithm>
#include <csignal>
#include <fstream>
#include <sstream>

#include "base/error.h"

namespace notestream::testing {
namespace {

struct ProcessStatus {
  char state = 'X';
  pid_t parent = 0;
};

ProcessStatus status_of(pid_t id) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", id)), line);
  ProcessStatus status;
  std::istringstream(line.substr(line.rfind(')') + 1)) >> status.state >> status.parent;
  return status;
}

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    pid_t id = 0;
    if (std::istringstream(entry.path().filename()) >> id && status_of(id).parent == parent)
      children.push_back(id);
  }
  return children;
}

bool is_gone(pid_t id) { return std::string_view("XZ").find(status_of(id).state) != std::string_view::npos; }

}  // namespace

OwnServers::~OwnServers() { services({"stop"}); }

Finished OwnServers::services(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), source_folder() / "tests/services");
  return Process(arguments, "/", {"NOTESTREAM_TEST_SERVICES=" + folder_.path().string()}).wait();
}

std::string OwnServers::start(const std::string& name) const {
  const Finished started = services({"start", name});
  if (started.status != 0) throw Error("{} did not start: {}", name, started.err);
  const std::string line = started.out.substr(0, started.out.find('\n'));
  return line.substr(line.find('=') + 1);
}

void OwnServers::kill(const std::string& name) const {
  // Not by the script, which would strike long after the moment that the caller chose.
  const pid_t server = std::stoi(read_file(folder_ / name / "pid"));
  // PostgreSQL's backends would outlive their parent and finish their commits. Stopped, it starts no more.
  if (::kill(server, SIGSTOP) != 0) throw Error("{} had ended by itself", name);
  const std::vector<pid_t> children = children_of(server);
  for (const pid_t child : children) ::kill(child, SIGKILL);
  ::kill(server, SIGKILL);
  if (services({"kill", name}).status != 0 ||
      !eventually([&] { return std::ranges::all_of(children, is_gone); })) {
    throw Error("{} outlived its kill", name);
  }
}

}  // namespace notestream::testing
