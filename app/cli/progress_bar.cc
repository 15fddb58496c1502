#include "app/cli/progress_bar.h"

#include <unistd.h>

#include "base/log.h"

namespace notestream::app {
namespace {

// Empty unless the step is under way.
std::string render(const ProgressBar::Step& step) {
  constexpr std::size_t kWidth = 20;
  const std::uint64_t done = step.task->done();
  const std::uint64_t total = step.task->total();
  if (total == 0) return done == 0 ? "" : fmt::format("{} {}  ", step.label, done);
  if (done >= total) return {};
  const double share = static_cast<double>(done) / static_cast<double>(total);
  const std::string filled(static_cast<std::size_t>(share * kWidth), '#');
  return fmt::format("{} [{:.<{}}] {:2}%  ", step.label, filled, kWidth, static_cast<int>(share * 100));
}

}  // namespace

ProgressBar::ProgressBar(std::vector<Step> steps) {
  if (isatty(STDERR_FILENO) == 0) return;
  thread_ = std::jthread([steps = std::move(steps)](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::string line;
      for (const Step& step : steps) line += render(step);
      log::set_status_line(std::move(line));
      Task(stop).sleep(std::chrono::milliseconds(100));
    }
    log::set_status_line({});
  });
}

}  // namespace notestream::app
