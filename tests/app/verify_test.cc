#include <algorithm>
#include <csignal>

#include "app/sheets/sheet.h"
#include "tests/app/pipeline.h"
#include "tests/support/attachment_encoding.h"
#include "tests/support/domino/notes_front.h"
#include "tests/support/domino/rest_front.h"
#include "tests/support/nsf_writer.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

std::string unid(std::uint64_t number) { return SampleDocuments(1, 1).unid(number).text(); }

// "status: notes sql missing differing surplus on_its_way"
std::string verdict(const Finished& verify) {
  UNSCOPED_INFO(verify.out.substr(0, 2000) << verify.err);
  std::string text = std::to_string(verify.status) + ":";
  for (const char* count : {"notes", "sql", "missing", "differing", "surplus", "on_its_way"}) {
    text += " " + verify.field(count);
  }
  return text;
}

// Ten orders, of which the first has an attachment.
void sync_orders(const Workspace& space) {
  std::vector<Document> documents;
  documents.reserve(10);
  for (std::uint64_t number = 0; number < 10; ++number)
    documents.push_back(SampleDocuments(1, 1).make(number));
  Attachment& file = *documents[0].add_attachments();
  file.set_name("terms.txt");
  file.set_content("net 30");
  file.set_size(file.content().size());
  file.set_sha256(sha256_hex(file.content()));
  write_dxl(space.folder / "crm.xml", documents);
  REQUIRE(space.run({"sync", "crm.xml"}).status == 0);
}

void change_order(const Workspace& space, std::uint64_t number, std::string_view assignment) {
  space.sql->rows(fmt::format(R"(UPDATE "order" SET {} WHERE _unid = '{}')", assignment, unid(number)));
}

// Five orders. In the later file the first is edited, the second deleted, and a sixth is new.
void write_database(const Workspace& space, bool later) {
  const SampleDocuments samples(1, 1);
  const Instant then = std::chrono::sys_days(std::chrono::year(2024) / 5 / 1);
  const Instant changed = then + std::chrono::hours(later ? 1 : 0);
  NsfWriter writer(space.folder / "next");
  writer.add(samples.make(0, later ? 1 : 0), changed);
  if (later) {
    writer.add_stub(samples.make(1, 1), changed);
    writer.add(samples.make(5), changed);
  } else {
    writer.add(samples.make(1), then);
  }
  for (std::uint64_t number = 2; number < 5; ++number) writer.add(samples.make(number), then);
  writer.finish();
  fs::rename(space.folder / "next", space.folder / "crm.nsf");
}

// Every database with the embedded log, and Kafka once.
#define EVERY_TARGET()                                                                                      \
  const auto pairing = GENERATE(                                                                            \
      std::pair(LogKind::kEmbedded, Dialect::kSqlite), std::pair(LogKind::kEmbedded, Dialect::kPostgresql), \
      std::pair(LogKind::kEmbedded, Dialect::kMysql), std::pair(LogKind::kEmbedded, Dialect::kSqlServer),   \
      std::pair(LogKind::kKafka, Dialect::kPostgresql));                                                    \
  const Dialect dialect = pairing.second;                                                                   \
  CAPTURE(pairing.first, dialect);                                                                          \
  const auto space = Workspace::create(pairing.first, dialect);                                             \
  if (!space) return

