#pragma once

#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "base/log.h"
#include "base/task.h"

namespace notestream {

// Pauses between tries that double up to a ceiling.
class Backoff {
 public:
  using Duration = std::chrono::milliseconds;

  explicit Backoff(Duration first = Duration(100), Duration longest = std::chrono::seconds(30))
      : first_(first), longest_(std::max(first, longest)), next_(first) {}

  Duration next() {
    const Duration pause = next_;
    next_ = std::min(next_ * 2, longest_);
    return pause;
  }

  // The same, and logs the failure with it.
  Duration next_after(const Error& error) {
    const Duration pause = next();
    log::warn("{} (trying again in {:.1f} s)", error.what(), std::chrono::duration<double>(pause).count());
    return pause;
  }

  void reset() { next_ = first_; }

 private:
  Duration first_;
  Duration longest_;
  Duration next_;
};

}  // namespace notestream
