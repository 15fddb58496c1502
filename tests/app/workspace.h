#pragma once

#include <fmt/core.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/event.h"
#include "tests/support/environment.h"
#include "tests/support/program.h"
#include "tests/support/sql_target.h"

namespace notestream::testing {

using Arguments = std::vector<std::string>;

enum class LogKind : std::uint8_t { kEmbedded, kKafka };

// A folder in which the real program runs, with one source name, one log and one target.
class Workspace {
 public:
  // Null when a server is not there: the test is then marked as skipped, and must return.
  static std::unique_ptr<Workspace> create(LogKind log = LogKind::kEmbedded,
                                           Dialect dialect = Dialect::kSqlite);

  // The command line, with --json and those of --name, --brokers and --to that the command takes and lacks.
  Arguments command(Arguments arguments) const;
  Finished run(Arguments arguments, const Arguments& environment = {}) const;
  std::unique_ptr<Process> start(Arguments arguments) const;

  // Copies a file over `name` in the folder.
  void place(const std::filesystem::path& file, const std::string& name) const;
  // What `tail` prints.
  std::vector<Event> events() const;
  // Every value that is not NULL of every live row, by "table/UNID/column", but for _version.
  std::map<std::string, std::string> live_values() const;

  TempFolder folder;
  std::unique_ptr<SqlTarget> sql;
  std::string brokers;
};

}  // namespace notestream::testing