TEST_CASE("verify finds each kind of damage, and a repair mends exactly that", "[verify]") {
  EVERY_TARGET();
  sync_orders(*space);
  const auto before = space->live_values();
  const std::string stranger(32, 'A');
  change_order(*space, 1, "city = 'Atlantis'");
  change_order(*space, 2, fmt::format("_unid = '{}'", stranger));
  space->sql->rows(R"(DELETE FROM "order" WHERE _unid = ')" + unid(3) + "'");
  space->sql->rows(fmt::format("UPDATE _attachments SET content = {}",
                               dialect == Dialect::kSqlServer ? "0x6E6574203630" : "'net 60'"));

  const Finished found = space->run({"verify", "crm.xml"});
  CHECK(verdict(found) == "1: 10 9 2 2 1 0");
  CHECK_THAT(found.field("faults"), Contains("Atlantis") && Contains("terms.txt") && Contains(stranger) &&
                                        Contains(unid(2)) && Contains(unid(3)) && !Contains(unid(4)));
  CHECK(verdict(space->run({"verify", "crm.xml", "--unid", unid(1) + "," + stranger})) == "1: 1 2 0 1 1 0");
  CHECK(verdict(space->run({"verify", "crm.xml", "--unid", unid(4)})) == "0: 1 1 0 0 0 0");

  const std::size_t events = space->events().size();
  CHECK(verdict(space->run({"verify", "crm.xml", "--repair"})) == "0: 10 10 0 0 0 0");
  CHECK(space->events().size() == events + 5);
  CHECK(space->live_values() == before);
  CHECK(space->sql->cell("SELECT content FROM _attachments") == "net 30");
}

TEST_CASE("verify finds attachments without a document, and a repair removes them", "[verify]") {
  EVERY_TARGET();
  sync_orders(*space);
  const std::string stranger(32, 'A');
  // The second has a row, but of a deleted document.
  change_order(*space, 9, fmt::format("_unid = '{}', _deleted_at = _created", std::string(32, 'B')));
  for (const std::string& owner : {stranger, std::string(32, 'B')}) {
    space->sql->rows(fmt::format(
        "INSERT INTO _attachments (_unid, _position, _version, name) VALUES ('{}', 1, 1, 'stray')", owner));
  }
  const Finished found = space->run({"verify", "crm.xml"});
  CHECK(verdict(found) == "1: 10 11 1 0 2 0");
  CHECK_THAT(found.field("faults"), Contains(stranger) && Contains("attachments of no document"));
  CHECK(verdict(space->run({"verify", "crm.xml", "--unid", stranger})) == "1: 0 1 0 0 1 0");
  CHECK(verdict(space->run({"verify", "crm.xml", "--repair"})) == "0: 10 10 0 0 0 0");
  CHECK(space->sql->column("SELECT name FROM _attachments") == Cells{"terms.txt"});
}

TEST_CASE("verify leaves a kept document its attachments, even without the option", "[verify]") {
  const auto space = Workspace::create();
  sync_orders(*space);
  export_orders(*space, 1, 10);
  REQUIRE(space->run({"sync", "crm.xml", "--on-delete", "keep"}).changes() == "0 0 1");
  CHECK(verdict(space->run({"verify", "crm.xml", "--repair"})) == "0: 9 9 0 0 0 0");
  CHECK(space->sql->column("SELECT name FROM _attachments") == Cells{"terms.txt"});
}

TEST_CASE("verify and the sink name the command that brings back what was dropped", "[verify]") {
  EVERY_TARGET();
  sync_orders(*space);
  const auto before = space->live_values();
  const auto names_the_way = [&](const Arguments& command, const std::string& lost) {
    const Finished failed = space->run(command);
    CHECK(failed.status == 1);
    CHECK_THAT(failed.err, Contains("has lost " + lost) && Contains("notestream verify SOURCE --repair"));
  };
  const auto repairs = [&] {
    CHECK(verdict(space->run({"verify", "crm.xml", "--repair"})) == "0: 10 10 0 0 0 0");
    CHECK(space->live_values() == before);
    CHECK(space->sql->cell("SELECT count(*) FROM _documents") == "10");
    CHECK(space->sql->cell("SELECT content FROM _attachments") == "net 30");
  };

  space->sql->rows(R"(ALTER TABLE "order" DROP COLUMN city)");
  names_the_way({"verify", "crm.xml"}, "column order.city");
  names_the_way({"replay", "--from", "beginning"}, "column order.city");
  CHECK_THAT(space->run({"verify", "crm.xml", "--repair", "--no-ddl"}).err, Contains("forbids"));
  repairs();

  space->sql->rows("DROP VIEW _documents");
  space->sql->rows(R"(DROP TABLE "order")");
  names_the_way({"verify", "crm.xml"}, "table order");
  repairs();

  space->sql->rows("DROP TABLE _attachments");
  CHECK(space->run({"resync", "crm.xml"}).status == 0);
  CHECK(space->sql->cell("SELECT content FROM _attachments") == "net 30");
}

