// What a service of many databases costs while nothing changes, and how soon it then delivers one edit.

#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/error.h"
#include "tests/bench/cpu_clock.h"
#include "tests/bench/harness.h"
#include "tests/support/environment.h"
#include "tests/support/program.h"
#include "tests/support/sample_file.h"

namespace notestream::bench {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::uint64_t kDocuments = 100;

std::ptrdiff_t count_of(pid_t process, const char* kind) {
  return std::distance(fs::directory_iterator(fmt::format("/proc/{}/{}", process, kind)), {});
}

void run(const Options& options) {
  const std::uint64_t databases = count_option(options, "databases");
  const testing::TempFolder folder;
  const auto file = [&folder](std::uint64_t number) { return folder / fmt::format("db{}.nsf", number); };
  for (std::uint64_t i = 0; i < databases; ++i) testing::publish_samples(file(i), kDocuments);
  const std::string& brokers = options.at("brokers");
  const std::string prefix = testing::unique_name("idle");
  testing::write_file(
      folder / "agent.toml",
      fmt::format("{}\n[[source]]\npath = '*.nsf'\nname = '{}'\n[[target]]\nurl = '{}'\n",
                  brokers.empty() ? "" : fmt::format("brokers = '{}'\npartitions = 1", brokers), prefix,
                  options.at("to")));
  auto command = testing::program({"sync", "--config", "agent.toml", "--follow", "--listen", "0"});
  command.insert(command.begin(), {"prlimit", "--nofile=1024"});
  testing::Process agent(command, folder.path());

  std::ptrdiff_t files = 0;
  std::ptrdiff_t threads = 0;
  const auto watch = [&] {
    files = std::max(files, count_of(agent.id(), "fd"));
    threads = std::max(threads, count_of(agent.id(), "task"));
  };
  const auto applied = [&] {
    const auto status = testing::Process(testing::program({"status", "--json"}), folder.path()).wait();
    const auto sources = nlohmann::json::parse(status.out, nullptr, false);
    std::uint64_t events = 0;
    if (!sources.contains("sources")) return events;
    for (const auto& source : sources.at("sources")) {
      for (const auto& target : source.at("targets")) events += target.at("applied").get<std::uint64_t>();
    }
    return events;
  };
  const auto await = [&](const std::function<bool()>& condition) {
    if (!testing::eventually([&] { return watch(), condition(); }, 10min)) throw Error("{}", agent.err());
  };
  const double load = seconds_of([&] {
    await([&] { return std::this_thread::sleep_for(500ms), applied() == databases * kDocuments; });
  });

  std::this_thread::sleep_for(5s);
  const double before = cpu_seconds(agent.id());
  const double window = seconds_of([&] {
    for (std::uint64_t i = 0; i < 10 * count_option(options, "seconds"); ++i) {
      watch();
      std::this_thread::sleep_for(100ms);
    }
  });
  const double share = (cpu_seconds(agent.id()) - before) / window;

  testing::publish_samples(file(0), kDocuments, 1);
  const double delay =
      seconds_of([&] { await([&] { return agent.err().find(" 1 updated") != std::string::npos; }); });
  await([&] { return applied() == (databases * kDocuments) + 1; });
  agent.signal(SIGTERM);
  report_value("first load", load, "s");
  report_value("idle CPU", 100 * share, "% of a core");
  report_value("an edit is in the log after", delay, "s");
  report_value("peak memory", static_cast<double>(agent.wait().peak_bytes) / 1e6, "MB");
  report_value("most open files", static_cast<double>(files), "");
  report_value("most threads", static_cast<double>(threads), "");
}

const Benchmark kIdle("idle",
                      {{"databases", "300"}, {"seconds", "60"}, {"brokers", ""}, {"to", "sqlite:{name}.db"}},
                      run);

}  // namespace
}  // namespace notestream::bench
