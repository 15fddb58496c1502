#include "app/agent/config/config.h"

#include <catch2/catch.hpp>
#include <random>
#include <set>
#include <sstream>

#include "app/agent/config/names.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/environment.h"
#include "tests/support/program.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
using namespace app;
using namespace std::chrono_literals;
using Catch::Contains;
using Names = std::vector<std::string>;

constexpr unsigned kCapture = kState | kLog | kFollow | kSource | kFilter | kDetector;
constexpr unsigned kApply = kState | kLog | kFollow | kSink;
constexpr unsigned kSync = kCapture | kSink;
constexpr const char* kAll = "[[source]]\npath = 'data/**/*.nsf'\n";

struct Site {
  void put(const std::string& name, const std::string& content = "") const {
    fs::create_directories((folder / name).parent_path());
    write_file(folder / name, content);
  }
  Config load(const std::string& text, unsigned parts = kSync, Overrides overrides = {}) const {
    put("n.toml", text);
    return {folder / "n.toml", parts, std::move(overrides)};
  }
  std::string refusal(const std::string& text) const {
    try {
      load(text);
    } catch (const UsageError& error) {
      return error.what();
    }
    return "accepted";
  }
  std::string at(const std::string& name) const { return folder / name; }
  // From another working folder than the file's.
  Finished run(Names arguments, const Names& environment = {}) const {
    arguments.insert(arguments.end(), {"--config", at("n.toml")});
    fs::create_directories(folder / "elsewhere");
    return Process(program(std::move(arguments)), folder / "elsewhere", environment).wait();
  }

  TempFolder folder;
};

Names names(const Roster& roster) {
  Names found;
  for (const Job& job : roster.jobs) found.push_back(job.source.name);
  return found;
}

TEST_CASE("A configuration's layers override each other in order") {
  const Site site;
  site.put("secret", "p@ss/w\r\n");
  const std::string text = R"(interval = 5
On_Delete = "delete"
exclude-item = ["Salary"]
brokers = ["a:9092", "b:9092"]
[kafka]
client.id = "agent"
"linger.ms" = 7
[[source]]
path = 'data\crm.nsf'
exclude-item = "Bonus"
batch-size = 10
no-attachments = true
[[target]]
url = "postgresql://etl@db/dw"
password = "file:secret"
on-delete = "keep"
[[target]]
url = "sqlite:out/{name}.db"
)";
  std::string windows = "\xEF\xBB\xBF";
  for (const char c : text) windows += c == '\n' ? "\r\n" : std::string(1, c);
  const Job job =
      site.load(GENERATE(true, false) ? text : windows, kSync, {{"batch-size", "20"}}).roster().jobs.at(0);
  CHECK(job.source.name == "crm");
  CHECK(job.source.source.location == site.at("data/crm.nsf"));
  CHECK(job.source.state == site.at(".notestream"));
  CHECK(job.source.interval == 5s);
  CHECK(job.source.detector.batch_size == 20);
  CHECK(job.source.filter.exclude_items == Names{"Salary", "Bonus"});
  CHECK_FALSE(job.source.filter.attachments);
  CHECK(job.source.log.brokers == "a:9092,b:9092");
  CHECK(job.source.log.kafka_properties.at("client.id") == "agent");
  CHECK(job.source.log.kafka_properties.at("linger.ms") == "7");
  REQUIRE(job.targets.size() == 2);
  CHECK(job.targets[0].sink.sharers == 2);
  CHECK(job.targets[0].sink.url == "postgresql://etl:p%40ss%2Fw@db/dw");
  CHECK(job.targets[0].source.password != "p@ss/w");
  CHECK(job.targets[0].sink.on_delete == sinks::OnDelete::kKeep);
  CHECK(job.targets[1].sink.url == "sqlite:" + site.at("out/crm.db"));
  CHECK(job.targets[1].sink.on_delete == sinks::OnDelete::kDelete);
}

