#include "tests/bench/debezium.h"

#include <fmt/ranges.h>
#include <libpq-fe.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <thread>

#include "base/error.h"
#include "stream/kafka/topic.h"
#include "tests/bench/harness.h"

namespace notestream::bench {
namespace {

namespace fs = std::filesystem;
namespace kafka = stream::kafka;
using namespace std::chrono_literals;

constexpr int kPatienceMs = 60'000;

// The fastest that were found. docs/performance.md lists what else was tried.
constexpr std::string_view kTuning = R"(
  "tasks.max": "2",
  "batch.size": "1000",
  "consumer.override.max.poll.records": "1000",
  "use.reduction.buffer": "true",
  "dialect.postgres.unnest.insert.enabled": "true")";

// How a column of a PostgreSQL type travels: its schema, and an SQL expression for its value.
struct Field {
  std::string_view schema;
  std::string_view value = "{}";
};

Field field_for(const std::string& type) {
  static const std::map<std::string, Field> kFields{
      {"text", {R"("type":"string")"}},
      {"int8", {R"("type":"int64")"}},
      {"float8", {R"("type":"double")"}},
      {"jsonb", {R"("type":"string","name":"io.debezium.data.Json")", "{}::text"}},
      {"timestamptz", {R"("type":"string","name":"io.debezium.time.ZonedTimestamp")"}},
      {"date", {R"("type":"int32","name":"org.apache.kafka.connect.data.Date")", "{} - date 'epoch'"}}};
  const auto found = kFields.find(type);
  if (found == kFields.end()) throw Error("the peer's records have no form for type {}", type);
  return found->second;
}

fs::path fetch_jars() {
  const fs::path pom = testing::source_folder() / "tests/bench/debezium-pom.xml";
  const char* const cache = secure_getenv("XDG_CACHE_HOME");
  const char* const home = secure_getenv("HOME");
  fs::path jars = (cache != nullptr ? fs::path(cache) : fs::path(home != nullptr ? home : "") / ".cache") /
                  fmt::format("notestream/debezium-{:x}", std::hash<std::string>{}(testing::read_file(pom)));
  if (fs::exists(jars)) return jars;
  const testing::TempFolder markers;
  const std::string part = testing::unique_name(jars.string() + ".part");
  const testing::Finished maven =
      testing::Process({"mvn", "--batch-mode", "--quiet", "--file", pom, "dependency:copy-dependencies",
                        "-DincludeScope=runtime", "-DoutputDirectory=" + part,
                        "-DmarkersDirectory=" + markers.path().string()},
                       markers.path())
          .wait();
  if (maven.status != 0) throw Error("Maven cannot fetch the peer: {}{}", maven.out, maven.err);
  fs::rename(part, jars);
  return jars;
}

std::vector<std::string> worker_command(const std::string& brokers, const testing::TempFolder& folder) {
  testing::write_file(folder / "worker.properties", "bootstrap.servers=" + brokers + R"(
listeners=http://127.0.0.1:0
plugin.discovery=service_load
offset.storage.file.filename=offsets
key.converter=org.apache.kafka.connect.json.JsonConverter
key.converter.schema.content={"type":"struct","fields":[{"field":"_unid","type":"string"}]}
value.converter=org.apache.kafka.connect.json.JsonConverter
)");
  // The heap and collector are those of Kafka's connect-standalone.sh.
  return {"java",
          "-Xms256M",
          "-Xmx2G",
          "-server",
          "-XX:+UseG1GC",
          "-XX:MaxGCPauseMillis=20",
          "-XX:InitiatingHeapOccupancyPercent=35",
          "-XX:+ExplicitGCInvokesConcurrent",
          "-XX:MaxInlineLevel=15",
          "-Duser.timezone=UTC",
          "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
          "-Dorg.slf4j.simpleLogger.log.org.apache.kafka.connect.runtime.rest.RestServer=info",
          "-cp",
          fetch_jars() / "*",
          "org.apache.kafka.connect.cli.ConnectStandalone",
          "worker.properties"};
}

// Members of a connector's settings.
std::string connection_settings(const testing::SqlTarget& postgresql) {
  const Handle<PGconn, PQfinish> probe(PQconnectdb(postgresql.url().c_str()));
  return fmt::format(R"("connection.url": "jdbc:postgresql://{}:{}/{}?currentSchema={}",
                        "connection.username": "{}", "connection.password": "{}")",
                     PQhost(probe.get()), PQport(probe.get()), PQdb(probe.get()), postgresql.source(),
                     PQuser(probe.get()), PQpass(probe.get()));
}

}  // namespace

