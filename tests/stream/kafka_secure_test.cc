#include <catch2/catch.hpp>
#include <csignal>
#include <thread>

#include "stream/kafka/topic.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/environment.h"
#include "tests/support/program.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

using namespace stream::kafka;
using Catch::Contains;
using Arguments = std::vector<std::string>;

// The real program against the broker of tests/servers/kafka-secure.sh.
struct Secured {
  Secured() { write_documents(3); }

  void write_documents(std::uint64_t count) const {
    std::vector<Document> documents(count);
    for (std::uint64_t i = 0; i < count; ++i) SampleDocuments().fill(documents[i], i);
    write_dxl(folder / "next.xml", documents);
    std::filesystem::rename(folder / "next.xml", folder / "crm.xml");
  }

  std::string address(const std::string& listener) const {
    const std::string line = read_file(server + "/" + listener);
    return line.substr(0, line.find('\n'));
  }

  Arguments command(Arguments arguments, const Arguments& properties) const {
    write_file(folder / "password", "admin-Zx81-quartz\r\n");
    write_file(
        folder / "kafka.properties",
        "\xEF\xBB\xBF# Production\r\n\r\nbootstrap.servers=" + address("sasl") +
            "\r\nSecurity.Protocol = SASL_SSL \r\nsasl.mechanisms=scram-sha-512\r\nsasl.username=admin\r\n"
            "sasl.password=file:password\r\nssl.ca.location=" +
            server + "/ca.pem\r\n");
    arguments.insert(arguments.end(), {"--name", name, "--kafka-config", "kafka.properties"});
    for (const auto& property : properties) arguments.insert(arguments.end(), {"-X", property});
    return program(arguments);
  }

  Finished run(const Arguments& arguments, const Arguments& properties = {}) const {
    Finished finished =
        Process(command(arguments, properties), folder.path(), {"AGENT=agent-Zx81-quartz"}).wait();
    CHECK_THAT(finished.out + finished.err, !Contains("Zx81"));
    return finished;
  }

