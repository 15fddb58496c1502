// The topic as other people's consumers see it. The broker is real, and the Schema Registry a double.

#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>
#include <random>
#include <set>
#include <sstream>

#include "tests/app/workspace.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/http_double.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

using Catch::Contains;

// Exports the sample orders `first` to `end` - 1. The last has `text_size` bytes of text more.
void export_orders(const Workspace& space, std::uint64_t first, std::uint64_t end, std::uint32_t revision = 0,
                   std::size_t text_size = 0) {
  const SampleDocuments samples(1, 1);
  std::mt19937 random(revision);
  DxlWriter writer(space.folder / "next", {.number_of_documents = end - first});
  for (std::uint64_t number = first; number < end; ++number) {
    Document order = samples.make(number, revision);
    if (number + 1 == end && text_size > 0) {
      Item& item = *order.add_items();
      item.set_name("Terms");
      std::generate_n(std::back_inserter(*item.add_texts()), text_size,
                      [&] { return static_cast<char>('a' + random() % 26); });
    }
    writer.add(order);
  }
  writer.finish();
  std::filesystem::rename(space.folder / "next", space.folder / "crm.xml");
}

std::string succeed(const Workspace& space, const Arguments& command, const Arguments& environment = {}) {
  const Finished finished = Process(command, space.folder.path(), environment).wait();
  INFO(command.front() << ": " << finished.out << finished.err);
  REQUIRE(finished.status == 0);
  return finished.out;
}

void capture(const Workspace& space, const HttpDouble& registry) {
  succeed(space, space.command({"capture", "crm.xml", "--schema-registry", registry.url()}));
}

// Leaves 18 changes, among heartbeats, pieces and tombstones. The first 5 are framed only if `framed`.
void fill_topic(const Workspace& space, const HttpDouble& registry, bool framed) {
  export_orders(space, 0, 5, 0, 2'500'000);
  if (framed) {
    capture(space, registry);
  } else {
    succeed(space, space.command({"capture", "crm.xml"}));
  }
  export_orders(space, 1, 7, 1, 1'500'000);
  capture(space, registry);
  export_orders(space, 1, 7, 2);
  capture(space, registry);
}

void install(const Workspace& space) {
  succeed(space, {"cmake", "--install", build_folder(), "--prefix", space.folder / "installed"});
}

std::string run_python() { return source_folder() / "tests/python"; }

// Generates the Python module into the folder, and gives the environment that finds it.
Arguments prepare_python(const Workspace& space) {
  install(space);
  succeed(space, {"protoc", "-Iinstalled/include", "--python_out=.", "notestream/v1/change.proto"});
  succeed(space, {run_python(), "--version"});
  return {"PYTHONPATH=" + space.folder.path().string()};
}

std::string line_of(const Event& event) {
  return fmt::format("{} {} {}", event.version(), v1::Operation_Name(event.operation()),
                     event.document().unid());
}

std::vector<Event> changes(const Workspace& space) {
  std::vector<Event> events = space.events();
  std::erase_if(events, [](const Event& event) { return event.operation() == v1::HEARTBEAT; });
  return events;
}

void check_example(const Workspace& space, Arguments command, const Arguments& environment = {}) {
  fill_topic(space, HttpDouble(), false);
  std::multiset<std::string> expected;
  for (const Event& event : changes(space))
    expected.insert(line_of(event) + " " + event.document().place().form());
  REQUIRE(expected.size() == 18);

  command.insert(command.end(), {space.brokers, space.sql->source(), unique_name("example")});
  Process example(command, space.folder.path(), environment);
  CHECK(eventually([&] { return std::ranges::count(example.out(), '\n') >= std::ssize(expected); }));
  example.signal(SIGINT);
  const Finished finished = example.wait();
  INFO(finished.err);
  CHECK(finished.status == 0);
  std::multiset<std::string> printed;
  std::istringstream lines(finished.out);
  for (std::string line; std::getline(lines, line);) printed.insert(line);
  CHECK(printed == expected);
}

TEST_CASE("the Python example reads both forms and prints only changes") {
  const auto space = Workspace::create(LogKind::kKafka);
  if (!space) return;
  check_example(*space, {run_python(), source_folder() / "docs/examples/consumer.py"},
                prepare_python(*space));
}

TEST_CASE("the C++ example builds on the installed schema, reads both forms and prints only changes") {
  const auto space = Workspace::create(LogKind::kKafka);
  if (!space) return;
  install(*space);
  CHECK_THAT(succeed(*space, {space->folder / "installed/bin/notestream", "--help"}), Contains("capture"));
  succeed(*space, {"cmake", "-GNinja", "-S", source_folder() / "docs/examples/cpp", "-Bexample",
                   "-DCMAKE_PREFIX_PATH=" + (space->folder / "installed").string()});
  succeed(*space, {"cmake", "--build", "example"});
  check_example(*space, {space->folder / "example/consumer"});
}

