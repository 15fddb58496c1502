// Every real file, through the whole program. The readers' own tests check the values.

#include <catch2/catch.hpp>
#include <set>

#include "tests/app/workspace.h"

namespace notestream::testing {
namespace {

std::set<std::string> live_unids(const std::map<std::string, std::string>& values) {
  std::set<std::string> unids;
  for (const auto& [key, value] : values) {
    if (key.ends_with("/_unid")) unids.insert(value);
  }
  return unids;
}

TEST_CASE("every real file gives a row for each document, the same in every database, and then no event") {
  const auto files = corpus(GENERATE("nsf", "dxl"));
  if (!files) return;
  for (const auto& entry : std::filesystem::directory_iterator(*files)) {
    const std::string name = entry.path().filename();
    if (entry.is_directory() || name.ends_with(".tsv")) continue;
    // The history has a test of its own.
    if (name.starts_with("apiug-") && name != "apiug-01.nsf") continue;
    CAPTURE(name);
    const auto sqlite = Workspace::create(LogKind::kEmbedded, Dialect::kSqlite);
    const auto postgresql = Workspace::create(LogKind::kEmbedded, Dialect::kPostgresql);
    const auto mysql = Workspace::create(LogKind::kEmbedded, Dialect::kMysql);
    if (!postgresql || !mysql) return;
    const Finished sync = sqlite->run({"sync", entry.path()});
    CAPTURE(sync.err);
    if (name == "apisupp.nsf" || name == "empty-01.nsf") {
      CHECK(sync.status == 1);
      continue;
    }
    REQUIRE(sync.status == 0);
    REQUIRE(postgresql->run({"sync", entry.path()}).status == 0);
    const auto values = sqlite->live_values();
    CHECK(std::to_string(live_unids(values).size()) == sync.field("created"));
    CHECK(values == postgresql->live_values());
    REQUIRE(mysql->run({"sync", entry.path()}).status == 0);
    CHECK(values == mysql->live_values());
    CHECK(sqlite->run({"sync", entry.path()}).changes() == "0 0 0");
  }
}

}  // namespace
}  // namespace notestream::testing
