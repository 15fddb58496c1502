#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "app/agent/status/record.h"
#include "base/file.h"

namespace notestream::app {

// Shows in one state folder that this process lives. It holds a lock, which the kernel drops however the
// process ends, and which others can see without taking it.
class Presence {
 public:
  // Creates nothing yet.
  Presence(const std::filesystem::path& state, std::string agent);
  Presence(const Presence&) = delete;
  Presence& operator=(const Presence&) = delete;
  ~Presence();

  // Takes the lock, and takes it anew after its file was deleted. True if it did. Throws Error.
  bool hold();
  // Throws Error.
  void publish(const AgentRecord& record);
  // Tells readers that the files are out of date. This needs no room on the disk.
  void set_unsaved(bool unsaved);

 private:
  std::filesystem::path folder_;
  std::string agent_;
  bool state_is_new_;
  std::optional<File> lock_;
  bool unsaved_ = false;
};

std::string new_agent_id();
bool is_alive(const std::filesystem::path& state, const std::string& agent);

// The processes that live, by their ID. Creates and locks nothing. Throws Error.
std::map<std::string, AgentRecord> living_agents(const std::filesystem::path& state);

}  // namespace notestream::app
