// `apply` from Kafka to PostgreSQL, as a whole process with default settings, beside Debezium's JDBC sink and
// the bare database.

#include "base/error.h"
#include "tests/bench/bare_sql.h"
#include "tests/bench/debezium.h"
#include "tests/bench/harness.h"
#include "tests/support/nsf_writer.h"
#include "tests/support/sample_documents.h"
#include "tests/support/sample_file.h"

namespace notestream::bench {
namespace {

using testing::SqlTarget;

// Of `apply` and of the peer. The yardstick's is `bare`.
constexpr const char* kTable = "order";
constexpr const char* kPeerTable = "peer";
constexpr std::uint64_t kWarmUpRows = 200'000;
constexpr int kWarmUpPasses = 3;
constexpr double kMegabyte = 1e6;

// A day after publish_samples(), every tenth document is deleted and the others are changed.
void publish_changes(const std::filesystem::path& path, std::uint64_t documents) {
  const Instant changed(std::chrono::days(20'001));
  const testing::SampleDocuments samples(1, 1);
  std::filesystem::remove(path);
  testing::NsfWriter writer(path);
  Document document;
  for (std::uint64_t number = 0; number < documents; ++number) {
    samples.fill(document, number, 1);
    if (number % 10 == 0) {
      writer.add_stub(document, changed + Hundredths(number));
    } else {
      writer.add(document, changed + Hundredths(number));
    }
  }
  writer.finish();
}

// The topic can only grow, so every first load comes before any update. In between, each run's schema waits
// under another name.
class Contest {
 public:
  Contest(const Options& options, const std::string& brokers, SqlTarget& postgresql)
      : documents_(count_option(options, "documents")),
        peer_runs_(options.at("peer-runs") == "0" ? 0 : count_option(options, "peer-runs")),
        brokers_(brokers),
        postgresql_(postgresql),
        topic_(brokers, postgresql.source()) {
    if (peer_runs_ > 0) debezium_.emplace(brokers, options.at("peer-settings"));
  }
  Contest(const Contest&) = delete;
  Contest& operator=(const Contest&) = delete;

  void first_loads() {
    testing::publish_samples(folder_ / "sales.nsf", documents_);
    capture();
    repeat([this] {
      const Measured ours = apply();
      report("first load", documents_, ours, "bare binary COPY", bare_copy(postgresql_, kTable));
      settle("bare");
      if (loads_ < peer_runs_) {
        if (loads_ == 0) warm_up();
        create_peer_table();
        run_peer("first load", ours);
      }
      rename_schema(postgresql_.source(), waiting_schema(loads_));
      ++loads_;
    });
  }

  void updates() {
    peer_topic_.reset();
    publish_changes(folder_ / "sales.nsf", documents_);
    capture();
    const std::string what = "updates with a tenth deletions";
    repeat([&] {
      rename_schema(waiting_schema(updates_), postgresql_.source());
      const bool with_peer = updates_++ < peer_runs_;
      const Measured ours = apply();
      expect("count(_deleted_at)", (documents_ + 9) / 10);
      expect("count(*) FILTER (WHERE _version > (SELECT max(_version) FROM bare))", documents_);
      report(what, documents_, ours, "bare staged upsert", bare_staged_upsert(postgresql_, kTable));
      settle("bare");
      if (with_peer) run_peer(what, ours);
      drop_schema(postgresql_.source());
    });
  }

  // Those that a failure has left.
  void drop_waiting_schemas() {
    for (std::uint64_t run = updates_; run < loads_; ++run) drop_schema(waiting_schema(run));
  }

 private:
  Measured run(std::vector<std::string> arguments) const {
    arguments.insert(arguments.end(),
                     {"--name", postgresql_.source(), "--state", folder_ / "state", "--brokers", brokers_});
    return run_program(arguments, folder_.path());
  }

  void capture() const {
    run({"capture", folder_ / "sales.nsf"});
    // Otherwise the system would write it to disk while something is being timed.
    std::filesystem::remove(folder_ / "sales.nsf");
  }

  // Like the others, it starts with no earlier work left for the server to write.
  Measured apply() {
    postgresql_.rows("CHECKPOINT");
    const Measured measured = run({"apply", "--to", postgresql_.url()});
    digest_ = digest(kTable);
    settle(kTable);
    expect("count(*)", documents_);
    return measured;
  }

  void create_peer_table() {
    postgresql_.rows(fmt::format(R"(CREATE TABLE {} (LIKE "{}" INCLUDING ALL))", kPeerTable, kTable));
  }

  // For the JVM's compiler.
  void warm_up() {
    postgresql_.rows(
        fmt::format(R"(CREATE TABLE sample AS SELECT * FROM "{}" LIMIT {})", kTable, kWarmUpRows));
    create_peer_table();
    const PeerTopic sample(brokers_, postgresql_, "sample");
    for (int pass = 0; pass < kWarmUpPasses; ++pass) {
      postgresql_.rows(fmt::format("TRUNCATE {}", kPeerTable));
      debezium_->write(sample, postgresql_, kPeerTable);
    }
    postgresql_.rows(fmt::format("DROP TABLE sample, {}", kPeerTable));
  }

  void run_peer(const std::string& what, const Measured& ours) {
    if (!peer_topic_) peer_topic_.emplace(brokers_, postgresql_, kTable);
    postgresql_.rows("CHECKPOINT");
    report(what, documents_, ours, "Debezium", debezium_->write(*peer_topic_, postgresql_, kPeerTable));
    settle(kPeerTable);
    const auto own = static_cast<double>(ours.peak_bytes);
    const auto peers = static_cast<double>(debezium_->peak_bytes());
    report_value(what + ", peak memory of apply", own / kMegabyte, "MB");
    report_value(what + ", peak memory of Kafka Connect", peers / kMegabyte, "MB");
    report_value(what + ", Kafka Connect's memory over apply's", peers / own, "times");
  }

  // Of every value of every row.
  std::string digest(const std::string& table) {
    return postgresql_
        .cell(fmt::format(R"(SELECT count(*) || ' ' || sum(hash_record_extended(t, 0)) FROM "{}" t)", table))
        .value();
  }

  // Checks the table against apply's, and keeps the server from vacuuming it while another side is timed.
  void settle(const std::string& table) {
    postgresql_.rows(fmt::format(R"(ALTER TABLE "{}" SET (autovacuum_enabled = false))", table));
    if (table != kTable && digest(table) != digest_)
      throw Error("table {} has other rows than apply stored", table);
  }

  void expect(const std::string& aggregate, std::uint64_t wanted) {
    const std::string found =
        postgresql_.cell(fmt::format(R"(SELECT {} FROM "{}")", aggregate, kTable)).value();
    if (found != std::to_string(wanted))
      throw Error("{} is {} after apply, not {}", aggregate, found, wanted);
  }

  std::string waiting_schema(std::uint64_t run) const {
    return fmt::format("{}_{}", postgresql_.source(), run);
  }
  void rename_schema(const std::string& from, const std::string& to) {
    postgresql_.rows(fmt::format(R"(ALTER SCHEMA "{}" RENAME TO "{}")", from, to));
  }
  void drop_schema(const std::string& name) {
    postgresql_.rows(fmt::format(R"(DROP SCHEMA "{}" CASCADE)", name));
  }

  std::uint64_t documents_;
  std::uint64_t peer_runs_;
  std::string brokers_;
  SqlTarget& postgresql_;
  testing::TempFolder folder_;
  ScratchTopic topic_;
  std::optional<PeerTopic> peer_topic_;
  std::optional<Debezium> debezium_;
  std::string digest_;  // Of apply's table.
  std::uint64_t loads_ = 0;
  std::uint64_t updates_ = 0;
};

void run(const Options& options) {
  const auto brokers = testing::service("KAFKA");
  const auto postgresql = SqlTarget::create(testing::Dialect::kPostgresql);
  if (!brokers || !postgresql) throw Error("this benchmark needs Kafka and PostgreSQL");
  Contest contest(options, *brokers, *postgresql);
  try {
    contest.first_loads();
    contest.updates();
  } catch (...) {
    contest.drop_waiting_schemas();
    throw;
  }
}

const Benchmark kBenchmark("kafka-to-postgresql",
                           {{"documents", "1000000"}, {"peer-runs", "3"}, {"peer-settings", ""}}, run,
                           Set::kGoals);

}  // namespace
}  // namespace notestream::bench
