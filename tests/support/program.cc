#include "tests/support/program.h"

#include <fcntl.h>
#include <simdjson.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>
#include <utility>

#include "base/error.h"
#include "tests/support/environment.h"

namespace notestream::testing {
namespace {

std::string content(const File& file) {
  std::string text(file.size(), '\0');
  text.resize(file.read_at(0, text));
  return text;
}

}  // namespace

std::string Finished::field(std::string_view name) const {
  simdjson::dom::parser parser;
  simdjson::dom::element value;
  if (parser.parse(out).at_pointer(fmt::format("/{}", name)).get(value) != simdjson::SUCCESS) {
    return fmt::format("no {} in: {}{}", name, out, err);
  }
  return simdjson::minify(value);
}

std::string Finished::changes() const {
  return fmt::format("{} {} {}", field("created"), field("updated"), field("deleted"));
}

Process::Process(std::vector<std::string> command, const std::filesystem::path& folder,
                 const std::vector<std::string>& environment)
    : out_(File::temporary(std::filesystem::temp_directory_path())),
      err_(File::temporary(std::filesystem::temp_directory_path())) {
  command.insert(command.begin(), environment.begin(), environment.end());
  command.insert(command.begin(), {"env", "--chdir", folder.string()});
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out_.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err_.descriptor(), STDERR_FILENO);
  const int error = posix_spawnp(&id_, "env", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error("cannot start a process: error {}", error);
}

Process::~Process() {
  if (id_ < 0) return;
  signal(SIGKILL);
  waitpid(id_, nullptr, 0);
}

void Process::signal(int number) const {
  if (id_ > 0) kill(id_, number);
}

Finished Process::wait() {
  int status = 0;
  rusage usage{};
  wait4(std::exchange(id_, -1), &status, 0, &usage);
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          .out = out(),
          .err = err(),
          .peak_bytes = static_cast<std::size_t>(usage.ru_maxrss) * 1024};
}

std::string Process::out() const { return content(out_); }
std::string Process::err() const { return content(err_); }

std::vector<std::string> program(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), build_folder() / "notestream");
  return arguments;
}

bool eventually(const std::function<bool()>& condition, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

}  // namespace notestream::testing
