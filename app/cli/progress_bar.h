#pragma once

#include <string>
#include <thread>
#include <vector>

#include "base/task.h"

namespace notestream::app {

// Shows how far the tasks are while it lives, if standard error is a terminal.
class ProgressBar {
 public:
  struct Step {
    std::string label;
    const Task* task;
  };

  explicit ProgressBar(std::vector<Step> steps);

 private:
  std::jthread thread_;
};

}  // namespace notestream::app
