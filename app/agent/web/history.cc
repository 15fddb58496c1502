#include "app/agent/web/history.h"

#include <utility>

namespace notestream::app {
namespace {

// A count that fell has started again from 0.
double growth(std::uint64_t before, std::uint64_t after) {
  return static_cast<double>(after < before ? after : after - before);
}

}  // namespace

void History::add(double seconds, const std::vector<SourceStatus>& sources) {
  const double elapsed = seconds - (samples_.empty() ? 0 : samples_.back().seconds);
  auto earlier = std::exchange(counts_, {});
  Sample sample{.seconds = seconds};
  for (const SourceStatus& source : sources) {
    Counts& counts = counts_[source.name];
    counts.captured = source.changes.total();
    for (const TargetStatus& target : source.targets) {
      counts.applied += target.applied;
      sample.lag += target.lag.value_or(0);
    }
    const Counts& before = earlier[source.name];
    sample.captured += growth(before.captured, counts.captured) / elapsed;
    sample.applied += growth(before.applied, counts.applied) / elapsed;
  }
  if (samples_.size() == kCapacity) samples_.pop_front();
  samples_.push_back(sample);
}

}  // namespace notestream::app