TEST_CASE("confluent-kafka's ProtobufDeserializer reads every framed record") {
  const auto space = Workspace::create(LogKind::kKafka);
  if (!space) return;
  const HttpDouble registry;
  fill_topic(*space, registry, true);
  const std::string topic = "notestream." + space->sql->source();
  CHECK(read_file(registry.folder / (topic + "-value")) ==
        read_file(source_folder() / "proto/notestream/v1/change.proto"));

  const std::string read = "\n" + succeed(*space,
                                          {run_python(), source_folder() / "tests/app/deserialize.py",
                                           space->brokers, topic, registry.url()},
                                          prepare_python(*space));
  const std::vector<Event> events = changes(*space);
  CHECK(events.size() == 18);
  for (const Event& event : events) CHECK_THAT(read, Contains("\n" + line_of(event) + "\n"));
  CHECK_THAT(read, Contains("PIECE") && Contains("HEARTBEAT"));
}

TEST_CASE("apply and a lost ledger read a topic of both forms without the registry") {
  const auto space = Workspace::create(LogKind::kKafka);
  const auto plain = Workspace::create();
  if (!space) return;
  fill_topic(*space, HttpDouble(), false);
  succeed(*space, space->command({"apply"}));
  plain->place(space->folder / "crm.xml", "crm.xml");
  succeed(*plain, plain->command({"sync", "crm.xml"}));
  CHECK(space->live_values() == plain->live_values());

  std::filesystem::remove_all(space->folder / ".notestream");
  CHECK(space->run({"capture", "crm.xml"}).changes() == "0 0 0");
}

TEST_CASE("a registry that is down or refuses fails the run with its reason, and nothing is lost") {
  const auto space = Workspace::create(LogKind::kKafka);
  if (!space) return;
  const HttpDouble registry;
  const ClosedPort closed;
  export_orders(*space, 0, 5);
  const auto failure = [&](const std::string& url) {
    const Finished finished = space->run({"capture", "crm.xml", "--schema-registry", url});
    CHECK(finished.status == 1);
    CHECK_THAT(finished.out + finished.err, !Contains("hunter2"));
    return finished.err;
  };
  CHECK_THAT(failure("http://agent:hunter2@" + closed.address()), Contains(closed.address()));
  for (const auto& [mode, reason] : std::map<std::string, std::string>{{"down", "backend data store"},
                                                                       {"forbidden", "denied operation"},
                                                                       {"readonly", "read-only mode"},
                                                                       {"incompatible", "is incompatible"},
                                                                       {"login", "Unauthorized: agent:***"},
                                                                       {"portal", "without a schema ID"}}) {
    registry.set_mode(mode);
    CHECK_THAT(failure(registry.url("agent:hunter2@")), Contains(reason));
  }

  registry.set_mode("down");
  const auto agent = space->start({"capture", "crm.xml", "--follow", "--schema-registry", registry.url()});
  REQUIRE(eventually([&] { return agent->err().find("backend data store") != std::string::npos; }));
  registry.set_mode("");
  REQUIRE(eventually([&] { return std::ranges::count(space->run({"tail"}).out, '\n') >= 5; }));
  CHECK(changes(*space).size() == 5);
}

TEST_CASE("a registry takes a login over TLS, and one that forbids registering is asked for the schema") {
  const auto space = Workspace::create(LogKind::kKafka);
  if (!space) return;
  const HttpDouble registry("IP:127.0.0.1");
  std::uint32_t revision = 0;
  const auto send = [&](const char* mode, const std::string& login, const Arguments& environment = {}) {
    registry.set_mode(mode);
    export_orders(*space, 0, 2, revision++);
    succeed(*space,
            space->command({"capture", "crm.xml", "--schema-registry", registry.url(login),
                            "--schema-registry-ca", registry.certificate()}),
            environment);
  };
  send("login", "agent:open%2Fsesame@");
  send("login", "",
       {"NOTESTREAM_SCHEMA_REGISTRY_USER=agent", "NOTESTREAM_SCHEMA_REGISTRY_PASSWORD=open/sesame"});
  send("forbidden", "");
  send("readonly", "");
  CHECK(changes(*space).size() == 8);
}

TEST_CASE("a registry without brokers, or with a wrong URL, is a wrong call") {
  const auto space = Workspace::create();
  const ClosedPort closed;
  export_orders(*space, 0, 1);
  const Finished alone =
      space->run({"capture", "crm.xml", "--schema-registry", "http://" + closed.address()});
  CHECK(alone.status == 2);
  CHECK_THAT(alone.err, Contains("needs --brokers"));
  const Finished wrong = space->run({"capture", "crm.xml", "--brokers", closed.address(), "--schema-registry",
                                     "agent:hunter2@" + closed.address()});
  CHECK(wrong.status == 2);
  CHECK_THAT(wrong.err, Contains("--schema-registry: write the URL") && !Contains("hunter2"));
}

}  // namespace
}  // namespace notestream::testing
