#include "tests/bench/harness.h"

#include <charconv>
#include <chrono>
#include <cstdio>

#include "base/error.h"
#include "tests/bench/results.h"
#include "tests/support/environment.h"
#include "tests/support/program.h"

namespace notestream::bench {
namespace {

struct Entry {
  Options defaults;
  void (*run)(const Options&);
  Set set;
};

std::map<std::string, Entry>& benchmarks() {
  static std::map<std::string, Entry> all;
  return all;
}

struct Repetition {
  std::uint64_t runs = 0;
  bool done = false;
};

Repetition& repetition() {
  static Repetition instance;
  return instance;
}

[[noreturn]] void throw_usage() {
  std::string usage =
      "usage: tests/bench/run [NAME] [--runs 3] [--json] [--OPTION VALUE...]\nWithout a name, the goals (*) "
      "run.";
  for (const auto& [name, entry] : benchmarks()) {
    usage += fmt::format("\n  {} {}", entry.set == Set::kGoals ? '*' : ' ', name);
    for (const auto& [option, value] : entry.defaults) usage += fmt::format(" [--{} '{}']", option, value);
  }
  throw UsageError("{}", usage);
}

// Each chosen benchmark with its options. Throws for an option that none of them takes.
std::map<std::string, Options> choose(const std::string& name, const Options& given) {
  std::map<std::string, Options> chosen;
  for (const auto& [known, entry] : benchmarks()) {
    if (name.empty() ? entry.set == Set::kGoals : name == known) chosen[known] = entry.defaults;
  }
  if (chosen.empty()) throw_usage();
  for (const auto& [option, value] : given) {
    bool taken = option == "runs";
    for (auto& [known, options] : chosen) {
      if (!options.contains(option)) continue;
      options[option] = value;
      taken = true;
    }
    if (!taken) throw_usage();
  }
  return chosen;
}

// False when a benchmark failed. The others still run.
bool run(std::vector<std::string> arguments) {
  const bool json = std::erase(arguments, "--json") > 0;
  const bool named = !arguments.empty() && !arguments[0].starts_with("--");
  Options given{{"runs", "3"}};
  for (std::size_t i = named ? 1 : 0; i < arguments.size(); i += 2) {
    if (!arguments[i].starts_with("--") || i + 1 == arguments.size()) throw_usage();
    given[arguments[i].substr(2)] = arguments[i + 1];
  }
  bool succeeded = true;
  for (const auto& [name, options] : choose(named ? arguments[0] : "", given)) {
    begin_results(name);
    repetition() = {.runs = count_option(given, "runs")};
    try {
      for (std::uint64_t i = 0; i < repetition().runs && !repetition().done; ++i)
        benchmarks().at(name).run(options);
    } catch (const UsageError&) {
      throw;
    } catch (const std::exception& error) {
      fmt::print(stderr, "{} failed: {}\n", name, error.what());
      succeeded = false;
    }
  }
  print_results(json);
  return succeeded;
}

}  // namespace

Benchmark::Benchmark(const std::string& name, Options defaults, void (*run)(const Options&), Set set) {
  benchmarks()[name] = {.defaults = std::move(defaults), .run = run, .set = set};
}

void repeat(const std::function<void()>& sample) {
  repetition().done = true;
  for (std::uint64_t i = 0; i < repetition().runs; ++i) sample();
}

std::uint64_t count_option(const Options& options, const std::string& name) {
  const std::string& text = options.at(name);
  const char* const end = text.data() + text.size();
  std::uint64_t count = 0;
  if (std::from_chars(text.data(), end, count).ptr != end || count == 0) {
    throw UsageError("--{} takes a positive number, not '{}'", name, text);
  }
  return count;
}

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Measured run_program(const std::vector<std::string>& arguments, const std::filesystem::path& folder) {
  // Through GNU time, because Linux starts a child's peak memory at its parent's.
  const testing::TempFolder scratch;
  std::vector<std::string> command = testing::program(arguments);
  command.insert(command.begin(), {"time", "--format=%M", "--output", scratch / "peak"});
  testing::Finished finished;
  const double seconds = seconds_of([&] { finished = testing::Process(command, folder).wait(); });
  if (finished.status != 0) throw Error("notestream {} failed: {}", arguments.at(0), finished.err);
  return {.seconds = seconds, .peak_bytes = std::stoull(testing::read_file(scratch / "peak")) * 1024};
}

}  // namespace notestream::bench

int main(int argc, char** argv) {
  try {
    return notestream::bench::run({argv + 1, argv + argc}) ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return dynamic_cast<const notestream::UsageError*>(&error) != nullptr ? 2 : 1;
  }
}
