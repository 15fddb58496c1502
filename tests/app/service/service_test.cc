// One process that follows many sources, as the real program.

#include <catch2/catch.hpp>
#include <csignal>
#include <deque>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/app/crash/history.h"
#include "tests/support/memory.h"
#include "tests/support/sample_file.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;
using nlohmann::json;
using namespace std::chrono_literals;

// A folder with agent.toml.
struct Site {
  void configure(const std::string& text) const { write_file(folder / "agent.toml", text); }

  std::unique_ptr<Process> start(Arguments arguments) const {
    arguments.insert(arguments.end(), {"--config", "agent.toml", "--json"});
    arguments = program(std::move(arguments));
    arguments.insert(arguments.begin(), {"prlimit", "--nofile=1024"});
    return std::make_unique<Process>(std::move(arguments), folder.path());
  }
  Finished run(Arguments arguments) const { return start(std::move(arguments))->wait(); }

  json status() const { return json::parse(run({"status"}).out); }
  // Null for a source that the status lacks.
  json status_of(const std::string& name) const {
    const json all = status();
    for (const json& source : all.at("sources")) {
      if (source.at("name") == name) return source;
    }
    return {};
  }
  bool reaches(const std::string& name, const char* state) const {
    return eventually([&] { return status_of(name)["state"] == state; });
  }

  TempFolder folder;
};

// A source with a target of its own.
struct Pair {
  explicit Pair(const Site& site, Dialect dialect = Dialect::kSqlite, std::size_t documents = 30)
      : sql(SqlTarget::create(dialect)), database(1, documents) {
    if (!sql) return;
    file = site.folder / (name() + ".nsf");
    database.publish(file);
  }

  const std::string& name() const { return sql->source(); }
  std::string source() const { return fmt::format("[[source]]\npath = '{}.nsf'\n", name()); }
  std::string table() const { return source() + fmt::format("to = '{}'\n", sql->url()); }

  void edit() {
    database.edit(0.3);
    database.publish(file);
  }
  bool is_equal() const {
    try {
      return database.difference(*sql).empty();
    } catch (const std::runtime_error&) {
      return false;
    }
  }
  bool arrives() const {
    return eventually([this] { return is_equal(); });
  }

  std::unique_ptr<SqlTarget> sql;
  EditedDatabase database;
  fs::path file;
};

bool logs(const Process& agent, const std::string& text) {
  return eventually([&] { return agent.err().find(text) != std::string::npos; });
}

Finished stop(Process& agent) {
  agent.signal(SIGTERM);
  Finished finished = agent.wait();
  CAPTURE(finished.err);
  CHECK(finished.status == 0);
  return finished;
}

TEST_CASE("S10 one edit does not wait for 200,000 in another of 300 databases", "[service]") {
  constexpr int kBulk = 200'000;
  const Site site;
  fs::create_directory(site.folder / "data");
  for (int i = 0; i < 298; ++i) publish_samples(site.folder / fmt::format("data/db{}.nsf", i), 3);
  const auto bulk = SqlTarget::create(Dialect::kSqlite);
  publish_samples(site.folder / "bulk.nsf", kBulk);
  Pair small(site);
  site.configure(
      "[[source]]\npath = 'data/*.nsf'\n" + small.table() +
      fmt::format("[[source]]\npath = 'bulk.nsf'\nname = '{}'\nto = '{}'\n", bulk->source(), bulk->url()));
  const Finished loaded = site.run({"sync"});
  CAPTURE(loaded.err);
  REQUIRE(loaded.status == 0);
  CHECK(loaded.field("created") == std::to_string(kBulk + (298 * 3) + 30));
  const std::string last = bulk->cell(R"(SELECT max(_version) FROM "order")").value_or("");
  const auto has_reached = [&](int count) {
    return bulk->cell(fmt::format(R"(SELECT max(_version) - {} >= {} FROM "order")", last, count)) == "1";
  };

  const auto agent = site.start({"sync", "--follow"});
  REQUIRE(eventually([&] {
    const json sources = site.status().at("sources");
    return std::ranges::all_of(sources, [](const json& source) { return source.at("state") == "idle"; });
  }));
  publish_samples(site.folder / "bulk.nsf", kBulk, kBulk);
  REQUIRE(eventually([&] { return has_reached(1); }));
  small.edit();
  CHECK(small.arrives());
  CHECK(!has_reached(kBulk));
  CHECK(eventually([&] { return has_reached(kBulk); }, 5min));
  const Finished followed = stop(*agent);
  CHECK(site.run({"verify", "--name", bulk->source()}).status == 0);
  if (kMemoryIsComparable) CHECK(std::max(loaded.peak_bytes, followed.peak_bytes) < 256'000'000);
}

