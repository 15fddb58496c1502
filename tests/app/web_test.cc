#include <arpa/inet.h>
#include <rapidcheck.h>
#include <sys/socket.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <list>
#include <nlohmann/json.hpp>
#include <sstream>

#include "app/agent/web/address.h"
#include "app/agent/web/health.h"
#include "app/agent/web/history.h"
#include "app/agent/web/metrics.h"
#include "base/http.h"
#include "tests/app/workspace.h"
#include "tests/support/nsf_writer.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

using app::ListenAddress;
using app::Phase;
using Catch::Contains;
using Catch::StartsWith;
using nlohmann::json;

constexpr const char* kHtmlName = "<img src=x onerror=alert(1)>";

void write_database(const std::filesystem::path& path, int documents) {
  NsfWriter file(path);
  for (int number = 0; number < documents; ++number) {
    Document document = SampleDocuments().make(number);
    Item& secret = *document.add_items();
    secret.set_name("Secret");
    secret.set_type(Item::TEXT);
    secret.add_texts("confidential");
    file.add(document, Instant(std::chrono::days(20'000)) + Hundredths(number));
  }
  file.finish();
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

// The real program, following the files in data/.
struct Agent {
  Agent() {
    std::filesystem::create_directory(folder / "data");
    std::filesystem::create_directory(folder / "out");
    write_database(folder / "data/crm.nsf", 20);
    write_file(folder / "agent.toml",
               "[[source]]\npath = 'data/*.nsf'\n[[target]]\nurl = 'sqlite:out/{name}.db'\n");
  }

  // A pattern would derive a plain name from the file's.
  void add_source(const std::string& name, const std::string& file) const {
    write_file(folder / "agent.toml", fmt::format("{}[[source]]\nname = '{}'\npath = '{}'\n",
                                                  read_file(folder / "agent.toml"), name, file));
  }
  std::string target_of(const std::string& name) const {
    return fmt::format("sqlite:{}/out/{}.db", folder.path().string(), name);
  }

  void start(const std::string& listen = "0", const std::string& log_format = "text") {
    process.emplace(program({"sync", "--config", "agent.toml", "--follow", "--listen", listen, "--log-format",
                             log_format}),
                    folder.path());
    const std::string mark = "listening on http://";
    std::string log;
    const bool listens = eventually([&] { return (log = process->err()).find(mark) != std::string::npos; });
    INFO(log);
    REQUIRE(listens);
    log.erase(0, log.find(mark) + mark.size());
    address = log.substr(0, log.find('/'));
  }

  http::Response send(const http::Request& request) const {
    return http::Client({.url = "http://" + address, .direct = true}).send(request, Task());
  }
  http::Response get(const std::string& path) const { return send({.path = path}); }

  void await_metric(const std::string& line) const {
    std::string text;
    eventually([&] { return (text = get("/metrics").body).find(line + "\n") != std::string::npos; });
    REQUIRE_THAT(text, Contains(line + "\n"));
  }

  TempFolder folder;
  std::optional<Process> process;
  std::string address;
};

// A client that sends `bytes`, and then waits.
class RawClient {
 public:
  RawClient(const Agent& agent, std::string_view bytes)
      : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in address{.sin_family = AF_INET,
                              .sin_port = htons(ListenAddress::parse(agent.address).port),
                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
    REQUIRE(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  RawClient(const RawClient&) = delete;
  RawClient& operator=(const RawClient&) = delete;
  ~RawClient() { close(socket_); }

  std::string answer() const {
    std::string text(1000, '\0');
    text.resize(std::max(recv(socket_, text.data(), text.size(), MSG_WAITALL), ssize_t{0}));
    return text;
  }

 private:
  int socket_;
};

// Runs in the project's root, with `input` on its standard input.
void check_promtool(const std::string& arguments, const std::string& input = "") {
  const TempFolder folder;
  write_file(folder / "input", input);
  const Finished tool =
      Process({"sh", "-c", fmt::format("tests/promtool {} <\"$0\"", arguments), folder / "input"},
              source_folder())
          .wait();
  INFO(arguments << ": " << tool.out << tool.err);
  CHECK(tool.status == 0);
}

// Prints the value of each expression, once it is true.
Arguments browser(const Agent& agent, Arguments expressions) {
  expressions.insert(expressions.begin(), {"python3", source_folder() / "tests/app/browser.py",
                                           fmt::format("http://{}/", agent.address)});
  return expressions;
}

TEST_CASE("A listening address is on loopback unless it names a host") {
  CHECK(ListenAddress::parse("9464").text() == "127.0.0.1:9464");
  CHECK(ListenAddress::parse(":9464").text() == "127.0.0.1:9464");
  CHECK(ListenAddress::parse("0.0.0.0:0").text() == "0.0.0.0:0");
  CHECK(ListenAddress::parse("[::1]:65535").host == "::1");
  for (const char* wrong :
       {"", "localhost", "65536", "-1", "80x", "::1:80", "[::1]", "http://localhost:80"}) {
    CHECK_THROWS_AS(ListenAddress::parse(wrong), UsageError);
  }
  for (const char* own :
       {"localhost", "LocalHost:8080", "127.0.0.1:1", "127.1.2.3", "[::1]", "[::1]:9", "db1:9"}) {
    CHECK(app::names_this_machine(own, "db1"));
  }
  for (const char* other :
       {"", ":80", "80", "example.com", "localhost.example.com", "127.0.0.1.example.com:80"}) {
    CHECK_FALSE(app::names_this_machine(other, "db1"));
  }
}

TEST_CASE("The agent is ready while anything works") {
  const app::SourceStatus well{.phase = Phase::kIdle};
  const app::SourceStatus failing{.phase = Phase::kFailing};
  const app::SourceStatus paused{.phase = Phase::kPaused};
  const app::TargetStatus down{.phase = Phase::kFailing};
  CHECK_FALSE(app::everything_fails({}));
  CHECK_FALSE(app::everything_fails({paused}));
  CHECK_FALSE(app::everything_fails({failing, well}));
  CHECK_FALSE(app::everything_fails({{.phase = Phase::kIdle, .targets = {down, {.phase = Phase::kIdle}}}}));
  CHECK(app::everything_fails({failing, paused}));
  CHECK(app::everything_fails({failing, {.phase = Phase::kIdle, .targets = {down}}}));
}

TEST_CASE("The history counts each event once, while sources come and go") {
  CHECK(rc::check([](const std::vector<std::pair<std::uint8_t, bool>>& steps) {
    app::History history;
    std::vector<app::SourceStatus> sources{{.name = "crm", .targets = {{.lag = 7}}}};
    double seconds = 0;
    for (const auto& [events, with_other] : steps) {
      sources.resize(with_other ? 2 : 1);
      for (app::SourceStatus& source : sources) source.changes.created += events;
      sources[0].targets[0].applied += events;
      history.add(seconds += 2, sources);
      RC_ASSERT(history.samples().back().captured == (with_other ? events : events / 2.0));
      RC_ASSERT(history.samples().back().applied == events / 2.0);
      RC_ASSERT(history.samples().back().lag == 7U);
    }
  }));
  app::History history;
  for (int second = 1; second <= 1000; ++second) history.add(second, {});
  CHECK(history.samples().size() == app::History::kCapacity);
  CHECK(history.samples().back().seconds == 1000);
}

TEST_CASE("Prometheus accepts the rules, and they raise the right alerts") {
  check_promtool("check rules deploy/monitoring/alerts.yml");
  check_promtool("check config deploy/monitoring/prometheus.yml");
  check_promtool("test rules tests/app/alerts_test.yml");
}

TEST_CASE("The rules, the dashboard and the docs name metrics that exist") {
  const app::Progress half{.done = 1, .total = 2};
  const std::string metrics =
      app::metrics_text({{.name = "caf\xe9\n",
                          .location = "crm.nsf",
                          .since = now(),
                          .last_success = now(),
                          .documents = 1,
                          .progress = half,
                          .stubs_purged_at = now(),
                          .targets = {{.target = "a", .lag = 1, .progress = half, .last_success = now()}}}},
                        {});
  check_promtool("check metrics", metrics);
  CHECK_THAT(metrics, Contains("notestream_source_progress_ratio{source=\"caf\uFFFD\\n\"} 0.5\n"));

  const std::string docs = read_file(source_folder() / "docs/monitoring.md");
  const std::string dashboard = read_file(source_folder() / "deploy/monitoring/dashboard.json");
  const std::string rules = read_file(source_folder() / "deploy/monitoring/alerts.yml");
  std::string words = docs + dashboard + rules;
  std::ranges::replace_if(words, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, '\n');
  const std::string operations = read_file(source_folder() / "docs/operations.md");
  for (const std::string& word : lines_of(words)) {
    if (word.starts_with("notestream_") || word.starts_with("process_")) {
      CHECK_THAT(metrics, Contains("# TYPE " + word + " "));
    }
    if (word.starts_with("Notestream")) CHECK_THAT(operations, Contains("### " + word));
  }
  for (const std::string& line : lines_of(metrics)) {
    if (line.starts_with("# TYPE ")) CHECK_THAT(docs, Contains(line.substr(7, line.rfind(' ') - 7)));
  }

  // As recording rules, the dashboard's queries can be parsed without Grafana.
  json queries = json::array();
  const json panels = json::parse(dashboard).at("panels");
  for (const json& panel : panels) {
    for (const json& target : panel.at("targets")) {
      std::string query = target.at("expr");
      const std::string_view interval = "$__rate_interval";
      if (const auto at = query.find(interval); at != std::string::npos)
        query.replace(at, interval.size(), "5m");
      queries.push_back({{"record", fmt::format("query{}", queries.size())}, {"expr", query}});
    }
  }
  check_promtool("check rules /dev/stdin", json{{"groups", {{{"name", "all"}, {"rules", queries}}}}}.dump());
}

TEST_CASE("The agent serves its metrics and status, and stays ready with one failing source") {
  Agent agent;
  write_database(agent.folder / "quotes.nsf", 3);
  agent.add_source(R"(a "b" \c)", "quotes.nsf");
  write_database(agent.folder / "html.nsf", 5);
  agent.add_source(kHtmlName, "html.nsf");
  write_file(agent.folder / "data/broken.nsf", "no database");
  agent.start();
  CHECK_THAT(agent.address, StartsWith("127.0.0.1:"));

  agent.await_metric(R"(notestream_source_events_total{source="crm",operation="created"} 20)");
  agent.await_metric(fmt::format(R"(notestream_target_applied_events_total{{source="crm",target="{}"}} 20)",
                                 agent.target_of("crm")));
  agent.await_metric(
      fmt::format(R"(notestream_target_lag_records{{source="crm",target="{}"}} 0)", agent.target_of("crm")));
  agent.await_metric(R"(notestream_source_documents{source="a \"b\" \\c"} 3)");
  agent.await_metric(fmt::format(R"(notestream_source_documents{{source="{}"}} 5)", kHtmlName));
  agent.await_metric(R"(notestream_source_phase{source="broken",phase="failing"} 1)");
  check_promtool("check metrics", agent.get("/metrics").body);
  CHECK(agent.get("/healthz").status == 200);
  CHECK(agent.get("/readyz").status == 200);
  CHECK(json::parse(agent.get("/status.json").body).at("sources").size() == 4);
  for (const char* path : {"/", "/metrics", "/status.json", "/agent.json"}) {
    CHECK_THAT(agent.get(path).body, !Contains("confidential"));
  }
  agent.process->signal(SIGTERM);
  CHECK(agent.process->wait().status < 128);
}

TEST_CASE("An agent whose only source fails is alive and not ready") {
  Agent agent;
  write_file(agent.folder / "data/crm.nsf", "no database");
  agent.start();
  CHECK(eventually([&] { return agent.get("/readyz").status == 503; }));
  CHECK(agent.get("/healthz").status == 200);
}

TEST_CASE("The server only reads, only for this machine, and outlasts bad clients") {
  Agent agent;
  agent.start();
  CHECK_THAT(agent.get("/").headers["content-security-policy"], StartsWith("default-src 'none'"));
  CHECK(agent.get("/agent.toml").status == 404);
  CHECK(agent.send({.method = "POST", .path = "/", .body = std::string(100'000, 'x')}).status == 405);
  CHECK(agent.send({.path = "/status.json", .headers = {"Host: example.com"}}).status == 403);
  CHECK(agent.send({.path = "/status.json", .headers = {"Host: localhost:8080"}}).status == 200);
  CHECK(agent.send({.path = "/healthz", .headers = {"Range: bytes=0-0,900-"}}).body == "ok\n");
  CHECK_THAT(RawClient(agent, "HEAD /healthz HTTP/1.0\r\n\r\n").answer(),
             StartsWith("HTTP/1.1 200") && Catch::EndsWith("\r\n\r\n"));
  CHECK_THAT(RawClient(agent, "hello\r\n\r\n").answer(), StartsWith("HTTP/1.1 400"));
  CHECK(RawClient(agent, std::string(50'000, 'x')).answer().empty());

  std::list<RawClient> stalled;
  for (int i = 0; i < 100; ++i)
    stalled.emplace_back(agent, i % 2 == 0 ? "GET /met" : "GET / HTTP/1.0\r\n\r\n");
  CHECK(agent.get("/healthz").status == 200);
  // The oldest made room for the newer ones.
  CHECK(stalled.front().answer().empty());
}

TEST_CASE("A port that is taken or wrong stops the agent with a clear error") {
  Agent agent;
  agent.start();
  const auto second = [&agent](const std::string& listen) {
    return Process(program({"capture", "data/crm.nsf", "--state", "other", "--follow", "--listen", listen}),
                   agent.folder.path())
        .wait();
  };
  const Finished taken = second(agent.address);
  CHECK(taken.status == 1);
  CHECK_THAT(taken.err, Contains("cannot listen on " + agent.address + ": Address already in use"));
  const Finished wrong = second("localhost");
  CHECK(wrong.status == 2);
  CHECK_THAT(wrong.err, Contains("--listen takes [HOST:]PORT"));

  // A restart gets the port back at once, though a connection to it was just closed.
  CHECK(agent.get("/healthz").status == 200);
  agent.process.reset();
  agent.start(agent.address);
  CHECK(agent.get("/healthz").status == 200);
}

TEST_CASE("The page shows a name that is HTML as text, failures first, and a silent agent") {
  Agent agent;
  write_database(agent.folder / "html.nsf", 5);
  agent.add_source(kHtmlName, "html.nsf");
  write_file(agent.folder / "<b>broken.nsf", "no database");
  agent.add_source("z<b>broken", "<b>broken.nsf");
  agent.start();
  agent.await_metric(R"(notestream_source_documents{source="crm"} 20)");

  Process page(
      browser(agent, {"totals.textContent.includes('1 failing, 2 idle') && headline.textContent",
                      "[...document.querySelectorAll('.name')].map(name => name.textContent).join('|')",
                      "document.querySelectorAll('details').forEach(row => row.open = true) ?? 'opened'",
                      "document.querySelector('details:nth-child(2) td').textContent",
                      "document.querySelectorAll('img, b').length + ' injected'",
                      "document.querySelectorAll('polyline').length",
                      "filter.value = 'CRM'; filter.dispatchEvent(new Event('input')); shown.textContent",
                      "headline.textContent == 'All is well' && 'mended'",
                      "document.body.className == 'silent' && headline.textContent"}),
      agent.folder.path());
  const auto await_lines = [&page](std::size_t count) {
    const bool printed =
        eventually([&] { return lines_of(page.out()).size() >= count; }, std::chrono::seconds(90));
    INFO(page.out() << page.err());
    REQUIRE(printed);
  };
  await_lines(7);
  write_database(agent.folder / "<b>broken.nsf", 1);
  await_lines(8);
  agent.process.reset();
  const Finished finished = page.wait();
  INFO(finished.err);
  CHECK(finished.status == 0);
  CHECK(lines_of(finished.out) == Arguments{"1 source failing", fmt::format("z<b>broken|{}|crm", kHtmlName),
                                            "opened", agent.target_of(kHtmlName), "0 injected", "3", "1 of 3",
                                            "mended", "The agent is not answering"});
}

TEST_CASE("Every line of a JSON log parses, whatever bytes a name has") {
  Agent agent;
  write_file(agent.folder / "data/a\"\\\n\x1b\xff.nsf", "no database");
  agent.add_source(R"(broken "\ü)", "missing.nsf");
  agent.start("0", "json");
  agent.await_metric(R"(notestream_source_phase{source="broken \"\\ü",phase="failing"} 1)");
  agent.await_metric(R"(notestream_source_documents{source="crm"} 20)");
  check_promtool("check metrics", agent.get("/metrics").body);
  CHECK(json::accept(agent.get("/status.json").body));
  agent.process->signal(SIGTERM);

  const std::string log = agent.process->wait().err;
  for (const std::string& line : lines_of(log)) {
    INFO(line);
    const json entry = json::parse(line);
    CHECK(parse_typed_instant(entry.at("time").get<std::string>()));
    CHECK(entry.at("level").is_string());
    CHECK(entry.at("message").is_string());
  }
  CHECK_THAT(log, Contains(R"("source":"broken \"\\ü")") && Contains("\\u001b\uFFFD"));
}

}  // namespace
}  // namespace notestream::testing
