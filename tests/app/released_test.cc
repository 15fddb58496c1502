// What each release stored must open, whole, in this one. docs/development.md says how to add a release.

#include <catch2/catch.hpp>
#include <regex>

#include "tests/app/workspace.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

// One release's archive, unpacked.
class Release {
 public:
  explicit Release(const fs::path& archive) { succeed({"tar", "-xzf", archive, "--no-same-owner"}); }

  Finished succeed(const Arguments& command) const {
    Finished finished = Process(command, folder_.path()).wait();
    CAPTURE(command, finished.err);
    REQUIRE(finished.status == 0);
    return finished;
  }

  Finished run(Arguments arguments) const {
    arguments.emplace_back("--json");
    return succeed(program(std::move(arguments)));
  }

  void check_that_it_goes_on(const std::string& url) const {
    run({"verify", "crm.dxl", "--to", url});
    const Finished unchanged = run({"sync", "crm.dxl", "--to", url});
    CHECK(unchanged.changes() == "0 0 0");
    CHECK(unchanged.field("applied") == "0");

    fs::copy_file(source_folder() / "docs/examples/crm-2.dxl", folder_ / "crm.dxl",
                  fs::copy_options::overwrite_existing);
    const Finished changed = run({"sync", "crm.dxl", "--to", url});
    CHECK(changed.changes() == "1 1 1");
    CHECK(changed.field("applied") == "3");
    run({"verify", "crm.dxl", "--to", url});
  }

 private:
  TempFolder folder_;
};

void for_each_release(const std::function<void(const Release&)>& visit) {
  int releases = 0;
  for (const fs::path& archive : fs::directory_iterator(source_folder() / "tests/released")) {
    CAPTURE(archive);
    ++releases;
    visit(Release(archive));
  }
  CHECK(releases > 0);
}

TEST_CASE("the state, events and SQLite tables of every release go on in this one") {
  for_each_release([](const Release& release) {
    CHECK_THAT(release.run({"status"}).out, Contains(R"("documents":4)"));
    CHECK(release.run({"since", "--name", "crm"}).field("since") == R"("2025-02-12T09:01:15.72Z")");
    CHECK(release.run({"apply", "--name", "crm", "--to", "sqlite:new.db"}).field("applied") == "4");
    release.run({"verify", "crm.dxl", "--to", "sqlite:new.db"});
    release.check_that_it_goes_on("sqlite:crm.db");
  });
}

TEST_CASE("the PostgreSQL tables of every release go on in this one") {
  const auto server = SqlTarget::create(Dialect::kPostgresql);
  if (!server) return;
  for_each_release([&server](const Release& release) {
    server->rows("CREATE DATABASE " + server->source());
    const std::string url = server->url() + "?dbname=" + server->source();
    release.succeed({"psql", "--set=ON_ERROR_STOP=1", "--file=postgresql.sql", url});
    release.check_that_it_goes_on(url);
    server->rows("DROP DATABASE " + server->source() + " WITH (FORCE)");
  });
}

TEST_CASE("the MySQL tables of every release go on in this one") {
  for_each_release([](const Release& release) {
    const auto server = SqlTarget::create(Dialect::kMysql);
    if (!server) return;
    server->rows("CREATE DATABASE " + server->source());
    const std::string url = server->url();
    std::smatch parts;
    REQUIRE(std::regex_match(url, parts, std::regex("(mysql://(.+)@(.+):([0-9]+))(.*)")));
    release.succeed({"mariadb", "--user", parts[2], "--host", parts[3], "--port", parts[4], "--execute",
                     "source mysql.sql", server->source()});
    release.check_that_it_goes_on(parts.str(1) + '/' + server->source() + parts.str(5));
  });
}

}  // namespace
}  // namespace notestream::testing