PeerTopic::PeerTopic(const std::string& brokers, testing::SqlTarget& postgresql, const std::string& table)
    : scratch(brokers, source) {
  std::string values;
  for (const testing::Cells& column : postgresql.rows(fmt::format(
           R"(SELECT attname::text, typname::text FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
              WHERE attrelid = '"{}"'::regclass AND attnum > 0 AND attname <> '_unid' ORDER BY attnum)",
           table))) {
    const std::string quoted = '"' + column[0].value() + '"';
    const Field field = field_for(column[1].value());
    const char* const comma = values.empty() ? "" : ",";
    schema += fmt::format(R"({}{{"field":{},"optional":true,{}}})", comma, quoted, field.schema);
    values += fmt::format("{}{} AS {}", comma, fmt::format(fmt::runtime(field.value), quoted), quoted);
  }
  schema = R"({"type":"struct","fields":[)" + schema + "]}";

  const Handle<PGconn, PQfinish> connection(PQconnectdb(postgresql.url().c_str()));
  PQclear(PQexec(connection.get(), "SET timezone = 'UTC'; SET jit = off; SET work_mem = '1GB'"));
  PQsendQuery(connection.get(), fmt::format(R"(SELECT _unid, t._version, row_to_json(v)
                             FROM (SELECT * FROM "{}"."{}" ORDER BY _version) t, LATERAL (SELECT {}) v)",
                                            postgresql.source(), table, values)
                                    .c_str());
  const kafka::Settings settings({.source = source, .brokers = brokers});
  name = settings.topic();
  kafka::Client producer(settings, kafka::Role::kProducer);
  const std::int32_t partitions = kafka::find_or_create_topic(producer, Task()).partitions;
  const kafka::TopicHandle handle = producer.open_topic();
  std::map<std::int32_t, std::string> last;
  PQsetSingleRowMode(connection.get());
  while (const Handle<PGresult, PQclear> row{PQgetResult(connection.get())}) {
    if (PQresultStatus(row.get()) == PGRES_FATAL_ERROR) throw Error("{}", PQresultErrorMessage(row.get()));
    if (PQntuples(row.get()) == 0) continue;
    const std::string_view unid = PQgetvalue(row.get(), 0, 0);
    const std::string key = fmt::format(R"({{"_unid":"{}"}})", unid);
    const std::int32_t partition =
        rd_kafka_msg_partitioner_murmur2(handle.get(), key.data(), key.size(), partitions, nullptr, nullptr);
    while (rd_kafka_produce(handle.get(), partition, RD_KAFKA_MSG_F_COPY, PQgetvalue(row.get(), 0, 2),
                            PQgetlength(row.get(), 0, 2), key.data(), key.size(), nullptr) != 0) {
      const rd_kafka_resp_err_t code = rd_kafka_last_error();
      if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) producer.fail("write", code);
      rd_kafka_poll(producer.get(), kafka::kSliceMs);
    }
    const std::string condition =
        fmt::format("(_unid = '{}' AND _version = {})", unid, PQgetvalue(row.get(), 0, 1));
    if (last.insert_or_assign(partition, condition).second) first_rows.push_back(condition);
  }
  for (const auto& [partition, condition] : last) last_rows.push_back(condition);
  if (const auto code = rd_kafka_flush(producer.get(), kPatienceMs)) producer.fail("write", code);
}

Debezium::Debezium(const std::string& brokers, std::string settings)
    : settings_(std::move(settings)), worker_(worker_command(brokers, folder_), folder_.path()) {
  if (!testing::eventually([this] { return worker_.err().find("ready to handle") != std::string::npos; })) {
    throw Error("Kafka Connect did not start: {}", worker_.err());
  }
  const std::string log = worker_.err();
  const std::size_t url = log.find("http://", log.find("REST server listening at"));
  rest_.emplace(
      http::Options{.url = log.substr(url, log.find("/,", url) - url), .timeout = 60s, .direct = true});
}

double Debezium::write(const PeerTopic& from, testing::SqlTarget& postgresql, const std::string& table) {
  const std::string connector = "/connectors/" + testing::unique_name("peer");
  call("PUT", connector + "/config",
       fmt::format(R"({{"connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "topics": "{}",
                        "collection.name.format": "{}", "quote.identifiers": "true", "schema.evolution": "none",
                        "insert.mode": "upsert", "primary.key.mode": "record_key",
                        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
                        "value.converter.schema.content": {:?}, {}, {}{}{}}})",
                   from.name, table, from.schema, connection_settings(postgresql), kTuning,
                   settings_.empty() ? "" : ",", settings_));
  // A partition's rows are committed in order, so a few look-ups by key tell how far the sink is.
  const auto await = [&](const std::vector<std::string>& rows, std::size_t count) {
    const std::string query =
        fmt::format(R"(SELECT count(*) FROM "{}" WHERE {})", table, fmt::join(rows, " OR "));
    while (std::stoull(postgresql.cell(query).value()) < count) {
      const std::string log = worker_.err();
      if (const std::size_t at = log.find(" ERROR "); at != std::string::npos)
        throw Error("Kafka Connect failed:{}", log.substr(at));
      std::this_thread::sleep_for(25ms);
    }
  };
  await(from.first_rows, 1);
  const double seconds = seconds_of([&] { await(from.last_rows, from.last_rows.size()); });
  call("DELETE", connector);
  return seconds;
}

std::size_t Debezium::peak_bytes() const {
  std::ifstream status(fmt::format("/proc/{}/status", worker_.id()));
  for (std::string word; status >> word;) {
    if (std::size_t kibibytes = 0; word == "VmHWM:" && status >> kibibytes) return kibibytes * 1024;
  }
  throw Error("Kafka Connect has ended: {}", worker_.err());
}

void Debezium::call(const std::string& method, const std::string& path, const std::string& body) {
  const http::Response response = rest_->send(
      {.method = method, .path = path, .headers = {"Content-Type: application/json"}, .body = body}, Task());
  if (!response.ok()) throw Error("Kafka Connect refuses {} {}: {}", method, path, response.body);
}

}  // namespace notestream::bench
