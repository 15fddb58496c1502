#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "app/agent/status/status.h"

namespace notestream::app {

// Throughput and lag of the whole process over the last half hour, for the page's charts.
class History {
 public:
  static constexpr std::chrono::seconds kInterval{2};
  static constexpr std::size_t kCapacity = 900;

  struct Sample {
    double seconds = 0;   // Since the history began.
    double captured = 0;  // Events a second, since the sample before.
    double applied = 0;   // Likewise.
    std::uint64_t lag = 0;
  };

  // `seconds` must grow from call to call, and start above 0.
  void add(double seconds, const std::vector<SourceStatus>& sources);
  // Oldest first.
  const std::deque<Sample>& samples() const { return samples_; }

 private:
  struct Counts {
    std::uint64_t captured = 0;
    std::uint64_t applied = 0;
  };

  std::deque<Sample> samples_;
  // By source, so that one which a reload removes or restarts does not hide the work of the others.
  std::map<std::string, Counts> counts_;
};

}  // namespace notestream::app
