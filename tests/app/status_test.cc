#include <arpa/inet.h>
#include <rapidcheck.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "app/agent/status/board.h"
#include "app/agent/status/record.h"
#include "app/agent/status/text.h"
#include "tests/app/pipeline.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
using app::Phase;
using Catch::Contains;
using nlohmann::json;
using namespace std::chrono_literals;

constexpr unsigned kBoth = app::kDetector | app::kSink;

stream::Bookmark at(std::int64_t offset, const char* log = "log") {
  return {.log_id = log, .partitions = {{stream::Partition{0}, {.offset = stream::Offset(offset)}}}};
}

Finished run(const fs::path& folder, Arguments arguments, const Arguments& environment = {}) {
  return Process(program(std::move(arguments)), folder, environment).wait();
}

json first_source(const Finished& finished) {
  CAPTURE(finished.err);
  return json::parse(finished.out).at("sources").at(0);
}

std::map<fs::path, fs::file_time_type> writings(const fs::path& folder) {
  std::map<fs::path, fs::file_time_type> found;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) found[entry.path()] = entry.last_write_time();
  }
  return found;
}

// A board in this process, which the real program looks at.
struct Rig {
  app::Job job(const std::string& name = "crm", const std::string& target = "sqlite:crm.db") const {
    app::Settings settings{.name = name, .state = state};
    settings.source.location = name + ".nsf";
    settings.sink.url = target;
    settings.complete();
    return app::job_of(settings);
  }

  std::shared_ptr<app::Tracker> load(std::uint64_t documents) {
    fs::create_directories(state / "crm");
    auto tracker = board->track(job(), kBoth);
    const auto end = at(static_cast<std::int64_t>(documents));
    tracker->run_began(task);
    tracker->run_ended({.changes = {.created = documents},
                        .documents = documents,
                        .purge_interval = std::chrono::days(90),
                        .log_end = end});
    tracker->target_connected(0, {}, 0);
    tracker->target_applied(0, end, documents, 0, 0);
    board->tick();
    return tracker;
  }

  Finished status() const { return run(folder.path(), {"status", "--json"}); }

  TempFolder folder;
  fs::path state = folder / ".notestream";
  Task task;
  std::optional<app::Board> board{std::in_place};
};

