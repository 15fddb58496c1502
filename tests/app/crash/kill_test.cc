// SIGKILL to the real programs and servers, while the database that they follow keeps changing.

#include <array>
#include <catch2/catch.hpp>
#include <csignal>
#include <sstream>
#include <thread>

#include "state/ledger.h"
#include "tests/app/crash/history.h"
#include "tests/app/crash/servers.h"
#include "tests/support/postgresql_target.h"

namespace notestream::testing {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

enum Victim : std::uint8_t { kDetector, kSink, kSync, kBroker, kDatabase };
constexpr std::array kNames{"capture", "apply", "sync", "kafka", "postgresql"};
constexpr std::size_t kPrograms = 3;
constexpr std::size_t kDocuments = 2000;
constexpr std::size_t kKillsBetweenChecks = 20;

// A restart of a server costs seconds, so they are killed less often.
std::vector<Victim> plan(std::size_t kills, std::mt19937& random) {
  std::vector<Victim> victims(std::max<std::size_t>(kills * 3 / 100, 1), kBroker);
  victims.insert(victims.end(), std::max<std::size_t>(kills * 7 / 100, 1), kDatabase);
  while (victims.size() < kills) victims.push_back(static_cast<Victim>(victims.size() % kPrograms));
  std::ranges::shuffle(victims, random);
  return victims;
}

// Changes with every write to a ledger.
std::uintmax_t ledger_bytes(const Workspace& space) {
  std::uintmax_t bytes = 0;
  std::error_code ignored;
  for (const auto& file : std::filesystem::directory_iterator(state_of(space) / "ledger", ignored)) {
    bytes += file.file_size(ignored);
  }
  return bytes;
}

bool has_unacknowledged_events(const Workspace& space) {
  const auto ledger = state::Ledger::inspect(state_of(space) / "ledger");
  return ledger && ledger->head().last_version() > ledger->head().acknowledged_version();
}

// Two pipelines on one file: `capture`, Kafka, `apply` and PostgreSQL; and `sync` with its own log and
// SQLite.
class Kills {
 public:
  explicit Kills(std::uint32_t seed) : random_(seed), database_(seed, kDocuments) {
    split_.brokers = servers_.start(kNames[kBroker]);
    split_.sql = postgresql_target(servers_.start(kNames[kDatabase]));
    joined_.sql = SqlTarget::create(Dialect::kSqlite);
    // Kafka needs no such setting: it acknowledges what the kernel has, and that outlives a process.
    for (const char* setting : {"fsync", "synchronous_commit", "full_page_writes"}) {
      REQUIRE(split_.sql->cell(fmt::format("SHOW {}", setting)) == "on");
    }
    audits_ = {LogAudit(split_), LogAudit(joined_)};
    database_.publish(file_);
    for (const Victim program : {kDetector, kSink, kSync}) start(program);
  }

  void play(std::size_t kills) {
    std::size_t done = 0;
    for (const Victim victim : plan(kills, random_)) {
      CAPTURE(done, kNames.at(victim));
      strike(victim);
      if (++done % kKillsBetweenChecks == 0 || done == kills) check();
    }
    for (std::size_t i = 0; i < kPrograms; ++i) end(static_cast<Victim>(i));
    for (std::size_t i = 0; i < kNames.size(); ++i) {
      fmt::print("{}: {} kills, {} with work in hand\n", kNames.at(i), kills_.at(i), with_work_.at(i));
    }
    for (const LogAudit& audit : audits_) {
      fmt::print("a log of {} events, {} documents deleted\n", audit.events(), audit.deleted_documents());
      CHECK(audit.deleted_documents() > 0);
    }
  }

 private:
  void start(Victim victim) {
    if (victim == kDetector) programs_[victim] = split_.start({"capture", file_, "--follow"});
    if (victim == kSync) programs_[victim] = joined_.start({"sync", file_, "--follow"});
    // A new sink gets the partitions only when the session of the killed one has run out.
    if (victim == kSink) {
      programs_[victim] = split_.start(
          {"apply", "--follow", "-X", "session.timeout.ms=1000", "-X", "heartbeat.interval.ms=200"});
    }
    if (victim >= kPrograms) servers_.start(kNames.at(victim));
  }

