#include <algorithm>
#include <nlohmann/json.hpp>

#include "tests/app/pipeline.h"
#include "tests/support/http_double.h"
#include "tests/support/nsf_writer.h"

namespace notestream::testing {
namespace {

using Catch::Contains;
using Catch::StartsWith;

// "level: value advice" of one finding, or "absent".
std::string finding(const Finished& finished, const std::string& part, const std::string& name) {
  for (const auto& row : nlohmann::json::parse(finished.field("findings"))) {
    if (row["part"] != part || row["name"] != name) continue;
    const std::string advice = row.value("advice", "");
    return row.value("level", "") + ": " + row.value("value", "") + (advice.empty() ? "" : " " + advice);
  }
  return "absent";
}

std::map<std::string, std::size_t> fingerprints(const std::filesystem::path& folder) {
  std::map<std::string, std::size_t> found;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder))
    found[entry.path()] = entry.is_regular_file() ? std::hash<std::string>()(read_file(entry.path())) : 0;
  return found;
}

Instant day(int number) { return std::chrono::sys_days(std::chrono::year(2024) / 5 / number); }

void write_database(const Workspace& space, const NsfOptions& options) {
  NsfWriter writer(space.folder / "next", options);
  writer.add(SampleDocuments(1, 1).make(0, 0), day(1));
  writer.finish();
  std::filesystem::rename(space.folder / "next", space.folder / "crm.nsf");
}

TEST_CASE("check creates nothing, and tells whether the target can go on") {
  EVERY_PIPELINE();
  export_orders(*space, 0, 3);
  const auto check = [&](const Arguments& arguments, int status) {
    const auto before = fingerprints(space->folder.path());
    Finished finished = space->run(arguments);
    CAPTURE(finished.out, finished.err);
    CHECK(finished.status == status);
    CHECK(fingerprints(space->folder.path()) == before);
    return finished;
  };
  const char* log = log_kind == LogKind::kKafka ? "topic" : "embedded_log";
  const Finished fresh = check({"check", "crm.xml"}, 0);
  CHECK(finding(fresh, "source", "kind") == "ok: DXL export");
  CHECK_THAT(finding(fresh, "log", log), Contains("will be created"));
  CHECK_THAT(finding(fresh, "target", "version"),
             StartsWith(dialect == Dialect::kSqlite ? "ok: SQLite 3." : "ok: PostgreSQL 1"));
  CHECK_THAT(finding(check({"check"}, 0), "log", log), StartsWith("warning") && Contains("does not exist"));
  if (dialect == Dialect::kSqlite) {
    CHECK(!std::filesystem::exists(space->sql->url().substr(std::string_view("sqlite:").size())));
  } else {
    CHECK(space->sql->rows("SELECT 1 FROM pg_namespace WHERE nspname = '" + space->sql->source() + "'")
              .empty());
  }

  REQUIRE(space->run({"sync", "crm.xml", "--heartbeat", "0"}).status == 0);
  export_orders(*space, 0, 5);
  REQUIRE(space->run({"capture", "crm.xml", "--heartbeat", "0"}).status == 0);
  const Finished behind = check({"check", "crm.xml"}, 0);
  CHECK(behind.field("warnings") == "0");
  CHECK(finding(behind, "target", "position") == "ok: can go on from this log; records to apply: 2");
  CHECK(live_orders(*space) == "3");
  if (log_kind == LogKind::kKafka) {
    CHECK(finding(behind, "log", "partitions") == "ok: 6");
    CHECK(finding(behind, "log", "cleanup_policy") == "ok: compact");
    return;
  }
  std::filesystem::remove_all(space->folder / ".notestream");
  CHECK_THAT(finding(check({"check"}, 1), "target", "position"), Contains("is not there"));
  REQUIRE(space->run({"capture", "crm.xml"}).status == 0);
  CHECK_THAT(finding(check({"check"}, 1), "target", "position"),
             Contains("is not the one") && Contains("resync"));
}

