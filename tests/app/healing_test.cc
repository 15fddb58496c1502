// Whatever is lost or restored, SQL ends equal to the source.

#include "tests/app/pipeline.h"
#include "tests/stream/broker.h"
#include "tests/support/nsf_writer.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

void sync_orders(const Workspace& space, std::uint64_t first, std::uint64_t end, std::uint32_t revision) {
  export_orders(space, first, end, revision);
  const Finished sync = space.run({"sync", "crm.xml"});
  CAPTURE(sync.err);
  REQUIRE(sync.status == 0);
}

void check_equal_to_source(const Workspace& space) {
  const bool equal = space.live_values() == fresh_values(space.folder / "crm.xml", Dialect::kSqlite);
  CHECK(equal);
}

// `apply` must stop and name the cure, and the cure must work.
void check_stops_then_heals(const Workspace& space, const std::string& cause) {
  const Finished apply = space.run({"apply"});
  CHECK(apply.status == 1);
  CHECK_THAT(apply.err, Contains(cause) && Contains("resync"));
  CHECK(space.run({"resync", "crm.xml"}).status == 0);
  check_equal_to_source(space);
  CHECK(space.run({"apply"}).status == 0);
}

TEST_CASE("a lost or restored state folder heals") {
  EVERY_PIPELINE();
  const bool restored = GENERATE(false, true);
  const fs::path state = space->folder / ".notestream";
  sync_orders(*space, 0, 30, 0);
  fs::copy(state, space->folder / "backup", fs::copy_options::recursive);
  sync_orders(*space, 1, 33, 1);
  fs::remove_all(state);
  if (restored) fs::rename(space->folder / "backup", state);
  // Back to the backup's values, which the restored ledger takes for delivered, and without the later ones.
  sync_orders(*space, 2, 31, 0);
  check_equal_to_source(*space);
  CHECK(space->run({"sync", "crm.xml"}).changes() == "0 0 0");
}

TEST_CASE("only a resync lets another database replace the documents, and it leaves none of them") {
  const auto space = Workspace::create();
  const auto write = [&](std::uint64_t number, const NsfOptions& options) {
    NsfWriter writer(space->folder / "crm.nsf", options);
    writer.add(SampleDocuments(1, 1).make(number), Instant(std::chrono::days(20'000)));
    writer.finish();
  };
  write(0, {});
  REQUIRE(space->run({"sync", "crm.nsf"}).status == 0);
  const auto before = space->live_values();
  if (GENERATE(false, true)) fs::remove_all(space->folder / ".notestream");
  write(1, {.replica_id = 9, .left_open = GENERATE(false, true)});
  const Finished refused = space->run({"sync", "crm.nsf"});
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Contains("replica ID") && Contains("resync"));
  CHECK((space->live_values() == before));
  CHECK(space->run({"resync", "crm.nsf"}).changes() == "1 0 1");
  CHECK(live_orders(*space) == "1");
}

TEST_CASE("short runs leave few files in the state folder, and their heartbeats no document") {
  const auto space = Workspace::create();
  export_orders(*space, 0, 3);
  for (int run = 0; run < 20; ++run) REQUIRE(space->run({"capture", "crm.xml"}).status == 0);
  const auto is_table = [](const fs::path& file) { return file.extension() == ".sst"; };
  CHECK(std::ranges::count_if(fs::recursive_directory_iterator(space->folder.path()), is_table) <= 4);
  CHECK_THAT(space->run({"tail", "--heartbeats"}).out,
             Contains("HEARTBEAT") && !Contains(R"("document":{})"));
}

TEST_CASE("a restored target catches up from the log alone") {
  const auto space = Workspace::create(GENERATE(LogKind::kEmbedded, LogKind::kKafka));
  if (!space) return;
  const Arguments other = {"apply", "--to", "sqlite:other.db"};
  sync_orders(*space, 0, 30, 0);
  space->run(other);
  fs::copy(space->folder / "other.db", space->folder / "backup.db");
  sync_orders(*space, 2, 33, 1);
  CHECK(space->run(other).field("applied") == "33");

  // The target that is checked becomes the backup.
  fs::remove(space->folder / "crm.xml");
  const auto restored = Workspace::create();
  fs::copy(space->folder / "backup.db", restored->sql->url().substr(std::string_view("sqlite:").size()),
           fs::copy_options::overwrite_existing);
  CHECK(space->run({"apply", "--to", restored->sql->url()}).field("applied") == "33");
  const bool equal = restored->live_values() == space->live_values();
  CHECK(equal);
}

TEST_CASE("S32 a recreated topic stops apply, and heals") {
  const auto space = Workspace::create(LogKind::kKafka, GENERATE(Dialect::kSqlite, Dialect::kPostgresql));
  stream::kafka::Broker broker;
  if (!space || !broker.start(6, space->sql->source())) return;
  sync_orders(*space, 0, 50, 0);
  broker.delete_topic();
  const auto [first, end] = GENERATE(table<std::uint64_t, std::uint64_t>({{2, 48}, {3, 130}}));
  export_orders(*space, first, end, 1);
  if (first == 2) {
    CHECK(space->run({"sync", "crm.xml"}).status == 0);
    check_equal_to_source(*space);
  } else {
    CHECK(space->run({"capture", "crm.xml"}).status == 0);
    check_stops_then_heals(*space, "topic");
  }
}

TEST_CASE("S33 records that are removed before the sink reads them are reported, and a resync heals") {
  const auto space = Workspace::create(LogKind::kKafka, Dialect::kPostgresql);
  stream::kafka::Broker broker;
  if (!space || !broker.start(1, space->sql->source())) return;
  const Arguments plain = {"crm.xml", "--partitions", "1", "--heartbeat", "0"};
  const auto run = [&](const std::string& command) {
    Arguments arguments = plain;
    arguments.insert(arguments.begin(), command);
    return space->run(arguments);
  };
  export_orders(*space, 0, 100);
  run("sync");
  export_orders(*space, 5, 200, 1);
  run("capture");
  broker.delete_records_before(200);

  if (GENERATE(false, true)) {
    // With the ledger gone too, nothing but the target knows what was sent.
    fs::remove_all(space->folder / ".notestream");
    CHECK_THAT(run("capture").err, Contains("resync"));
  }
  check_stops_then_heals(*space, "offsets 100 to 199 of partition 0");
}

TEST_CASE("a heartbeat says when the source was last read, and a failed run sends none") {
  EVERY_PIPELINE();
  const auto heartbeats = [&] {
    return std::ranges::count(space->run({"tail", "--heartbeats"}).out, '\n') - 3;
  };
  sync_orders(*space, 0, 3, 0);
  CHECK(space->run({"sync", "crm.xml"}).field("applied") == "0");
  CHECK(heartbeats() == 2);
  write_file(space->folder / "cut.xml", "<database><document>");
  CHECK(space->run({"sync", "cut.xml"}).status == 1);
  CHECK(heartbeats() == 2);
  const auto agent =
      space->start({"capture", "crm.xml", "--follow", "--interval", "20ms", "--heartbeat", "50ms"});
  CHECK(eventually([&] { return heartbeats() > 4; }));
}

}  // namespace
}  // namespace notestream::testing
