#pragma once

#include <memory>
#include <string>

#include "app/agent/status/board.h"

namespace notestream::app {

// Serves the board read-only, on threads of its own, for as long as it lives.
class WebServer {
 public:
  // `listen` is the value of --listen. Throws UsageError for a wrong one, and Error when it cannot bind.
  WebServer(const std::string& listen, const Board& board);
  ~WebServer();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace notestream::app
