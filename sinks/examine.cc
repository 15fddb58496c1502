#include "sinks/examine.h"

#include "sinks/database.h"
#include "sinks/other_records.h"
#include "sinks/progress.h"

namespace notestream::sinks {

std::optional<Contents> examine_target(const SinkOptions& options, std::vector<Finding>& findings) {
  const auto database = open_database(options.url, options.source, Access::kLook);
  findings.push_back({"version", database->version()});
  try {
    if (options.change_tables) database->require_rights();
    findings.push_back({"rights", options.change_tables ? "may create and change tables"
                                                        : "not tested, because of --no-ddl"});
  } catch (const Error& error) {
    findings.push_back({"rights", error.what(), Finding::Level::kFault});
  }
  try {
    if (has_progress(*database)) {
      const Progress progress = read_progress(*database, options.source);
      findings.push_back({"tables", fmt::format("of {}, in format {}", options.source, kTablesFormat)});
      return Contents{.replica_id = progress.replica_id, .bookmark = progress.bookmark};
    }
    findings.push_back({"tables", "none yet"});
  } catch (const Error& error) {
    findings.push_back({"tables", error.what(), Finding::Level::kFault});
  }
  return std::nullopt;
}

Standing inspect_target(const SinkOptions& options) {
  const auto database = open_database(options.url, options.source, Access::kLook);
  if (!has_progress(*database)) return {};
  return {.bookmark = read_progress(*database, options.source).bookmark,
          .dead_letters = count_dead_letters(*database)};
}

}  // namespace notestream::sinks
