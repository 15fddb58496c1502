#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

// A benchmark times the product beside a yardstick in the same run, since only their ratio carries over to
// another machine. It throws when the two did not do the same work.
namespace notestream::bench {

// By name, without the dashes.
using Options = std::map<std::string, std::string>;

enum class Set : std::uint8_t { kOthers, kGoals };

// Define one at namespace scope to add a benchmark. `defaults` names every option that it takes. The goals
// are those that run when none is named.
struct Benchmark {
  Benchmark(const std::string& name, Options defaults, void (*run)(const Options&), Set set = Set::kOthers);
};

std::uint64_t count_option(const Options& options, const std::string& name);

// Calls `sample` --runs times, so that what comes before is prepared once. A benchmark that does not call
// this is repeated as a whole.
void repeat(const std::function<void()>& sample);

struct Measured {
  double seconds = 0;
  std::size_t peak_bytes = 0;  // Of a child process.
};

double seconds_of(const std::function<void()>& work);
// Runs the built program in `folder`, and throws unless it succeeds.
Measured run_program(const std::vector<std::string>& arguments, const std::filesystem::path& folder);

// These two take a sample. At the end, the medians of the samples with the same names are printed.
// Both rates for `count` units of work, their ratio and the product's peak memory.
void report(const std::string& what, std::uint64_t count, const Measured& product,
            const std::string& yardstick, double yardstick_seconds);
void report_value(const std::string& what, double value, const std::string& unit);

}  // namespace notestream::bench