TEST_CASE("A wrong configuration is refused with its line and cause, and no secret") {
  const std::string a = "[[source]]\npath = 'a.nsf'\n";
  const std::string b = "[[source]]\npath = 'b.nsf'\n";
  const std::string to = "[[target]]\nurl = ";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\nintervall = 1", "n.toml, line 2: unknown key 'intervall': the nearest is interval"},
      {"[[sources]]\npath = 'a'", "line 1: unknown table 'sources': the nearest is source"},
      {"pth = 'a'", "the nearest is path, which belongs in a [[source]]"},
      {a + "state = 'x'", "line 3: state belongs at the top"},
      {a + "url = 'x'", "line 3: url belongs in a [[target]]"},
      {"[kafka]\nlisten = 9", "line 2: listen is not for [kafka]"},
      {"brokers = 'b'\n[kafka]\nlinger.mss = 1", "line 3: "},
      {"on-delete = 'keep'\non_delete = 'null'", "line 2: on-delete is given twice"},
      {"interval = 'soon'", "line 1: interval: "},
      {"log-level = 'loud'", "line 1: log-level: "},
      {"listen = 'x:y'", "line 1: listen: "},
      {"state\u00A0= 'x'", "no-break space"},
      {"# old\rstate = 'x'\r", "bare CR"},
      {"state = true", "line 1: state is not a switch"},
      {"state = ['a']", "line 1: state takes one value"},
      {a + "paused = 'maybe'", "line 3: paused: "},
      {a + "mapping = 'none.csv'", "line 3: mapping: "},
      {R"(state = "d:\data")", "line 1: a backslash"},
      {R"(state = "data\new")", "line 1: state: a backslash"},
      {R"(state = 'D:\data')", "Windows drive"},
      {"state = “x”", "typographic quotes"},
      {"state = '\xE4'", "not UTF-8"},
      {"password = 'hunter2'", "line 1: password: write env:NAME"},
      {"password = hunter2", "line 1: not valid TOML"},
      {"password = truhunter2", "line 1: not valid TOML"},
      {"password = 'a' hunter2", "line 1: not valid TOML"},
      {a + to + "'mysql://u:hunter2@@/'", "line 4: url: "},
      {a + to + "'env:NOTESTREAM_UNSET'", "line 4: url: the environment variable NOTESTREAM_UNSET"},
      {a + to + "'sqlite:{Name}.db'", "only {name}"},
      {a + "targets = ['wd']\n" + to + "'sqlite:a'\nname = 'dw'",
       "line 3: targets: no [[target]] is named 'wd'"},
      {a + "targets = ['mysql://u:hunter2@h']", "line 3: targets: "},
      {"[[source]]\nname = 'a'", "line 1: this [[source]] needs a path"},
      {a + "[[source]]\npath = 'x/A.nsf'",
       "line 3: this source and the one at line 1 would share the name a"},
      {a + "name = 'x.y'\n" + b + "name = 'x_y'", "line 4: this source and the one at line 1"},
      {a + b + to + "'sqlite:x.db'", "would share sqlite:"},
      {a + "to = 'mysql://u:hunter2@h/B'\n" + b + "to = 'mariadb://v@H:3306'", "would share mysql://h/b"},
      {a + to + "'postgres://u:hunter2@h/d'\n" + to + "'postgresql://v@h:5432/d'",
       "twice, from lines 4 and 6"},
      {kAll + to + "'mysql://u:hunter2@h/d'", "line 2: all files of this pattern would share"},
      {"brokers = 'b'\n" + a + "name = 'ä'", "line 2: Kafka allows no topic"},
  };
  for (const auto& [text, expected] : cases) {
    INFO(text);
    CHECK_THAT(Site().refusal(text), Contains(expected) && !Contains("hunter") && !Contains("saw"));
  }
}

TEST_CASE("A command touches only the secrets and files of its own parts") {
  const Site site;
  const std::string source = "[[source]]\npath = 'a b.nsf'\n";
  const std::string target = "[[target]]\nurl = 'mysql://u@h/n_{name}'\n";
  const std::string missing = "password = 'file:none'\n";
  const Roster captured = site.load(source + target + missing + "mapping = 'none.csv'", kCapture).roster();
  CHECK(captured.jobs.at(0).targets.empty());
  const Roster applied = site.load(source + missing + target, kApply).roster();
  CHECK(applied.jobs.at(0).targets.at(0).sink.url == "mysql://u@h/n_a%20b");
  CHECK(site.load("[[source]]\nname = 'a'", kApply).roster().jobs.at(0).targets.empty());
  CHECK(site.load(source).roster().jobs.at(0).targets.at(0).sink.url == "sqlite:" + site.at("a b.db"));
}

