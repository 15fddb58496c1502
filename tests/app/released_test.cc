// What each release stored must open, whole, in this one. docs/development.md says how to add a release.

#include <catch2/catch.hpp>

#include "tests/app/workspace.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

TEST_CASE("the state, events and tables of every release go on in this one") {
  int releases = 0;
  for (const fs::path& archive : fs::directory_iterator(source_folder() / "tests/released")) {
    CAPTURE(archive);
    ++releases;
    const TempFolder folder;
    REQUIRE(Process({"tar", "-xzf", archive, "--no-same-owner"}, folder.path()).wait().status == 0);
    const auto succeed = [&folder](Arguments arguments) {
      arguments.emplace_back("--json");
      Finished finished = Process(program(std::move(arguments)), folder.path()).wait();
      CAPTURE(finished.err);
      REQUIRE(finished.status == 0);
      return finished;
    };
    CHECK_THAT(succeed({"status"}).out, Contains(R"("documents":4)"));
    CHECK(succeed({"since", "--name", "crm"}).field("since") == R"("2025-02-12T09:01:15.72Z")");
    CHECK(succeed({"apply", "--name", "crm", "--to", "sqlite:new.db"}).field("applied") == "4");
    for (const char* target : {"sqlite:crm.db", "sqlite:new.db"})
      succeed({"verify", "crm.dxl", "--to", target});
    CHECK(succeed({"sync", "crm.dxl"}).changes() == "0 0 0");

    fs::copy_file(source_folder() / "docs/examples/crm-2.dxl", folder / "crm.dxl",
                  fs::copy_options::overwrite_existing);
    const Finished changed = succeed({"sync", "crm.dxl"});
    CHECK(changed.changes() == "1 1 1");
    CHECK(changed.field("applied") == "3");
    succeed({"verify", "crm.dxl"});
  }
  CHECK(releases > 0);
}

}  // namespace
}  // namespace notestream::testing
