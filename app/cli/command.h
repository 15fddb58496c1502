#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <string_view>

#include "app/agent/config/config.h"
#include "app/agent/settings.h"

namespace notestream::app {

struct Call {
  Settings settings;
  std::string argument;  // What follows the command, unless that is a source.
  std::stop_token stop;
  Overrides overrides;  // The options as they were given.
};

// A command with kSource among its parts takes SOURCE. Its failure is an exception.
struct Command {
  std::string_view name;
  std::string_view help;
  unsigned parts;
  void (*run)(Call&);
  std::string_view argument = {};
  std::string_view argument_help = {};
  bool needs_source = true;
  // With --config, it reads the file itself and takes every source. Any other gets the settings of one.
  bool takes_all_sources = false;
};

Command sync_command();
Command capture_command();
Command apply_command();
Command tail_command();
Command replay_command();
Command resync_command();
Command since_command();
Command verify_command();
Command analyze_command();
Command export_command();
Command status_command();
Command check_command();

// The whole program. Returns its exit status.
int run_command_line(int argc, const char* const* argv, const std::stop_token& stop);

}  // namespace notestream::app
