#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "base/file.h"

namespace notestream::testing {

struct Finished {
  int status = 0;  // 128 plus the signal's number when one ended it.
  std::string out;
  std::string err;
  std::size_t peak_bytes = 0;

  // A member of the JSON object on standard output, as JSON.
  std::string field(std::string_view name) const;
  // "created updated deleted", from that object.
  std::string changes() const;
};

// A child process, killed with this object if it still runs.
class Process {
 public:
  // `command[0]` is looked up in PATH. `environment` holds further NAME=value entries.
  Process(std::vector<std::string> command, const std::filesystem::path& folder,
          const std::vector<std::string>& environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void signal(int number) const;
  Finished wait();
  // What it has printed so far.
  std::string out() const;
  std::string err() const;
  pid_t id() const { return id_; }

 private:
  File out_;
  File err_;
  pid_t id_ = -1;
};

// The built program, then `arguments`.
std::vector<std::string> program(std::vector<std::string> arguments);

// False when the condition did not come true in time.
bool eventually(const std::function<bool()>& condition,
                std::chrono::seconds patience = std::chrono::seconds(60));

}  // namespace notestream::testing
