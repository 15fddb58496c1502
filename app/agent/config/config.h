#pragma once

#include <string>
#include <utility>
#include <vector>

#include "app/agent/job.h"

namespace notestream::app {

// The options of a command line, by name and in order. They override the file's keys.
using Overrides = std::vector<std::pair<std::string, std::string>>;

// A configuration file, as it was when it was read.
class Config {
 public:
  // `parts` are those that the command runs. Keys of other parts are checked, and their secrets and files are
  // not touched. Throws UsageError, which names the file and the line.
  Config(const std::filesystem::path& file, unsigned parts, Overrides overrides);
  Config(Config&& other) noexcept;
  Config& operator=(Config&& other) noexcept;
  ~Config();

  // What holds for the whole process, and the defaults.
  const Settings& shared() const;
  // Looks for the files of the patterns again. With kDetector, it records in the state folder which file has
  // which name. --name narrows it to one job, and only kSink or kAnalyze gives jobs their targets.
  Roster roster() const;
  // For a command that must leave the state folder as it is.
  void record_nothing();

 private:
  struct Parsed;
  std::unique_ptr<Parsed> parsed_;
};

}  // namespace notestream::app
