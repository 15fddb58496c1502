// Every real file, through the whole program. The readers' own tests check the values.

#include <catch2/catch.hpp>
#include <set>

#include "tests/app/workspace.h"

namespace notestream::testing {
namespace {

// None without the corpus, and the test is then marked as skipped.
std::vector<std::filesystem::path> real_files(std::string_view kind) {
  std::vector<std::filesystem::path> files;
  const auto folder = corpus(kind);
  if (!folder) return files;
  for (const auto& entry : std::filesystem::directory_iterator(*folder)) {
    const std::string name = entry.path().filename();
    // The history has a test of its own.
    const bool history = name.starts_with("apiug-") && name != "apiug-01.nsf";
    if (!entry.is_directory() && !name.ends_with(".tsv") && !history) files.push_back(entry.path());
  }
  return files;
}

std::set<std::string> live_unids(const std::map<std::string, std::string>& values) {
  std::set<std::string> unids;
  for (const auto& [key, value] : values) {
    if (key.ends_with("/_unid")) unids.insert(value);
  }
  return unids;
}

void check_verified(const Workspace& workspace, const std::filesystem::path& file, const Finished& sync) {
  const Finished verify = workspace.run({"verify", file});
  CAPTURE(workspace.sql->url(), verify.err);
  CHECK(verify.status == 0);
  CHECK(verify.field("notes") == sync.field("created"));
  CHECK(verify.field("sql") == sync.field("created"));
}

TEST_CASE("every real file gives a row for each document, the same in every database, and then no event") {
  for (const std::filesystem::path& file : real_files(GENERATE("nsf", "dxl"))) {
    const std::string name = file.filename();
    CAPTURE(name);
    const auto sqlite = Workspace::create(LogKind::kEmbedded, Dialect::kSqlite);
    const auto postgresql = Workspace::create(LogKind::kEmbedded, Dialect::kPostgresql);
    const auto mysql = Workspace::create(LogKind::kEmbedded, Dialect::kMysql);
    if (!postgresql || !mysql) return;
    const Finished sync = sqlite->run({"sync", file});
    CAPTURE(sync.err);
    if (name == "apisupp.nsf" || name == "empty-01.nsf") {
      CHECK(sync.status == 1);
      continue;
    }
    REQUIRE(sync.status == 0);
    REQUIRE(postgresql->run({"sync", file}).status == 0);
    const auto values = sqlite->live_values();
    CHECK(std::to_string(live_unids(values).size()) == sync.field("created"));
    CHECK(values == postgresql->live_values());
    REQUIRE(mysql->run({"sync", file}).status == 0);
    CHECK(values == mysql->live_values());
    for (const auto* workspace : {&sqlite, &postgresql, &mysql}) check_verified(**workspace, file, sync);
    CHECK(sqlite->run({"sync", file}).changes() == "0 0 0");
  }
}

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
  for (const std::filesystem::path& file : real_files(GENERATE("nsf", "dxl"))) {
    const std::string name = file.filename();
    const auto sqlserver = Workspace::create(LogKind::kEmbedded, Dialect::kSqlServer);
    if (!sqlserver) return;
    const auto sqlite = Workspace::create(LogKind::kEmbedded, Dialect::kSqlite);
    const Finished sync = sqlserver->run({"sync", file});
    CAPTURE(name, sync.err);
    CHECK(sync.status == sqlite->run({"sync", file}).status);
    if (sync.status != 0) continue;
    CHECK(values_by_form(*sqlserver) == values_by_form(*sqlite));
    check_verified(*sqlserver, file, sync);
  }
}

}  // namespace
}  // namespace notestream::testing
