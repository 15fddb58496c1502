#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <stop_token>

#include "base/error.h"

namespace notestream {

// The link between a long piece of work and whoever started it: progress goes out, a stop request comes in.
// Thread-safe.
class Task {
 public:
  Task() = default;
  explicit Task(std::stop_token stop) : stop_(std::move(stop)) {}

  // In any unit. A total of 0 means that it is unknown.
  void report(std::uint64_t done, std::uint64_t total) {
    done_.store(done, std::memory_order_relaxed);
    total_.store(total, std::memory_order_relaxed);
  }
  std::uint64_t done() const { return done_.load(std::memory_order_relaxed); }
  std::uint64_t total() const { return total_.load(std::memory_order_relaxed); }

  bool stop_requested() const { return stop_.stop_requested(); }
  const std::stop_token& stop_token() const { return stop_; }

  void throw_if_stopped() const {
    if (stop_requested()) throw Stopped();
  }

  // Returns early when a stop is requested.
  void sleep(std::chrono::milliseconds duration) const;

 private:
  std::stop_token stop_;
  std::atomic<std::uint64_t> done_ = 0;
  std::atomic<std::uint64_t> total_ = 0;
};

}  // namespace notestream