TEST_CASE("verify repairs beside a running detector", "[verify]") {
  const auto space = Workspace::create(GENERATE(LogKind::kEmbedded, LogKind::kKafka));
  if (!space) return;
  write_database(*space, false);
  REQUIRE(space->run({"sync", "crm.nsf"}).status == 0);
  write_database(*space, true);
  const auto follower = space->start({GENERATE("sync", "capture"), "crm.nsf", "--follow"});
  REQUIRE(eventually([&] { return follower->err().find("1 created") != std::string::npos; }));
  change_order(*space, 3, "city = 'Atlantis'");
  change_order(*space, 4, fmt::format("_unid = '{}'", std::string(32, 'A')));

  const Finished repaired = space->run({"verify", "crm.nsf", "--repair"});
  CHECK(verdict(repaired) == "0: 5 5 0 0 0 0");
  CHECK_THAT(repaired.err, Contains("running detector"));
  CHECK(space->live_values() == fresh_values(space->folder / "crm.nsf", Dialect::kSqlite));
  follower->signal(SIGTERM);
  CHECK(follower->wait().status == 0);
}

TEST_CASE("verify finds damage in every batch of a large database", "[verify]") {
  const auto space = Workspace::create();
  export_orders(*space, 0, 20'000);
  REQUIRE(space->run({"sync", "crm.xml"}).status == 0);
  space->sql->rows(R"(UPDATE "order" SET city = 'Atlantis', subject = '?' WHERE rowid % 20 > 0)");
  space->sql->rows(R"(DELETE FROM "order" WHERE rowid % 100 = 0)");
  CHECK(verdict(space->run({"verify", "crm.xml"})) == "1: 20000 19800 200 19000 0 0");
}

template <typename Front>
void check_through_server() {
  const SampleDocuments samples(1, 1);
  Domino domino;
  for (std::uint64_t number = 0; number < 5; ++number) domino.database.save(samples.make(number));
  const Front front(domino);
  const auto space = Workspace::create();
  const auto run = [&](Arguments command) {
    std::ranges::copy(front.arguments(), std::back_inserter(command));
    return space->run(command, front.environment());
  };
  REQUIRE(run({"sync"}).changes() == "5 0 0");
  CHECK(verdict(run({"verify"})) == "0: 5 5 0 0 0 0");
  change_order(*space, 1, "city = 'Atlantis'");
  change_order(*space, 2, fmt::format("_unid = '{}'", std::string(32, 'A')));
  CHECK(verdict(run({"verify"})) == "1: 5 5 1 1 1 0");
  CHECK(verdict(run({"verify", "--repair"})) == "0: 5 5 0 0 0 0");
}

TEST_CASE("verify finds and mends through the C API", "[verify]") { check_through_server<NotesFront>(); }

TEST_CASE("verify finds and mends through the REST API", "[verify]") { check_through_server<RestFront>(); }

TEST_CASE("verify tells a change on its way from a fault", "[verify]") {
  const auto space = Workspace::create();
  write_database(*space, false);
  REQUIRE(space->run({"sync", "crm.nsf"}).status == 0);
  change_order(*space, 3, "city = 'Atlantis'");
  write_database(*space, true);
  if (GENERATE(false, true)) REQUIRE(space->run({"capture", "crm.nsf"}).changes() == "1 1 1");

  const Finished found = space->run({"verify", "crm.nsf"});
  CHECK(verdict(found) == "1: 5 5 0 1 0 3");
  CHECK_THAT(found.field("faults"), Contains(unid(3)) && !Contains(unid(0)));

  // They arrive before or while it waits.
  const auto waiting = space->start({"verify", "crm.nsf"});
  const auto sync = space->start({"sync", "crm.nsf", "--follow"});
  CHECK(verdict(waiting->wait()) == "1: 5 5 0 1 0 0");
  sync->signal(SIGTERM);
  CHECK(sync->wait().status == 0);
}

TEST_CASE("verify covers what is selected, listed and asked for", "[verify]") {
  const auto space = Workspace::create();
  sync_orders(*space);
  CHECK(verdict(space->run({"verify", "crm.xml", "--sample", "4"})) == "0: 4 4 0 0 0 0");
  CHECK(verdict(space->run({"verify", "crm.xml", "--select", R"(Reference != "REF-7")"})) ==
        "1: 9 10 0 0 1 0");
  CHECK_THAT(space->run({"verify", "crm.xml", "--unid", unid(99)}).err, Contains("neither"));
  CHECK(space->run({"verify", "crm.xml", "--unid", "12"}).status == 2);

  DxlWriter part(space->folder / "part.xml");
  part.add(SampleDocuments(1, 1).make(1));
  part.finish();
  const Finished partial = space->run({"verify", "part.xml", "--repair"});
  CHECK(verdict(partial) == "0: 1 10 0 0 0 0");
  CHECK(partial.field("unproven") == "9");
  CHECK(verdict(space->run({"verify", "part.xml", "--complete"})) == "1: 1 10 0 0 9 0");
}

TEST_CASE("verify names an unreadable document, and keeps its row", "[verify]") {
  const auto space = Workspace::create();
  write_database(*space, false);
  REQUIRE(space->run({"sync", "crm.nsf"}).status == 0);
  // In a note's header, the count of its items is 40 bytes after the start of its UNID.
  std::string stored(SampleDocuments(1, 1).unid(2).bytes());
  std::reverse(stored.begin(), stored.begin() + 8);
  std::reverse(stored.begin() + 8, stored.end());
  std::string file = read_file(space->folder / "crm.nsf");
  REQUIRE(file.find(stored) != std::string::npos);
  write_file(space->folder / "crm.nsf", file.replace(file.find(stored) + 40, 2, "\xFF\x7F"));

  const Finished found = space->run({"verify", "crm.nsf", "--repair"});
  CHECK(verdict(found) == "1: 4 5 0 0 0 0");
  CHECK(found.field("failed") == "1");
  CHECK_THAT(found.err, Contains(unid(2)));
}

TEST_CASE("verify creates neither state nor target", "[verify]") {
  const auto space = Workspace::create();
  export_orders(*space, 0, 3);
  CHECK(verdict(space->run({"verify", "crm.xml", "--to", "sqlite:new.db"})) == "1: 3 0 3 0 0 0");
  CHECK(std::distance(fs::directory_iterator(space->folder.path()), {}) == 1);
}

TEST_CASE("verify writes reports in which values stay text", "[verify]") {
  const auto space = Workspace::create();
  sync_orders(*space);
  change_order(*space, 1, "reference = 'REF-<script>1'");
  space->sql->rows(R"(DELETE FROM "order" WHERE _unid = ')" + unid(3) + "'");
  for (const char* name : {"r.html", "r.xlsx"}) {
    CHECK(space->run({"verify", "crm.xml", "--report", name}).status == 1);
    CHECK(fs::status(space->folder / name).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
    CHECK(space->run({"verify", "crm.xml", "--report", name}).status == 2);
  }
  CHECK_THAT(read_file(space->folder / "r.html"),
             Contains("<td>REF-1</td><td>REF-<mark>&lt;script&gt;</mark>1</td>") && !Contains("<script") &&
                 Contains("<td>Order</td><td>10</td><td>9</td>") && Contains(unid(3)));
  std::string cells;
  for (const auto& sheet : app::sheets::open_sheets(space->folder / "r.xlsx")) {
    sheet.read([&cells](const app::sheets::Row& row) {
      for (const auto& cell : row.cells) cells.append(cell.text).append("|");
      return true;
    });
  }
  CHECK_THAT(cells, Contains("Order|10|9|1|1|0|0|") && Contains("|REF-1|REF-<script>1|") &&
                        Contains("|<script>|") && Contains(unid(3) + "|Order|missing|"));
}

}  // namespace
}  // namespace notestream::testing
