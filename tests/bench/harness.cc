#include "tests/bench/harness.h"

#include <charconv>
#include <chrono>
#include <cstdio>

#include "base/error.h"
#include "tests/support/program.h"

namespace notestream::bench {
namespace {

struct Entry {
  Options defaults;
  void (*run)(const Options&);
};

std::map<std::string, Entry>& benchmarks() {
  static std::map<std::string, Entry> all;
  return all;
}

[[noreturn]] void throw_usage() {
  std::string usage = "usage:";
  for (const auto& [name, entry] : benchmarks()) {
    usage += "\n  tests/bench/run " + name;
    for (const auto& [option, value] : entry.defaults) usage += fmt::format(" [--{} '{}']", option, value);
  }
  throw UsageError("{}", usage);
}

void run(const std::vector<std::string>& arguments) {
  if (arguments.size() % 2 == 0 || !benchmarks().contains(arguments[0])) throw_usage();
  const Entry& entry = benchmarks().at(arguments[0]);
  Options options = entry.defaults;
  for (std::size_t i = 1; i < arguments.size(); i += 2) {
    if (!arguments[i].starts_with("--") || !options.contains(arguments[i].substr(2))) throw_usage();
    options[arguments[i].substr(2)] = arguments[i + 1];
  }
  entry.run(options);
}

}  // namespace

Benchmark::Benchmark(const std::string& name, Options defaults, void (*run)(const Options&)) {
  benchmarks()[name] = {.defaults = std::move(defaults), .run = run};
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
  testing::Finished finished;
  const double seconds =
      seconds_of([&] { finished = testing::Process(testing::program(arguments), folder).wait(); });
  if (finished.status != 0) throw Error("notestream {} failed: {}", arguments.at(0), finished.err);
  return {.seconds = seconds, .peak_bytes = finished.peak_bytes};
}

void report(const std::string& what, std::uint64_t count, const Measured& product,
            const std::string& yardstick, double yardstick_seconds) {
  const auto units = static_cast<double>(count);
  fmt::print("{:<24} {:>8.0f}/s  {:>4} MB   {:<20} {:>8.0f}/s   ratio {:.2f}\n", what,
             units / product.seconds, product.peak_bytes >> 20U, yardstick, units / yardstick_seconds,
             yardstick_seconds / product.seconds);
  std::fflush(stdout);
}

}  // namespace notestream::bench

int main(int argc, char** argv) {
  try {
    notestream::bench::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return dynamic_cast<const notestream::UsageError*>(&error) != nullptr ? 2 : 1;
  }
}
