#include "app/agent/web/health.h"

#include <algorithm>

namespace notestream::app {
namespace {

bool fails(const SourceStatus& source) {
  const auto failing = [](const auto& part) { return part.phase == Phase::kFailing; };
  return failing(source) || (!source.targets.empty() && std::ranges::all_of(source.targets, failing));
}

}  // namespace

bool everything_fails(const std::vector<SourceStatus>& sources) {
  return std::ranges::any_of(sources, fails) && std::ranges::all_of(sources, [](const SourceStatus& source) {
           return source.phase == Phase::kPaused || fails(source);
         });
}

}  // namespace notestream::app
