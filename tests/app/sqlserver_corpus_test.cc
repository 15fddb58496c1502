#include <catch2/catch.hpp>

#include "tests/app/workspace.h"

namespace notestream::testing {
namespace {

// A wide form is split at another item in each dialect, so `FORM__2/…` counts as `FORM/…`.
std::map<std::string, std::string> values_by_form(const Workspace& workspace) {
  std::map<std::string, std::string> values;
  for (const auto& [key, value] : workspace.live_values()) {
    const std::size_t slash = key.find('/');
    const std::size_t stem = key.find_last_not_of("0123456789", slash - 1) + 1;
    const bool later_part = key.substr(0, stem).ends_with("__");
    values[later_part ? key.substr(0, stem - 2) + key.substr(slash) : key] = value;
  }
  return values;
}

TEST_CASE("every real file gives the same values in SQL Server as in SQLite") {
  const auto files = corpus(GENERATE("nsf", "dxl"));
  if (!files) return;
  for (const auto& entry : std::filesystem::directory_iterator(*files)) {
    const std::string name = entry.path().filename();
    if (entry.is_directory() || name.ends_with(".tsv")) continue;
    if (name.starts_with("apiug-") && name != "apiug-01.nsf") continue;
    const auto sqlserver = Workspace::create(LogKind::kEmbedded, Dialect::kSqlServer);
    if (!sqlserver) return;
    const auto sqlite = Workspace::create(LogKind::kEmbedded, Dialect::kSqlite);
    const Finished sync = sqlserver->run({"sync", entry.path()});
    CAPTURE(name, sync.err);
    CHECK(sync.status == sqlite->run({"sync", entry.path()}).status);
    if (sync.status == 0) CHECK(values_by_form(*sqlserver) == values_by_form(*sqlite));
  }
}

}  // namespace
}  // namespace notestream::testing
