#pragma once

#include <string>

#include "tests/support/environment.h"
#include "tests/support/program.h"

namespace notestream::testing {

// Servers of tests/services that no other test uses. They end with this object.
class OwnServers {
 public:
  OwnServers() = default;
  OwnServers(const OwnServers&) = delete;
  OwnServers& operator=(const OwnServers&) = delete;
  ~OwnServers();

  // Returns the address once the server is ready. After a kill it has the same data and port.
  std::string start(const std::string& name) const;
  // SIGKILL to the server and all its children at once. Returns when they are gone.
  void kill(const std::string& name) const;

 private:
  Finished services(std::vector<std::string> arguments) const;

  TempFolder folder_;
};

}  // namespace notestream::testing
