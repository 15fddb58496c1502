#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <thread>

#include "base/task.h"

namespace notestream::app {

// A stop that comes with another one, or after a time.
class Deadline {
 public:
  Deadline(const std::stop_token& outer, std::optional<std::chrono::milliseconds> after)
      : link_(outer, [this] { stop_.request_stop(); }) {
    if (!after) return;
    timer_ = std::jthread([this, after = *after](const std::stop_token& cancel) {
      Task(cancel).sleep(after);
      if (cancel.stop_requested() || stop_.stop_requested()) return;
      passed_ = true;
      stop_.request_stop();
    });
  }

  std::stop_token token() const { return stop_.get_token(); }
  // Whether it was the time that made the stop.
  bool passed() const { return passed_; }

 private:
  std::stop_source stop_;
  std::atomic<bool> passed_ = false;
  std::stop_callback<std::function<void()>> link_;
  std::jthread timer_;
};

}  // namespace notestream::app
