#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>

#include "tests/app/workspace.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

using Catch::Contains;

// Captures or syncs an export of the first `count` sample orders.
void publish(const Workspace& space, Arguments command, std::uint64_t count, std::uint32_t revision = 0) {
  const SampleDocuments samples(1, 1);
  DxlWriter writer(space.folder / "next", {.number_of_documents = count});
  for (std::uint64_t number = 0; number < count; ++number) writer.add(samples.make(number, revision));
  writer.finish();
  std::filesystem::rename(space.folder / "next", space.folder / "crm.xml");
  if (command.empty()) return;
  command.insert(command.end(), {"crm.xml", "--complete"});
  REQUIRE(space.run(command).status == 0);
}

std::ptrdiff_t lines(const std::string& text) { return std::ranges::count(text, '\n'); }

TEST_CASE("replay repairs rows, and skips nothing that the target lacks") {
  const LogKind log = GENERATE(LogKind::kEmbedded, LogKind::kKafka);
  const auto space = Workspace::create(log, GENERATE(Dialect::kSqlite, Dialect::kPostgresql));
  if (!space) return;
  publish(*space, {"sync"}, 20);
  publish(*space, {"sync"}, 20, 1);
  const auto whole = space->live_values();
  space->sql->rows(R"(DELETE FROM "order" WHERE _unid = (SELECT min(_unid) FROM "order"))");
  space->sql->rows(R"(UPDATE "order" SET _created = NULL)");
  CHECK(space->run({"replay", "--from", "2999-01-01"}).field("applied") == "0");
  CHECK(space->run({"replay", "--from", "beginning"}).field("applied") == "40");
  CHECK(space->live_values() == whole);
  CHECK(space->run({"apply"}).field("applied") == "0");

  publish(*space, {"capture"}, 25, 1);
  const Finished ahead = space->run({"replay", "--from", "2999-01-01"});
  CHECK(ahead.field("applied") == "5");
  CHECK_THAT(ahead.err, Contains("applied too"));
  CHECK_THAT(space->run({"replay", "--from", "1000"}).err, Contains("no offset 1000"));
  CHECK(space->run({"replay"}).status == 2);
}

TEST_CASE("replay refuses a target that was filled from another log") {
  const auto space = Workspace::create();
  publish(*space, {"sync"}, 3);
  publish(*space, {"capture", "--state", "other"}, 3);
  const Finished refused = space->run({"replay", "--from", "0", "--state", "other"});
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Contains("resync"));
  CHECK(space->run({"apply"}).field("applied") == "0");
}

TEST_CASE("a new target catches up from a compacted embedded log, deletions included") {
  const auto space = Workspace::create();
  publish(*space, {"sync"}, 20);
  publish(*space, {"sync"}, 20, 1);
  publish(*space, {"sync"}, 18, 1);
  REQUIRE(space->run({"capture", "crm.xml", "--compact-after", "0"}).status == 0);
  const auto events = space->events();
  CHECK(events.size() == 20);
  CHECK(std::ranges::count(events, v1::DELETE, &Event::operation) == 2);
  const auto whole = space->live_values();
  space->sql = SqlTarget::create(Dialect::kSqlite);
  const Finished replayed = space->run({"replay", "--from", "beginning", "--name", events.front().source()});
  CHECK(replayed.field("applied") == "20");
  CHECK(space->live_values() == whole);
}

TEST_CASE("tail follows an agent in another process") {
  const auto space = Workspace::create(GENERATE(LogKind::kEmbedded, LogKind::kKafka));
  if (!space) return;
  publish(*space, {}, 10);
  const auto agent = space->start({"capture", "crm.xml", "--follow", "--compact-after", "1s"});
  const auto tail = space->start({"tail", "--follow"});
  REQUIRE(eventually([&] { return lines(tail->out()) == 10; }));
  publish(*space, {}, 15);
  REQUIRE(eventually([&] { return lines(tail->out()) == 15; }));
  CHECK(space->run({"tail", "--from", "end"}).out.empty());
  CHECK(lines(space->run({"tail", "--from", "2000-01-01"}).out) == 15);
  CHECK_THAT(space->run({"tail", "--heartbeats"}).out, Contains("HEARTBEAT"));
  tail->signal(SIGTERM);
  CHECK(tail->wait().status == 0);
}

}  // namespace
}  // namespace notestream::testing
