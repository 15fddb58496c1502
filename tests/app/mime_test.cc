#include <catch2/catch.hpp>

#include "tests/app/workspace.h"

namespace notestream::testing {
namespace {

TEST_CASE("every MIME value of the real files parses in Python and holds its item's text") {
  const TempFolder folder;
  std::string events;
  for (const char* kind : {"nsf", "dxl"}) {
    const auto files = corpus(kind);
    if (!files) return;
    for (const auto& entry : std::filesystem::directory_iterator(*files)) {
      const std::string name = entry.path().filename();
      // The last two are refused.
      if (entry.is_directory() || name.ends_with(".tsv") || name == "apisupp.nsf" || name == "empty-01.nsf")
        continue;
      CAPTURE(name);
      const auto workspace = Workspace::create();
      REQUIRE(workspace->run({"capture", entry.path()}).status == 0);
      const Finished tail = workspace->run({"tail"});
      REQUIRE(tail.status == 0);
      events += tail.out;
    }
  }
  write_file(folder / "events.jsonl", events);
  const Finished check =
      Process({"python3", source_folder() / "tests/app/check_mime.py", "events.jsonl"}, folder.path()).wait();
  CHECK(check.err.empty());
  REQUIRE(check.status == 0);
  CHECK(std::stoi(check.out) > 300);
}

}  // namespace
}  // namespace notestream::testing