  // A program must have lived until now, through every outage of a server.
  void end(Victim program) {
    programs_.at(program)->signal(SIGKILL);
    const Finished finished = programs_.at(program)->wait();
    CAPTURE(kNames.at(program), finished.err);
    REQUIRE(finished.status == 128 + SIGKILL);
  }

  void change(bool bulk) {
    database_.edit(bulk ? 0.6 : 0.005);
    database_.publish(file_);
  }

  bool transaction_is_open() const {
    return split_.sql->cell(
               "SELECT count(*) FROM pg_stat_activity WHERE backend_xid IS NOT NULL "
               "AND backend_type = 'client backend'") != "0";
  }

  void strike(Victim victim) {
    const Workspace& space = victim == kSync ? joined_ : split_;
    const bool writes_sql = victim == kSink || victim == kDatabase;
    // Most kills wait for the victim's next write. The rest also meet starts, recoveries and idle moments.
    const bool aimed = victim >= kPrograms || random_() % 3 != 0;
    const unsigned longest = aimed ? 1000U << (random_() % 6) : 250'000;
    const auto delay = std::chrono::microseconds(random_() % longest);
    const std::uintmax_t before = ledger_bytes(space);
    change(random_() % 3 == 0 || victim >= kPrograms);
    const auto deadline = steady_clock::now() + milliseconds(victim >= kPrograms ? 3000 : 1500);
    while (aimed && steady_clock::now() < deadline &&
           !(writes_sql ? transaction_is_open() : ledger_bytes(space) != before)) {
      std::this_thread::sleep_for(milliseconds(2));
    }
    std::this_thread::sleep_for(delay);

    bool had_work = writes_sql && transaction_is_open();
    if (victim < kPrograms) {
      end(victim);
    } else {
      servers_.kill(kNames.at(victim));
    }
    if (!writes_sql) had_work = has_unacknowledged_events(space);
    ++kills_.at(victim);
    if (had_work) ++with_work_.at(victim);

    if (victim == kDatabase) REQUIRE_THROWS(transaction_is_open());
    if (victim >= kPrograms) change(false);
    start(victim);
  }

  void check() {
    for (const Workspace* space : {&split_, &joined_}) {
      const std::string difference = lasting_difference(*space, database_);
      CAPTURE(programs_[kDetector]->err(), programs_[kSink]->err(), programs_[kSync]->err());
      REQUIRE(difference == "");
    }
    for (LogAudit& audit : audits_) REQUIRE_NOTHROW(audit.check(database_));
  }

  std::mt19937 random_;
  EditedDatabase database_;
  OwnServers servers_;
  Workspace split_;
  Workspace joined_;
  std::string file_ = split_.folder / "crm.nsf";
  std::vector<LogAudit> audits_;
  std::array<std::unique_ptr<Process>, kPrograms> programs_;
  std::array<int, kNames.size()> kills_{};
  std::array<int, kNames.size()> with_work_{};
};

TEST_CASE("crash: kills of the programs and the servers lose no change and invent no deletion") {
  // Where these two run, a test can start its own.
  if (!service("KAFKA") || !service("POSTGRESQL")) return;
  const char* const setting = std::getenv("NOTESTREAM_TEST_KILLS");
  std::istringstream words(setting != nullptr ? setting : "1 20");
  std::uint32_t seed = 0;
  std::size_t kills = 0;
  if (!(words >> seed >> kills) || kills < kNames.size())
    FAIL("NOTESTREAM_TEST_KILLS must be a seed and a count of 5 or more: '1 20'");
  CAPTURE(seed, kills);
  REQUIRE_NOTHROW(Kills(seed).play(kills));
}

}  // namespace
}  // namespace notestream::testing