TEST_CASE("a failing source backs off alone, and heals with its file", "[service]") {
  const Site site;
  Pair good(site);
  Pair bad(site);
  const Pair other(site);
  write_file(bad.file, "not a database");
  site.configure(fmt::format("max-open = {}\n", GENERATE(2, 8)) + good.table() + bad.table() + other.table());
  const Finished once = site.run({"sync"});
  CHECK(once.status == 1);
  CHECK(once.field("failed_sources") == "1");
  CHECK(good.is_equal());

  const auto agent = site.start({"sync", "--follow"});
  CHECK(logs(*agent, bad.name() + ": "));
  good.edit();
  CHECK(good.arrives());
  CHECK(site.status_of(bad.name())["state"] == "failing");
  bad.edit();
  CHECK(bad.arrives());
  CHECK(site.reaches(bad.name(), "idle"));

  fs::remove(good.file);
  CHECK(site.reaches(good.name(), "failing"));
  CHECK(good.is_equal());
  stop(*agent);
}

TEST_CASE("a reload adds, pauses and removes one source, and refuses a wrong file", "[service]") {
  const Site site;
  Pair steady(site);
  Pair changing(site);
  site.configure(steady.table());
  const auto agent = site.start({"sync", "--follow"});
  REQUIRE(steady.arrives());
  const auto reload = [&](const std::string& text) {
    site.configure(text);
    agent->signal(SIGHUP);
  };
  // Opening a ledger replaces this file.
  const fs::path mark = site.folder / ".notestream" / steady.name() / "ledger" / "CURRENT";
  const auto opened_at = fs::last_write_time(mark);

  reload(steady.table() + changing.table());
  CHECK(changing.arrives());

  reload(steady.table() + changing.table() + "paused = true\n");
  REQUIRE(logs(*agent, "2 sources\n"));
  REQUIRE(
      eventually([&] { return site.run({"since", "--name", changing.name(), "beginning"}).status == 0; }));
  changing.edit();
  steady.edit();
  CHECK(steady.arrives());
  CHECK(!changing.is_equal());

  reload(steady.table() + changing.table() + "pasued = false\n");
  CHECK(logs(*agent, "the reload was refused"));
  CHECK_THAT(agent->err(), Contains("line 7") && Contains("paused"));
  reload(steady.table() + changing.table());
  CHECK(changing.arrives());

  reload(steady.table());
  REQUIRE(logs(*agent, "1 source\n"));
  changing.edit();
  steady.edit();
  CHECK(steady.arrives());
  CHECK(!changing.is_equal());
  CHECK(fs::last_write_time(mark) == opened_at);
  stop(*agent);
}

TEST_CASE("a pattern notices a new file", "[service]") {
  const Site site;
  fs::create_directories(site.folder / "data/sales");
  site.configure("[[source]]\npath = 'data/**/*.nsf'\n");
  const auto agent = site.start({"sync", "--follow"});
  REQUIRE(logs(*agent, "no source"));
  publish_samples(site.folder / "data/sales/crm.nsf", 7);
  CHECK(eventually([&] { return site.status_of("sales__crm")["targets"][0]["applied"] == 7; }));
  CHECK(stop(*agent).field("created") == "7");
  CHECK(site.run({"verify"}).status == 0);
}

