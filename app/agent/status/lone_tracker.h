#pragma once

#include <chrono>
#include <memory>
#include <thread>

#include "app/agent/status/board.h"

namespace notestream::app {

// The board of a process with one job, and a thread that ticks it.
class LoneTracker {
 public:
  LoneTracker(const Job& job, unsigned parts)
      : tracker_(board_.track(job, parts)), ticker_([this](const std::stop_token& stop) {
          for (const Task task(stop); !task.stop_requested(); task.sleep(std::chrono::seconds(1)))
            board_.tick();
        }) {}

  Board& board() { return board_; }
  Tracker& tracker() { return *tracker_; }

 private:
  Board board_;
  std::shared_ptr<Tracker> tracker_;
  std::jthread ticker_;
};

}  // namespace notestream::app
