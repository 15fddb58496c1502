#include "tests/bench/results.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tests/bench/harness.h"

namespace notestream::bench {
namespace {

using Json = nlohmann::ordered_json;

// A ratio's `values` are its samples' own ratios. A plain value has no yardstick.
struct Series {
  std::string benchmark;
  std::string what;
  std::string yardstick;
  std::string unit;
  std::vector<double> values;
  std::vector<double> rates;
  std::vector<double> yardstick_rates;
  std::size_t peak_bytes = 0;
};

struct Results {
  std::string benchmark;
  std::vector<Series> all;
};

Results& results() {
  static Results instance;
  return instance;
}

Series& series_of(const std::string& what, const std::string& yardstick) {
  Results& kept = results();
  const auto found = std::ranges::find_if(kept.all, [&](const Series& series) {
    return series.benchmark == kept.benchmark && series.what == what && series.yardstick == yardstick;
  });
  if (found != kept.all.end()) return *found;
  return kept.all.emplace_back(Series{.benchmark = kept.benchmark, .what = what, .yardstick = yardstick});
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Json json_of(const Series& series) {
  Json json{{"benchmark", series.benchmark}, {"what", series.what}};
  if (series.yardstick.empty()) {
    json["value"] = median(series.values);
    json["unit"] = series.unit;
  } else {
    json["rate"] = median(series.rates);
    if (series.peak_bytes > 0) json["peak_bytes"] = series.peak_bytes;
    json["yardstick"] = series.yardstick;
    json["yardstick_rate"] = median(series.yardstick_rates);
    json["ratio"] = median(series.values);
  }
  json["samples"] = series.values;
  return json;
}

std::string line_of(const Series& series) {
  const auto [least, most] = std::ranges::minmax(series.values);
  const std::string figure = fmt::format("{:.4g}{} ({:.4g} to {:.4g})", median(series.values),
                                         series.unit.empty() ? "" : " " + series.unit, least, most);
  if (series.yardstick.empty()) return fmt::format("{:<48} {}", series.what, figure);
  return fmt::format("{:<48} {:>8.0f}/s {:>7}  {:<24} {:>8.0f}/s  ratio {}", series.what,
                     median(series.rates),
                     series.peak_bytes > 0 ? fmt::format("{} MB", series.peak_bytes / 1'000'000) : "",
                     series.yardstick, median(series.yardstick_rates), figure);
}

}  // namespace

void begin_results(const std::string& benchmark) { results().benchmark = benchmark; }

void report(const std::string& what, std::uint64_t count, const Measured& product,
            const std::string& yardstick, double yardstick_seconds) {
  Series& series = series_of(what, yardstick);
  series.values.push_back(yardstick_seconds / product.seconds);
  series.rates.push_back(static_cast<double>(count) / product.seconds);
  series.yardstick_rates.push_back(static_cast<double>(count) / yardstick_seconds);
  series.peak_bytes = std::max(series.peak_bytes, product.peak_bytes);
  fmt::print(stderr, "so far: {}\n", line_of(series));
}

void report_value(const std::string& what, double value, const std::string& unit) {
  Series& series = series_of(what, "");
  series.unit = unit;
  series.values.push_back(value);
  fmt::print(stderr, "so far: {}\n", line_of(series));
}

void print_results(bool json) {
  Json entries = Json::array();
  for (const Series& series : results().all) {
    entries.push_back(json_of(series));
    if (!json) fmt::print("{}\n", line_of(series));
  }
  if (json) fmt::print("{}\n", Json{{"results", entries}}.dump(2));
}

}  // namespace notestream::bench