TEST_CASE("check compares a file with the state and the target") {
  const auto space = Workspace::create();
  write_database(*space, {});
  REQUIRE(space->run({"sync", "crm.nsf", "--to", "sqlite:crm.db"}).status == 0);
  const auto check = [&](const NsfOptions& options) {
    write_database(*space, options);
    const auto before = fingerprints(space->folder.path());
    Finished finished = space->run({"check", "crm.nsf", "--to", "sqlite:crm.db"});
    CHECK(fingerprints(space->folder.path()) == before);
    return finished;
  };
  const Finished same = check({.purge_cutoff = day(1)});
  CHECK(finding(same, "source", "replica_id") == "ok: 8525000000000001");
  CHECK(finding(same, "source", "copied_while_open") == "ok: no");
  CHECK(finding(same, "state", "since") == "ok: 2024-05-01T00:00:00.00Z");

  const Finished purged = check({.purge_cutoff = day(2), .time = day(3)});
  CHECK(purged.status == 0);
  CHECK_THAT(finding(purged, "state", "since"), StartsWith("warning") && Contains("cutoff 2024-05-02"));
  write_database(*space, {.purge_cutoff = day(2)});
  REQUIRE(space->run({"sync", "crm.nsf", "--to", "sqlite:crm.db"}).status == 0);
  CHECK_THAT(finding(check({.purge_cutoff = day(2)}), "state", "since"), StartsWith("ok"));
  CHECK_THAT(finding(check({.left_open = true}), "source", "copied_while_open"), StartsWith("warning: yes"));

  const Finished other = check({.replica_id = 0x8525'0000'0000'0009});
  CHECK(other.status == 1);
  for (const char* part : {"state", "target"})
    CHECK_THAT(finding(other, part, "replica_id"),
               StartsWith("fault: 8525000000000001") && Contains("resync"));
}

TEST_CASE("check goes on after each fault, and prints a table") {
  const TempFolder folder;
  const ClosedPort closed;
  write_file(folder / "file", "");
  const Finished finished =
      Process(program({"check", "gone.nsf", "--select", "Form = (", "--state", "file", "--brokers",
                       closed.address(), "--schema-registry", "http://agent:Zx81@" + closed.address(), "--to",
                       "postgresql://agent:Zx81@" + closed.address() + "/crm"}),
              folder.path())
          .wait();
  CAPTURE(finished.out);
  CHECK(finished.status == 1);
  CHECK_THAT(finished.err, Contains("6 faults"));
  CHECK_THAT(finished.out, StartsWith("source\n  fault    access     ") && Contains("gone.nsf") &&
                               Contains("-> give this user that folder") && Contains("check --brokers") &&
                               Contains("-> check --to"));
  CHECK_THAT(finished.out + finished.err, !Contains("Zx81"));
  CHECK(Process(program({"check", "", "--name", "crm"}), folder.path()).wait().status == 2);
}

TEST_CASE("check refuses a SQLite target that a run would refuse") {
  const auto space = Workspace::create();
  export_orders(*space, 0, 1);
  const auto target = [&](const std::string& file, const std::string& name) {
    const Finished finished = space->run({"check", "--to", "sqlite:" + file});
    CHECK(finished.status == 1);
    return finding(finished, "target", name);
  };
  CHECK_THAT(target("none/crm.db", "rights"), Contains("there is no folder"));
  CHECK_THAT(target("crm.xml", "access"), Contains("not a database"));
  REQUIRE(space->run({"sync", "crm.xml", "--name", "sales", "--to", "sqlite:sales.db"}).status == 0);
  CHECK_THAT(target("sales.db", "tables"), Contains("of the source 'sales'"));
  REQUIRE(space->run({"sync", "crm.xml"}).status == 0);
  space->sql->rows("UPDATE _notestream_source SET format = 99");
  CHECK_THAT(finding(space->run({"check"}), "target", "tables"),
             StartsWith("fault") && Contains("format 99"));
}

TEST_CASE("check names the right that a PostgreSQL user lacks") {
  const auto space = Workspace::create(LogKind::kEmbedded, Dialect::kPostgresql);
  if (!space) return;
  SqlTarget& sql = *space->sql;
  const std::string role = unique_name("checker");
  const std::string url = sql.url() + (sql.url().find('?') == std::string::npos ? "?" : "&") + "options=-c";
  const auto rights = [&](const std::string& option) {
    return finding(space->run({"check", "--to", url + option}), "target", "rights");
  };
  CHECK_THAT(rights("default_transaction_read_only%3Don"), Contains("read-only"));
  sql.rows("CREATE ROLE " + role);
  const std::string as_role = "role%3D" + role;
  CHECK_THAT(rights(as_role), Contains("may not create schema"));
  sql.rows("CREATE SCHEMA " + sql.source());
  CHECK_THAT(rights(as_role), Contains("USAGE and CREATE"));
  sql.rows(fmt::format("GRANT USAGE, CREATE ON SCHEMA {} TO {}", sql.source(), role));
  CHECK_THAT(rights(as_role), StartsWith("ok"));
  export_orders(*space, 0, 1);
  CHECK(space->run({"sync", "crm.xml"}).status == 0);
  CHECK_THAT(rights(as_role), Contains("the tables belong to"));
  sql.rows("DROP OWNED BY " + role);
  sql.rows("DROP ROLE " + role);
}

TEST_CASE("check looks the schema up, and does not register it") {
  const auto space = Workspace::create(LogKind::kKafka);
  if (!space) return;
  const HttpDouble registry;
  const auto schema = [&] {
    return finding(space->run({"check", "--schema-registry", registry.url()}), "registry", "schema");
  };
  CHECK_THAT(schema(), StartsWith("ok") && Contains("not registered yet"));
  CHECK(!std::filesystem::exists(registry.folder / ("notestream." + space->sql->source() + "-value")));
  export_orders(*space, 0, 1);
  REQUIRE(space->run({"capture", "crm.xml", "--schema-registry", registry.url()}).status == 0);
  CHECK_THAT(schema(), Contains("has ID 16909188"));
  for (const char* mode : {"login", "portal", "down"}) {
    registry.set_mode(mode);
    CHECK_THAT(schema(), StartsWith("fault"));
  }
}

}  // namespace
}  // namespace notestream::testing