TEST_CASE("A fingerprint changes with its job's settings, secrets and mapping, and with nothing else") {
  const Site site;
  const auto print = [&](const std::string& top) {
    const std::string rest =
        "[[source]]\npath = 'a.nsf'\n[[target]]\nurl = 'mysql://u@h'\npassword = 'file:pw'\n";
    return site.load(top + rest).roster().jobs.at(0).fingerprint;
  };
  site.put("pw", "one");
  const std::string first = print("");
  CHECK(print("# moved\nlog-level = 'debug'\n") == first);
  CHECK(print("interval = 9\n") != first);
  site.put("pw", "two");
  CHECK(print("") != first);
  site.put("m.csv", "Form,Item,Column\nOrder,A,x\n");
  const std::string mapped = print("mapping = 'm.csv'\n");
  site.put("m.csv", "Form,Item,Column\nOrder,A,y\n");
  CHECK(print("mapping = 'm.csv'\n") != mapped);
}

TEST_CASE("A pattern finds each file once, and notices new ones") {
  const Site site;
  site.put("m.csv", "Form,Item,Column\nOrder,A,x\n");
  const Config config =
      site.load(std::string(kAll) +
                "exclude = ['mail/**', 'LOG.nsf', 'data/old']\nmapping = 'm.csv'\nall-text = true\n" +
                "[[source]]\npath = 'data/hr/*.nsf'");
  CHECK_THAT(config.roster().refused.at(0), Contains("line 1: the pattern data/**/*.nsf matches no file"));
  for (const char* name : {"A.NSF", "hr/crm.nsf", "sales/crm.nsf", "Mail/x/y.nsf", "hr/x/log.nsf",
                           "old/b.nsf", "._a.nsf", ".snapshot/a.nsf", "a.nsf.tmp", "../outside/far.nsf"}) {
    site.put(std::string("data/") + name);
  }
  fs::create_symlink("hr/crm.nsf", site.at("data/0.nsf"));
  fs::create_symlink("gone", site.at("data/broken.nsf"));
  fs::create_directory_symlink("..", site.at("data/hr/up"));
  fs::create_directory_symlink("Mail", site.at("data/post"));
  fs::create_directory_symlink("../outside", site.at("data/z"));
  const Roster roster = config.roster();
  REQUIRE(names(roster) == Names{"a", "hr__crm", "sales__crm", "z__far"});
  CHECK(roster.refused.empty());
  CHECK(roster.jobs[0].targets.at(0).sink.mapping->all_text);
  CHECK(roster.jobs[0].targets.at(0).sink.mapping == roster.jobs[1].targets.at(0).sink.mapping);
  fs::create_directory_symlink("../outside", site.at("data/b"));
  CHECK(names(config.roster()) == names(roster));
}

TEST_CASE("A source for one file of a pattern keeps its name and the pattern's settings") {
  const Site site;
  site.put("data/hr/crm.nsf");
  const Roster roster = site.load(std::string("[[source]]\npath = 'data/hr/crm.nsf'\npaused = true\n") +
                                  kAll + "exclude-item = 'Pay'")
                            .roster();
  REQUIRE(names(roster) == Names{"hr__crm"});
  CHECK(roster.refused.empty());
  CHECK(roster.jobs[0].paused);
  CHECK(roster.jobs[0].source.filter.exclude_items == Names{"Pay"});
}

TEST_CASE("A later file never takes a name, also after a restart or while its holder is away") {
  const Site site;
  const auto holder = [&](const std::string& more = "") {
    const Roster roster = site.load(kAll + more).roster();
    return roster.jobs.empty() ? "none" : roster.jobs[0].source.source.location;
  };
  site.put("data/crm.nsf");
  CHECK(holder() == site.at("data/crm.nsf"));
  site.put("data/CRM.nsf");
  CHECK(holder() == site.at("data/crm.nsf"));
  CHECK_THAT(site.load(kAll).roster().refused.at(0), Contains("CRM.nsf is not followed, since its name crm"));
  CHECK(holder("[[source]]\npath = 'data/CRM.nsf'\npaused = true") == site.at("data/crm.nsf"));
  fs::remove(site.at("data/crm.nsf"));
  CHECK(holder() == "none");
  CHECK(holder("[[source]]\npath = 'data/CRM.nsf'\nname = 'crm'") == site.at("data/CRM.nsf"));
  site.put(".notestream/.names", "notestream-names 2\n");
  CHECK_THROWS_WITH(holder(), Contains("newer"));
}

TEST_CASE("The names of a pattern's files never change") {
  CHECK(config::name_of_match("eu", "Sales/crm-2.NSF") == "eu__sales__crm-2");
  CHECK(config::name_of_match("", "Aufträge 2020.nsf") == "auftr_ge_2020_0369f5b0");
  CHECK(config::name_of_match("", "public.nsf") == "public_bb5bf726");
}

