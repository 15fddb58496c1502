// One suite for the whole program, on every pairing of log and database.

#include "tests/app/pipeline.h"

#include <simdjson.h>

#include <catch2/catch.hpp>
#include <csignal>

namespace notestream::testing {
namespace {

using Catch::Contains;

std::string expected_changes(const std::filesystem::path& json) {
  simdjson::dom::parser parser;
  const simdjson::dom::element counts = parser.load(json)["changes"]["counts"];
  const auto count = [&](const char* key) {
    return counts[key].is_uint64() ? counts[key].get_uint64().value() : 0;
  };
  return fmt::format("{} {} {}", count("created"), count("updated"),
                     count("deleted") + count("vanished_without_stub"));
}

TEST_CASE("seventeen real states of one database give exactly their changes") {
  const auto files = corpus("nsf");
  if (!files) return;
  EVERY_PIPELINE();
  const std::string times = "SELECT _unid, _created, _modified FROM chapter WHERE _deleted_at IS ";
  std::map<Cell, Cells> last_live;
  for (int step = 2; step <= 18; ++step) {
    CAPTURE(step);
    space->place(*files / fmt::format("apiug-{:02}.nsf", step), "guide.nsf");
    const Finished sync = space->run({"sync", "guide.nsf"});
    REQUIRE(sync.status == 0);
    if (step > 2)
      CHECK(sync.changes() == expected_changes(*files / fmt::format("expected/apiug-{:02}.json", step)));
    for (const Cells& row : space->sql->rows(times + "NULL")) last_live[row[0]] = row;
  }
  CHECK(space->run({"sync", "guide.nsf"}).changes() == "0 0 0");
  CHECK(space->live_values() == fresh_values(*files / "apiug-18.nsf", dialect));

  const std::vector<Cells> deleted = space->sql->rows(times + "NOT NULL");
  CHECK(deleted.size() == 5);
  for (const Cells& row : deleted) CHECK(row == last_live[row[0]]);
  for (const std::string& column : space->sql->columns("chapter")) {
    if (column.starts_with('_')) continue;
    CHECK(space->sql->cell(fmt::format(R"(SELECT count("{}") FROM chapter WHERE _deleted_at IS NOT NULL)",
                                       column)) == "0");
  }
}

TEST_CASE("a real deletion without a stub is found") {
  const auto files = corpus("nsf");
  if (!files) return;
  EVERY_PIPELINE();
  for (const char* file : {"licenseanalysis-02.ntf", "licenseanalysis-03.ntf"}) {
    space->place(*files / file, "licences.ntf");
    REQUIRE(space->run({"sync", "licences.ntf"}).status == 0);
  }
  CHECK(space->sql->column("SELECT _unid FROM config WHERE _deleted_at IS NOT NULL") ==
        Cells{"1749FB1EC8AE9CAE85258BB300627CD9"});
  CHECK(space->live_values() == fresh_values(*files / "licenseanalysis-03.ntf", dialect));
}

TEST_CASE("S07 a real file that is put back from a backup is followed back, and the run says so") {
  const auto files = corpus("nsf");
  if (!files) return;
  EVERY_PIPELINE();
  Finished sync;
  for (const char* file : {"apiug-04.nsf", "apiug-13.nsf", "apiug-04.nsf"}) {
    space->place(*files / file, "guide.nsf");
    sync = space->run({"sync", "guide.nsf"});
  }
  CHECK_THAT(sync.err, Contains("restored"));
  CHECK(space->live_values() == fresh_values(*files / "apiug-04.nsf", dialect));
}

TEST_CASE("capture and apply do apart what sync does, and a second run does nothing") {
  EVERY_PIPELINE();
  export_orders(*space, 0, 50);
  CHECK(space->run({"capture", "crm.xml"}).changes() == "50 0 0");
  CHECK(space->run({"apply"}).field("applied") == "50");
  export_orders(*space, 2, 53, 1);
  CHECK(space->run({"capture", "crm.xml"}).changes() == "3 48 2");
  CHECK(space->run({"apply"}).field("applied") == "53");
  CHECK(space->run({"capture", "crm.xml"}).changes() == "0 0 0");
  CHECK(space->run({"apply"}).field("applied") == "0");
  CHECK(space->events().size() == 103);
  CHECK(space->live_values() == fresh_values(space->folder / "crm.xml", dialect));
}

TEST_CASE("a follower notices a replaced file at once, and stops cleanly on a signal") {
  EVERY_PIPELINE();
  export_orders(*space, 0, 5);
  const auto agent = space->start({"sync", "crm.xml", "--follow", "--interval", "1h"});
  REQUIRE(eventually([&] { return live_orders(*space) == "5"; }));
  export_orders(*space, 1, 9);
  REQUIRE(eventually([&] { return live_orders(*space) == "8"; }));
  CHECK(space->events().size() == 10);

  agent->signal(dialect == Dialect::kSqlite ? SIGINT : SIGTERM);
  const Finished stopped = agent->wait();
  CHECK(stopped.status == 0);
  CHECK(stopped.changes() == "9 0 1");
}

TEST_CASE("S11 a load that is killed ends complete after a restart") {
  EVERY_PIPELINE();
  export_orders(*space, 0, 3000);
  {
    const auto agent = space->start({"sync", "crm.xml", "--batch-size", "100"});
    REQUIRE(eventually([&] { return live_orders(*space) != "0"; }));
  }
  CHECK(space->run({"sync", "crm.xml"}).status == 0);
  CHECK(live_orders(*space) == "3000");
}

TEST_CASE("with the source unreadable or Kafka down the run fails, and the next delivers everything") {
  const auto space = Workspace::create(LogKind::kKafka, Dialect::kPostgresql);
  if (!space) return;
  export_orders(*space, 0, 10);
  space->run({"sync", "crm.xml"});
  const std::string since = space->run({"since"}).field("since");

  export_orders(*space, 1, 12, 1);
  const std::string whole = read_file(space->folder / "crm.xml");
  write_file(space->folder / "cut.xml", whole.substr(0, whole.size() - 200));
  CHECK(space->run({"sync", "cut.xml"}).status == 1);
  const ClosedPort closed;
  const Finished down = space->run({"sync", "crm.xml", "--brokers", closed.address()});
  CHECK(down.status == 1);
  CHECK_THAT(down.err, Contains(closed.address()));
  CHECK(space->run({"since"}).field("since") == since);

  CHECK(space->run({"sync", "crm.xml"}).changes() == "2 9 1");
  CHECK(space->run({"since"}).field("since") != since);
  CHECK(live_orders(*space) == "11");
}

TEST_CASE("with SQL down the events wait in the log") {
  const auto space = Workspace::create(GENERATE(LogKind::kEmbedded, LogKind::kKafka), Dialect::kPostgresql);
  if (!space) return;
  export_orders(*space, 0, 10);
  const ClosedPort closed;
  const Finished down =
      space->run({"sync", "crm.xml", "--to", "postgresql://dw:hunter2@" + closed.address() + "/dw"});
  CHECK(down.status == 1);
  CHECK(down.changes() == "10 0 0");
  CHECK_THAT(down.err + down.out, !Contains("hunter2"));
  CHECK(space->run({"apply"}).field("applied") == "10");
  CHECK(live_orders(*space) == "10");
}

}  // namespace
}  // namespace notestream::testing
