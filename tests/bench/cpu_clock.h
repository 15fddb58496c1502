#pragma once

#include <sys/types.h>

#include <ctime>

#include "base/error.h"

namespace notestream::bench {

// Of all threads of a running process.
inline double cpu_seconds(pid_t process) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &time) != 0)
    throw Error("the agent has ended");
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

}  // namespace notestream::bench