TEST_CASE("status shows what a running process reports, and that it has ended", "[status]") {
  Rig rig;
  const auto tracker = rig.load(5);
  json source = first_source(rig.status());
  CHECK(source["state"] == "idle");
  CHECK(source["documents"] == 5);
  CHECK(source["runs"][0]["created"] == 5);
  CHECK(source["stubs_purged_in_seconds"].get<double>() == Approx(90 * 86'400).margin(120).epsilon(0));
  CHECK(source["targets"][0]["offsets"] == json{{"0", 5}});
  for (const auto& [file, time] : writings(rig.state)) {
    CHECK(fs::status(file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  }

  tracker->target_failed(0, "the server is down");
  tracker->run_began(rig.task);
  rig.task.report(1, 4);
  tracker->run_advanced({.updated = 7}, at(12));
  rig.board->tick();
  CHECK(rig.status().status == 1);
  source = first_source(rig.status());
  CHECK(source["state"] == "working");
  CHECK(source["progress"] == json{{"done", 1}, {"total", 4}});
  CHECK(source["targets"][0]["lag"] == 7);
  CHECK(rig.board->snapshot().at(0).targets.at(0).lag == 7U);

  tracker->run_stopped();
  rig.board.reset();
  source = first_source(rig.status());
  CHECK(source["state"] == "stopped");
  CHECK(source["progress"].is_null());
  CHECK(source["targets"][0]["state"] == "failing");
  CHECK(!fs::exists(rig.state / ".status"));
}

TEST_CASE("a failure lasts through the next try, and names its documents", "[status]") {
  Rig rig;
  const auto tracker = rig.load(5);
  const Unid unid = Unid::from_bytes("0123456789abcdef");
  for (int i = 0; i < 15; ++i) {
    tracker->run_began(rig.task);
    tracker->run_ended({.failed = 1, .unids = {unid}, .error = "1 document cannot be read"});
  }
  tracker->waiting();
  tracker->run_began(rig.task);
  rig.board->tick();
  const json source = first_source(rig.status());
  CHECK(source["state"] == "failing");
  CHECK(source["last_error"]["unids"] == json::array({unid.text()}));
  CHECK(source["runs"].size() == 10);
  CHECK(source["failed_runs"] == 15);
  CHECK(source["documents"] == 5);
  CHECK_THAT(run(rig.folder.path(), {"status"}).out,
             Contains("crm: 1 document cannot be read (" + unid.text()));
  tracker->run_ended({.documents = 5});
  tracker->target_applied(0, at(6), 0, 1, 0);
  rig.board->tick();
  CHECK(first_source(rig.status())["state"] == "idle");
  CHECK(rig.status().status == 1);
  tracker->target_connected(0, at(6), 0);
  rig.board->tick();
  CHECK(rig.status().status == 0);
}

TEST_CASE("polls that find nothing write nothing in the source's folder", "[status]") {
  Rig rig;
  const auto tracker = rig.load(5);
  const auto before = writings(rig.state / "crm");
  const json loaded = first_source(rig.status())["last_success"];
  CHECK(eventually([&] {
    tracker->waiting();
    tracker->run_began(rig.task);
    rig.board->tick();
    tracker->run_ended({.documents = 5, .purge_interval = std::chrono::days(90), .log_end = at(5)});
    tracker->target_applied(0, at(5), 0, 0, 0);
    return first_source(rig.status())["last_success"] > loaded;
  }));
  CHECK(writings(rig.state / "crm") == before);
}

TEST_CASE("a source that cannot be opened shows only if it is configured", "[status]") {
  Rig rig;
  app::Job job = rig.job();
  const bool configured = GENERATE(false, true);
  if (configured) job.fingerprint = "1";
  rig.board->track(job, kBoth)->source_failed("cannot open crm.nsf");
  rig.board->tick();
  CHECK(rig.board->snapshot().at(0).phase == Phase::kFailing);
  rig.board.emplace();
  CHECK(!fs::exists(rig.state / "crm"));
  CHECK(fs::exists(rig.state) == configured);
  if (!configured) return;
  CHECK(first_source(rig.status())["last_error"]["message"] == "cannot open crm.nsf");
  rig.board->track(job, kBoth);
  rig.board->forget("crm");
  CHECK(rig.status().field("sources") == "[]");
}

TEST_CASE("a second process leaves the status of the first alone", "[status]") {
  Rig rig;
  rig.load(5);
  app::Board().track(rig.job(), kBoth)->source_failed("another notestream is already using it");
  CHECK(first_source(rig.status())["state"] == "idle");
  CHECK(first_source(rig.status())["targets"][0]["state"] == "idle");
}

TEST_CASE("a mistyped target goes with the next run, and no secret is kept", "[status]") {
  Rig rig;
  fs::create_directories(rig.state / "crm");
  app::Job job = rig.job("crm", "postgresql://agent:s3cret@127.0.0.1/dw?password=s3cret");
  job.source.source.location = "domino+https://agent:s3cret@127.0.0.1/crm?token=s3cret";
  rig.board->track(job, kBoth)->target_failed(0, "no such database");
  rig.board.emplace();
  CHECK(rig.status().status == 1);
  CHECK(first_source(rig.status())["location"] == "domino+https://127.0.0.1/crm");
  for (const auto& [file, time] : writings(rig.state)) CHECK_THAT(read_file(file), !Contains("s3cret"));
  rig.load(5);
  CHECK(rig.status().status == 0);
  CHECK(first_source(rig.status())["targets"].size() == 1);
}

TEST_CASE("saving the status survives a full disk and a deleted folder", "[status]") {
  Rig rig;
  const auto tracker = rig.load(5);
  tracker->source_failed("the disk is full");
  rlimit limit{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &limit) == 0);
  const rlimit none{.rlim_cur = 0, .rlim_max = limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &none);
  rig.board->tick();
  setrlimit(RLIMIT_FSIZE, &limit);
  (void)std::signal(SIGXFSZ, handler);
  CHECK(first_source(rig.status())["documents"] == 5);
  CHECK_THAT(rig.status().field("problems"), Contains("cannot save its status"));
  rig.board->tick();
  CHECK(first_source(rig.status())["state"] == "failing");
  CHECK(rig.status().field("problems") == "[]");

  fs::remove_all(rig.state);
  rig.board->set_problems({"the reload was refused"});
  rig.board->tick();
  CHECK(!fs::exists(rig.state / "crm"));
  CHECK(first_source(rig.status())["targets"][0]["state"] == "idle");
  CHECK_THAT(rig.status().field("problems"), Contains("the reload was refused"));
}

TEST_CASE("a damaged status is ignored, and a newer one refused", "[status]") {
  Rig rig;
  rig.load(5);
  rig.board.emplace();
  const fs::path file = rig.state / "crm" / "status.json";
  write_file(file, GENERATE("", "[]", R"({"format":1,"source":{"state":7}})", R"({"format":1,"sou)"));
  CHECK(rig.status().status == 0);
  CHECK_THAT(rig.status().err, Contains("status.json is ignored"));
  rig.load(6);
  CHECK(first_source(rig.status())["documents"] == 6);

  rig.board.emplace();
  write_file(file, R"({"format":2})");
  rig.load(7);
  CHECK(read_file(file) == R"({"format":2})");
  CHECK(rig.status().status == 1);
  CHECK_THAT(rig.status().err, Contains("upgrade notestream"));
}

TEST_CASE("the table has a row for each source, and says each problem once", "[status]") {
  const Instant present = std::chrono::sys_days(std::chrono::year(2024) / 5 / 1);
  const app::TargetStatus down{.target = "mysql://dw",
                               .phase = Phase::kFailing,
                               .lag = 1200,
                               .last_error = app::Failure{.message = "cannot connect\nto mysql://dw"}};
  const std::vector<app::SourceStatus> sources{
      {.name = "a\x1b[2J", .phase = Phase::kWorking, .progress = app::Progress{1, 4}, .targets = {down}},
      {.name = "顧客",
       .phase = Phase::kIdle,
       .since = present - 1h,
       .last_success = present - 3s,
       .documents = 12'000,
       .stubs_purged_at = present + 240h,
       .targets = {down, {.target = "sqlite:b.db", .phase = Phase::kIdle, .lag = 0}}}};
  CHECK(app::status_table(sources, {}, present) ==
        R"(SOURCE  STATE        DOCUMENTS  SINCE (UTC)          LAST SUCCESS  PURGE IN  SINK       LAG  TARGET
a [2J   working 25%          -  -                           never         -  failing  1,200  mysql://dw
顧客    idle            12,000  2024-04-30 23:00:00       3 s ago   10 days  failing  1,200  mysql://dw
                                                                             idle         0  sqlite:b.db

2 sources: 1 working, 1 idle. 3 targets: 1 idle, 2 failing.

Problems
  a [2J, 顧客: cannot connect to mysql://dw
)");
}

TEST_CASE("a record reads back as it was written, and any part of it is refused", "[status]") {
  CHECK(rc::check([](std::uint32_t count, std::uint32_t time, std::uint16_t offset, std::uint16_t cut) {
    const Instant instant{Hundredths(time)};
    const app::DetectorRecord written{
        .status = {.phase = static_cast<Phase>(count % 6),
                   .since = instant,
                   .documents = count,
                   .progress = app::Progress{offset, count},
                   .runs = {{.started = instant, .seconds = offset / 8.0, .changes = {count, offset, cut}}},
                   .last_error = app::Failure{instant, "\"\n\x01", {"A"}}},
        .purge_interval = std::chrono::days(cut),
        .log_end = at(offset)};
    const std::string text = app::encode(written);
    app::DetectorRecord read;
    app::decode(text, read);
    RC_ASSERT(app::encode(read) == text);
    RC_ASSERT_THROWS_AS(app::decode(text.substr(0, cut % text.size()), read), Error);
  }));
}

TEST_CASE("status does not wait for 300 targets that never answer", "[status]") {
  const int server = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  REQUIRE(::bind(server, reinterpret_cast<sockaddr*>(&address), size) == 0);
  REQUIRE(::listen(server, 16) == 0);
  REQUIRE(::getsockname(server, reinterpret_cast<sockaddr*>(&address), &size) == 0);
  const TempFolder folder;
  std::string config =
      fmt::format("state = 'state'\nto = 'postgresql://agent@127.0.0.1:{}/dw'\n", ntohs(address.sin_port));
  for (int i = 0; i < 300; ++i) config += fmt::format("[[source]]\npath = 'db{}.nsf'\n", i);
  write_file(folder / "agent.toml", config);
  const Finished finished = run(folder.path(), {"status", "--config", "agent.toml"});
  ::close(server);
  CAPTURE(finished.err);
  CHECK(finished.status == 1);
  CHECK_THAT(finished.out, Contains("300 sources: 300 stopped") && Contains("gave no answer within 5 s") &&
                               Contains("not asked in time"));
  CHECK(!fs::exists(folder / "state"));
}

TEST_CASE("status asks a target and its log, and changes nothing", "[status]") {
  const auto [log, dialect] = GENERATE(table<LogKind, Dialect>({{LogKind::kEmbedded, Dialect::kSqlite},
                                                                {LogKind::kKafka, Dialect::kPostgresql},
                                                                {LogKind::kEmbedded, Dialect::kMysql},
                                                                {LogKind::kEmbedded, Dialect::kSqlServer}}));
  const auto space = Workspace::create(log, dialect);
  if (!space) return;
  const auto target = [&space = *space] {
    const auto before = writings(space.folder.path());
    const Finished finished = space.run({"status", "--to", space.sql->url()});
    CHECK(writings(space.folder.path()) == before);
    CHECK(finished.field("problems") == "[]");
    json found = first_source(finished)["targets"][0];
    CHECK(finished.status == (found["dead_letters"] == 0 ? 0 : 1));
    return found;
  };
  CHECK(target()["lag"].is_null());
  export_orders(*space, 0, 3);
  REQUIRE(space->run({"capture", "crm.xml", "--heartbeat", "0"}).status == 0);
  CHECK(target()["lag"] == 3);
  REQUIRE(space->run({"apply"}).status == 0);
  CHECK(target()["lag"] == 0);
  export_orders(*space, 0, 5);
  REQUIRE(space->run({"capture", "crm.xml", "--heartbeat", "0"}).status == 0);
  fs::remove_all(space->folder / ".notestream" / space->sql->source() / "ledger");
  space->sql->rows(
      "INSERT INTO _notestream_dead_letters (log_id, log_partition, log_offset) VALUES ('a', 0, 0)");
  const json behind = target();
  CHECK(behind["lag"] == 2);
  CHECK(behind["dead_letters"] == 1);
}

TEST_CASE("status has the since-timestamp that the since command set", "[status]") {
  const auto space = Workspace::create();
  export_orders(*space, 0, 3);
  REQUIRE(space->run({"sync", "crm.xml"}).status == 0);
  REQUIRE(space->run({"since", "2020-01-02"}).status == 0);
  const json source = first_source(space->run({"status"}));
  CHECK(source["since"] == "2020-01-02T00:00:00.00Z");
  CHECK(source["documents"] == 3);
  CHECK(source["stubs_purged_at"].is_null());
  CHECK(space->run({"status", "--name", "other"}).status == 2);
  CHECK(run(space->folder.path(), {"status", "--to", "sqlite:crm.db"}).status == 2);
}

TEST_CASE("status follows a running agent, and shows a killed one as stopped", "[status]") {
  EVERY_PIPELINE();
  const auto shows = [&](const char* state, int documents) {
    const Finished finished = space->run({"status"});
    if (finished.status != 0) return false;
    const json source = first_source(finished);
    return source["state"] == state && source["documents"] == documents && source["targets"].size() == 1 &&
           source["targets"][0]["state"] == state && source["targets"][0]["applied"] == documents &&
           source["targets"][0]["lag"] == 0;
  };
  export_orders(*space, 0, 3);
  const auto agent = space->start({"sync", "crm.xml", "--follow", "--heartbeat", "0"});
  CHECK(eventually([&] { return shows("idle", 3); }));
  CHECK(space->run({"sync", "crm.xml"}).status == 1);
  export_orders(*space, 0, 5);
  CHECK(eventually([&] { return shows("idle", 5); }));
  agent->signal(SIGKILL);
  agent->wait();
  CHECK(shows("stopped", 5));
}

TEST_CASE("one-time runs leave their status, and lag grows without a sink", "[status]") {
  const auto space = Workspace::create();
  const auto lag = [&space = *space] { return first_source(space.run({"status"}))["targets"][0]["lag"]; };
  export_orders(*space, 0, 3);
  REQUIRE(space->run({"sync", "crm.xml"}).status == 0);
  CHECK(lag() == 0);
  export_orders(*space, 0, 5);
  REQUIRE(space->run({"capture", "crm.xml", "--heartbeat", "0"}).status == 0);
  CHECK(lag() == 2);
  REQUIRE(space->run({"resync", "crm.xml"}).status == 0);
  CHECK(lag() == 0);
  space->sql->rows(R"(DELETE FROM "order")");
  REQUIRE(space->run({"verify", "crm.xml", "--repair"}).status == 0);
  CHECK(lag() == 0);
  const json source = first_source(space->run({"status"}));
  CHECK(source["state"] == "stopped");
  CHECK(source["runs"].size() == 4);
}

TEST_CASE("status shows every configured source, and why one fails", "[status]") {
  const auto space = Workspace::create();
  export_orders(*space, 0, 3);
  const std::string config = "state = 'state'\n[[source]]\npath = 'crm.xml'\n[[source]]\npath = 'gone.nsf'\n";
  write_file(space->folder / "agent.toml", config);
  CHECK(run(space->folder.path(), {"sync", "--config", "agent.toml"}).status == 1);
  write_file(space->folder / "agent.toml", config + "[[source]]\npath = 'new.nsf'\npaused = true\n");
  const Finished finished = run(space->folder.path(), {"status", "--config", "agent.toml", "--json"});
  CHECK(finished.status == 1);
  const json sources = json::parse(finished.field("sources"));
  REQUIRE(sources.size() == 3);
  CHECK(sources[0]["targets"][0]["lag"] == 0);
  CHECK(sources[1]["state"] == "failing");
  CHECK_THAT(sources[1]["last_error"]["message"].get<std::string>(), Contains("gone.nsf"));
  CHECK(sources[2]["state"] == "paused");
  CHECK(!fs::exists(space->folder / "state" / "gone"));
  const Finished one = run(space->folder.path(), {"status", "--config", "agent.toml", "--name", "crm"});
  CHECK(one.status == 0);
  CHECK_THAT(one.out, Contains("Recent runs") && Contains("Lag           0 records"));
}

}  // namespace
}  // namespace notestream::testing