  // Makes the topic, and lets `user` do only these things with it, or with `group` if that is given. Returns
  // once the broker has learnt of both from the controller.
  void administer(const char* policy, std::initializer_list<rd_kafka_AclOperation_t> operations,
                  const char* group = nullptr) const {
    const Settings settings({.source = name, .brokers = address("plaintext")});
    Client admin(settings, Role::kConsumer);
    const QueueHandle answers(rd_kafka_queue_new(admin.get()));
    const auto await = [&] {
      EventHandle answer(rd_kafka_queue_poll(answers.get(), 30'000));
      REQUIRE(answer);
      return answer;
    };
    for (const auto operation : operations) {
      const Handle<rd_kafka_AclBinding_t, rd_kafka_AclBinding_destroy> acl(rd_kafka_AclBinding_new(
          group != nullptr ? RD_KAFKA_RESOURCE_GROUP : RD_KAFKA_RESOURCE_TOPIC,
          group != nullptr ? group : settings.topic().c_str(), RD_KAFKA_RESOURCE_PATTERN_LITERAL,
          ("User:" + user).c_str(), "*", operation, RD_KAFKA_ACL_PERMISSION_TYPE_ALLOW, nullptr, 0));
      auto* only = acl.get();
      rd_kafka_CreateAcls(admin.get(), &only, 1, nullptr, answers.get());
      await();
      REQUIRE(eventually([&] {
        rd_kafka_DescribeAcls(admin.get(), only, nullptr, answers.get());
        std::size_t count = 0;
        rd_kafka_DescribeAcls_result_acls(rd_kafka_event_DescribeAcls_result(await().get()), &count);
        return count > 0;
      }));
    }
    if (policy == nullptr) return;
    const NewTopicHandle topic(rd_kafka_NewTopic_new(settings.topic().c_str(), 2, 1, nullptr, 0));
    rd_kafka_NewTopic_set_config(topic.get(), "cleanup.policy", policy);
    auto* only = topic.get();
    rd_kafka_CreateTopics(admin.get(), &only, 1, nullptr, answers.get());
    await();
    REQUIRE(eventually([&] { return find_topic(admin, Task()).has_value(); }));
  }

  std::string server = service("KAFKA_SECURE").value_or("");
  std::string name = unique_name("secured");
  std::string user = "agent";
  TempFolder folder;
  Arguments sync{"sync", "crm.xml", "--json"};
  Arguments agent{"sasl.username=agent", "sasl.password=env:AGENT"};
};

void check_failure(const Finished& finished, const std::string& cause) {
  CAPTURE(finished.status);
  CHECK((finished.status == 1 || finished.status == 2));
  CHECK_THAT(finished.err, Contains(cause));
  CHECK(std::ranges::count(finished.err, '\n') == 1);
}

TEST_CASE_METHOD(Secured, "secured: SCRAM, PLAIN and a client certificate log in") {
  if (server.empty()) return;
  CHECK(run(sync).changes() == "3 0 0");
  for (const std::string mechanism : {"SCRAM-SHA-256", "PLAIN"}) {
    const auto tail = run({"tail", "--log-level", "debug"}, {"sasl.mechanism=" + mechanism, "debug=all"});
    CHECK(tail.status == 0);
    CHECK(std::ranges::count(tail.out, '\n') >= 3);
  }
  const Arguments tail{"tail", "--brokers", address("tls")};
  CHECK(run(tail, {"security.protocol=SSL", "ssl.certificate.location=" + server + "/client.pem",
                   "ssl.key.location=" + server + "/client.key"})
            .status == 0);
}

TEST_CASE_METHOD(Secured, "secured: a failed login names its cause and not the secret") {
  if (server.empty()) return;
  check_failure(run(sync, {"sasl.password=Zx81-wrong"}), "sasl.password");
  CHECK(run({"tail", "--log-level", "debug"}, {"sasl.password=Zx81-wrong", "debug=all"}).status != 0);
  check_failure(run(sync, {"ssl.ca.location=" + server + "/other-ca.pem"}), "is not trusted");
  check_failure(
      run({"tail", "--brokers", "localhost" + address("sasl").substr(9)}, {"broker.address.family=v4"}),
      "another host name");
  check_failure(run(sync, {"sasl.password=env:NOT_SET"}), "NOT_SET");
  check_failure(run(sync, {"sasl.jaas.config=Module required password=\"Zx81\";"}), "write sasl.username");
}

TEST_CASE_METHOD(Secured, "secured: the wrong protocol for a port is named") {
  if (server.empty()) return;
  Process no_tls(command({"tail"}, {"security.protocol=PLAINTEXT"}), folder.path());
  const TempFolder other;
  std::filesystem::copy(folder.path(), other.path());
  Process no_login(
      program({"tail", "--name", name, "--kafka-config", "kafka.properties", "-X", "security.protocol=SSL"}),
      other.path());
  Process plain_port(program({"tail", "--name", name, "--kafka-config", "kafka.properties", "--brokers",
                              address("plaintext")}),
                     other.path());
  for (Process* process : {&no_tls, &no_login, &plain_port})
    check_failure(process->wait(), "security.protocol");
}

TEST_CASE_METHOD(Secured, "secured: OIDC tokens are renewed during a run, also after they have expired") {
  if (server.empty()) return;
  const Process endpoint(
      {"python3", source_folder() / "tests/servers/token_endpoint.py", "admin", "Zx81-oidc", "4"},
      folder.path());
  REQUIRE(eventually([&] { return endpoint.out().ends_with('\n'); }));
  Arguments oidc{"sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.method=oidc",
                 "sasl.oauthbearer.client.id=admin",
                 "sasl.oauthbearer.token.endpoint.url=" + endpoint.out().substr(0, endpoint.out().find('\n')),
                 "sasl.oauthbearer.client.secret=Zx81-wrong"};
  check_failure(run(sync, oidc), "invalid_client");
  oidc.back() = "sasl.oauthbearer.client.secret=Zx81-oidc";
  const Process capture(command({"capture", "crm.xml", "--follow"}, oidc), folder.path());
  REQUIRE(eventually([&] { return capture.err().find("created topic") != std::string::npos; }));
  const Process tail(command({"tail", "--follow"}, oidc), folder.path());
  REQUIRE(eventually([&] { return std::ranges::count(endpoint.out(), '\n') > 10; }));
  // While the endpoint hangs, the tokens expire and the broker refuses them.
  endpoint.signal(SIGSTOP);
  std::this_thread::sleep_for(std::chrono::seconds(6));
  endpoint.signal(SIGCONT);
  write_documents(40);
  eventually([&] { return std::ranges::count(tail.out(), '\n') >= 40; });
  CAPTURE(capture.err(), tail.err());
  CHECK(std::ranges::count(tail.out(), '\n') >= 40);
  CHECK_THAT(capture.err() + tail.err(), !Contains("Zx81"));
}

TEST_CASE_METHOD(Secured, "secured: a user who may not create the topic is told what to ask for") {
  if (server.empty()) return;
  check_failure(run(sync, agent), "Describe, Read and Write");
  administer(nullptr, {RD_KAFKA_ACL_OPERATION_READ, RD_KAFKA_ACL_OPERATION_WRITE});
  check_failure(run(sync, agent), "6 partitions, cleanup.policy=compact");
  administer("compact", {});
  CHECK(run(sync, agent).changes() == "3 0 0");
}

// The broker also refuses such a user a producer ID, and that can arrive at any step of the run.
TEST_CASE_METHOD(Secured, "secured: a user who may write no topic is told what to ask for") {
  if (server.empty()) return;
  user = "guest";
  const auto is_refused = [&] {
    for (int attempt = 0; attempt < 8; ++attempt) {
      check_failure(run(sync, {"sasl.username=guest", "sasl.password=guest-Zx81-quartz"}),
                    "Describe, Read and Write");
    }
  };
  is_refused();
  administer(nullptr, {RD_KAFKA_ACL_OPERATION_READ});
  is_refused();
  administer("compact", {});
  is_refused();
}

TEST_CASE_METHOD(Secured, "secured: a follower joins its consumer group, or is told that it may not") {
  if (server.empty()) return;
  administer("compact", {RD_KAFKA_ACL_OPERATION_READ});
  REQUIRE(run({"capture", "crm.xml"}).status == 0);
  const Arguments apply{"apply", "--follow", "--json", "--to", "sqlite:crm.db"};
  const Finished denied = run(apply, agent);
  CHECK(denied.status == 1);
  CHECK_THAT(denied.err,
             Contains("denies this user the consumer group notestream." + name) && Contains("-X group.id"));

  administer(nullptr, {RD_KAFKA_ACL_OPERATION_READ}, name.c_str());
  agent.push_back("group.id=" + name);
  Process follower(command(apply, agent), folder.path(), {"AGENT=agent-Zx81-quartz"});
  CHECK(eventually([&] { return Contains("reading partitions [0, 1]").match(follower.err()); }));
  write_documents(5);
  REQUIRE(run({"capture", "crm.xml"}).status == 0);
  CHECK(eventually(
      [&] { return Contains("records to apply: 0").match(run({"check", "--to", "sqlite:crm.db"}).out); }));
  follower.signal(SIGTERM);
  const Finished finished = follower.wait();
  CAPTURE(finished.err);
  CHECK(finished.status == 0);
  CHECK(finished.field("applied") == "5");
}

TEST_CASE_METHOD(Secured, "secured: check names a refused login and each missing right") {
  if (server.empty()) return;
  const Arguments check{"check", "crm.xml"};
  const auto says = [&](const Arguments& properties, int status, const std::string& words) {
    const Finished finished = run(check, properties);
    CHECK_THAT(finished.out, Contains(words));
    CHECK(finished.status == status);
  };
  says({"sasl.password=Zx81-wrong"}, 1, "sasl.password");
  says(agent, 1, "Describe, Read and Write");
  administer(nullptr, {RD_KAFKA_ACL_OPERATION_READ});
  says(agent, 1, "does not let this user create topic");
  administer("delete", {});
  says(agent, 1, "may not write the topic");
  CHECK(run({"check"}, agent).status == 0);
  administer(nullptr, {RD_KAFKA_ACL_OPERATION_WRITE});
  says(agent, 0, "read and write");
  says(agent, 0, "DescribeConfigs");
  says({}, 0, "will drop");
}

TEST_CASE_METHOD(Secured, "secured: a topic that drops old records gets one warning") {
  if (server.empty()) return;
  administer("compact,delete", {});
  const auto finished = run(sync);
  CHECK(finished.status == 0);
  CHECK_THAT(finished.err, Contains("will drop"));
  CHECK(finished.err.find("will drop") == finished.err.rfind("will drop"));
}

}  // namespace
}  // namespace notestream::testing