TEST_CASE("Random files get valid names that differ everywhere and outlast the arrival of others") {
  const unsigned seed = GENERATE(1U, 2U, 3U);
  INFO("seed " << seed);
  std::mt19937 random(seed);
  const Names pieces{"a", "A", "b", "_",  "__", ".",      "-",
                     " ", "ä", "Ä", "/a", "/b", "{name}", std::string(40, 'x')};
  const Site site;
  std::set<std::string> files;
  std::map<std::string, std::string> before;
  for (int round = 0; round < 4; ++round) {
    for (int i = 0; i < 60; ++i) {
      std::string path = "data/a";
      for (auto left = random() % 5; left > 0; --left) path += pieces[random() % pieces.size()];
      path += random() % 4 == 0 ? ".NSF" : ".nsf";
      site.put(path);
      files.insert(path);
    }
    const Roster roster = site.load(kAll).roster();
    CHECK(roster.jobs.size() + roster.refused.size() == files.size());
    std::map<std::string, std::string> now;
    std::set<std::string> folded;
    for (const Job& job : roster.jobs) {
      const std::string& name = job.source.name;
      REQUIRE(name.size() <= 63);
      REQUIRE(name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string::npos);
      REQUIRE(now.emplace(name, job.source.source.location).second);
    }
    REQUIRE(std::ranges::includes(now, before));
    // Only paths that differ in nothing but ASCII case may collide.
    for (std::string path : files) {
      for (char& c : path) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
      folded.insert(path);
    }
    CHECK(now.size() == folded.size());
    before = now;
  }
}

TEST_CASE("The example configuration is valid, also with its comments taken in") {
  const Site site;
  std::string text = read_file(source_folder() / "deploy/notestream.toml");
  CHECK(site.load(text).shared().state == "/var/lib/notestream");
  std::istringstream lines(text);
  text.clear();
  for (std::string line; std::getline(lines, line);) {
    const bool is_key = line.starts_with("# [") || line.find(" = ") != std::string::npos;
    text += line.substr(is_key && line.starts_with("# ") ? 2 : 0) + '\n';
  }
  CHECK(site.load(text, kService).shared().service.listen == "9464");
}

TEST_CASE("Commands for one source take it from a configuration, and check takes all") {
  const Site site;
  const std::vector<Document> documents{SampleDocuments(1, 1).make(0, 0)};
  fs::create_directories(site.at("data"));
  for (const char* name : {"a", "b", "c", "d"})
    write_dxl(site.at(fmt::format("data/{}.xml", name)), documents);
  site.put("n.toml",
           "log-format = 'json'\n[[source]]\npath = 'data/*.xml'\n[[target]]\nname = 'one'\nurl = 'env:URL'\n"
           "[[target]]\nname = 'two'\nurl = 'sqlite:two-{name}.db'\n");
  const auto run = [&](const Names& arguments, int status) {
    const Finished finished = site.run(arguments, {"URL=sqlite:one-{name}.db"});
    INFO(finished.out << finished.err);
    REQUIRE(finished.status == status);
    return finished.out + finished.err;
  };
  CHECK(run({"check"}, 0) == "== a: ok\n== b: ok\n== c: ok\n== d: ok\n");
  CHECK_THAT(run({"check", "--name", "b"}, 0), Contains("one-b.db") && Contains("two-b.db"));
  CHECK_FALSE(fs::exists(site.at(".notestream")));
  CHECK_THAT(run({"resync"}, 2), Contains("say which with --name"));
  CHECK_THAT(run({"resync", "--name", "bb"}, 2), Contains("the nearest is b"));
  CHECK_THAT(run({"resync", "--name", "b"}, 2), Contains("say which with --to"));
  CHECK_THAT(run({"resync", "b.xml"}, 2), Contains("not both"));
  run({"resync", "--name", "b", "--to", "two"}, 0);
  CHECK(fs::exists(site.at("two-b.db")));
  CHECK_THAT(run({"verify", "--name", "b", "--to", "two"}, 0), Contains("1 compared"));
  CHECK_THAT(run({"tail", "--name", "b"}, 0), Contains("Order"));
  CHECK_THAT(run({"analyze", "--name", "b", "--to", "one"}, 0), Contains("Order"));
  CHECK(fs::is_empty(site.at("elsewhere")));
  site.put("data/e.xml", "not DXL");
  CHECK_THAT(run({"check"}, 1), Contains("== d: ok\n== e\nsource\n  fault") && Contains("{\""));
  CHECK_THAT(run({"check", "--json"}, 1), Contains(R"({"faults":1,)"));
}

}  // namespace
}  // namespace notestream::testing