TEST_CASE("a target that is down holds up no other, and catches up", "[service]") {
  const Site site;
  Pair crm(site);
  const Pair second(site);
  const Pair third(site);
  site.configure(fmt::format("max-open = {}\n", GENERATE(2, 8)) + crm.source() + second.table() +
                 third.table() + fmt::format("[[target]]\nname = 'up'\nurl = '{}'\n", crm.sql->url()) +
                 "[[target]]\nname = 'down'\nurl = 'sqlite:later/crm.db'\n");
  const auto agent = site.start({"sync", "--follow"});
  CHECK(crm.arrives());
  crm.edit();
  CHECK(crm.arrives());
  const auto states = [&] {
    std::multiset<std::string> found;
    const json source = site.status_of(crm.name());
    for (const json& target : source.at("targets")) found.insert(target.at("state").get<std::string>());
    return found;
  };
  CHECK(eventually([&] { return states() == std::multiset<std::string>{"failing", "idle"}; }));
  fs::create_directory(site.folder / "later");
  CHECK(eventually([&] { return states().count("idle") == 2; }));
  stop(*agent);
  CHECK(site.run({"verify", "--name", crm.name(), "--to", "down"}).status == 0);
}

TEST_CASE("large loads take turns, and runs that --max-runtime cuts short add up", "[service]") {
  constexpr int kDocuments = 30'000;
  const Site site;
  for (const char* name : {"a.nsf", "b.nsf", "c.nsf"}) publish_samples(site.folder / name, kDocuments);
  site.configure("[[source]]\npath = '*.nsf'\n");
  const Finished first = site.run({"sync", "--max-runtime", "100ms"});
  CHECK(first.status == 0);
  CHECK(first.field("cut_short") == "true");
  const Finished alone =
      Process(program({"sync", "a.nsf", "--max-runtime", "1ms", "--json"}), site.folder.path()).wait();
  CHECK(alone.status == 0);
  CHECK(alone.field("cut_short") == "true");

  const Finished rest = site.run({"sync"});
  CAPTURE(rest.err);
  CHECK(rest.status == 0);
  for (const char* name : {"a", "b", "c"}) CHECK(site.run({"verify", "--name", name}).status == 0);
  CHECK(site.run({"sync", "--follow", "--max-runtime", "1s"}).changes() == "0 0 0");
}

TEST_CASE("capture and apply follow more sources through Kafka than may be open", "[service]") {
  const auto brokers = service("KAFKA");
  const Site site;
  std::deque<Pair> pairs;
  std::string config = fmt::format("brokers = '{}'\nmax-open = 2\npartitions = 2\n", brokers.value_or(""));
  for (const std::size_t documents : {10, 3000, 10, 3000}) {
    if (!brokers || !pairs.emplace_back(site, Dialect::kPostgresql, documents).sql) return;
    config += pairs.back().table();
  }
  site.configure(config);
  const auto capture = site.start({"capture", "--follow"});
  const auto apply = site.start({"apply", "--follow"});
  for (const Pair& pair : pairs) CHECK(pair.arrives());
  for (Pair& pair : pairs) pair.edit();
  for (const Pair& pair : pairs) CHECK(pair.arrives());
  stop(*capture);
  stop(*apply);
}

TEST_CASE("verify repairs beside a service that has closed the source", "[service]") {
  const Site site;
  const std::array pairs{Pair(site), Pair(site), Pair(site)};
  site.configure("max-open = 2\n" + pairs[0].table() + pairs[1].table() + pairs[2].table());
  const auto agent = site.start({"sync", "--follow"});
  for (const Pair& pair : pairs) REQUIRE(pair.arrives());
  for (const Pair& pair : pairs) {
    pair.sql->rows(R"(DELETE FROM "order")");
    CHECK(site.run({"verify", "--name", pair.name(), "--repair"}).status == 0);
    CHECK(pair.is_equal());
  }
  stop(*agent);
}

}  // namespace
}  // namespace notestream::testing
