// The time from a save in the C API double to its row in PostgreSQL, through Kafka, under a steady load.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <numeric>
#include <random>
#include <thread>

#include "base/error.h"
#include "tests/bench/harness.h"
#include "tests/bench/sample_server.h"
#include "tests/bench/scratch_topic.h"
#include "tests/support/environment.h"
#include "tests/support/sql_target.h"

namespace notestream::bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// In the order in which the sample documents take turns among them.
constexpr std::array kTables{"order", "invoice", "ticket", "contract"};
constexpr const char* kPosition = "SELECT sum(next_offset)::bigint FROM _notestream_offsets";

struct Change {
  std::uint64_t number = 0;
  bool deletes = false;
  std::string unid;
  // What the row shows afterwards, and not before.
  std::string shown;
  Clock::time_point due;
};

// Of ten changes, eight edit a document, one deletes one and one creates one. None is changed twice, so no
// change can hide another.
class Workload {
 public:
  Workload(const testing::SampleDocuments& samples, std::uint64_t documents)
      : samples_(samples), untouched_(documents), next_new_(documents) {
    std::iota(untouched_.begin(), untouched_.end(), 0);
    std::ranges::shuffle(untouched_, std::mt19937_64(documents));
  }

  std::vector<Change> take(std::uint64_t count) {
    if (count > untouched_.size()) throw UsageError("--documents must exceed the changes of all runs");
    std::vector<Change> changes;
    for (std::uint64_t i = 0; i < count; ++i) {
      const bool creates = i % 10 == 0;
      Change change{.number = creates ? next_new_++ : untouched_.back(), .deletes = i % 10 == 5};
      if (!creates) untouched_.pop_back();
      const Document document = samples_.make(change.number, creates ? 0 : 1);
      change.unid = document.unid();
      change.shown = change.deletes ? "deleted" : find_item(document, "Comments")->texts(0);
      changes.push_back(std::move(change));
    }
    return changes;
  }

  std::uint64_t rows() const { return next_new_; }

 private:
  const testing::SampleDocuments& samples_;
  std::vector<std::uint64_t> untouched_;
  std::uint64_t next_new_;
};

// Gives each change the time from when it was due, however late it was made, until a query had shown its row.
// Rows are committed with the offsets, so they are looked up only when those have moved.
std::vector<double> observe(testing::SqlTarget& sql, const std::vector<Change>& changes) {
  std::vector<double> delays;
  std::map<std::string, const Change*> awaited;
  auto next = changes.begin();
  for (testing::Cell position; delays.size() < changes.size(); std::this_thread::sleep_for(2ms)) {
    if (Clock::now() > changes.back().due + 30s)
      throw Error("{} of {} changes did not arrive", changes.size() - delays.size(), changes.size());
    if (const testing::Cell current = sql.cell(kPosition); std::exchange(position, current) == current)
      continue;
    for (; next != changes.end() && next->due <= Clock::now(); ++next) awaited[next->unid] = &*next;
    std::array<std::vector<std::string_view>, kTables.size()> unids;
    for (const auto& [unid, change] : awaited) unids.at(change->number % kTables.size()).emplace_back(unid);
    std::vector<std::string> queries;
    queries.reserve(kTables.size());
    for (std::size_t i = 0; i < kTables.size(); ++i) {
      queries.push_back(fmt::format(
          "SELECT _unid, CASE WHEN _deleted_at IS NULL THEN comments ELSE 'deleted' END FROM \"{}\" "
          "WHERE _unid = ANY('{{{}}}')",
          kTables.at(i), fmt::join(unids.at(i), ",")));
    }
    const std::vector<testing::Cells> rows = sql.rows(fmt::to_string(fmt::join(queries, " UNION ALL ")));
    const Clock::time_point seen = Clock::now();
    for (const testing::Cells& row : rows) {
      const auto found = awaited.find(row[0].value_or(""));
      if (row[1] != found->second->shown) continue;
      delays.push_back(1000 * Seconds(seen - found->second->due).count());
      awaited.erase(found);
    }
  }
  return delays;
}

void sample(SampleServer& server, testing::SqlTarget& sql, std::vector<Change> changes, std::uint64_t rate) {
  const Clock::duration step = Clock::duration(1s) / static_cast<Clock::rep>(rate);
  const Clock::time_point start = Clock::now();
  for (Clock::time_point due = start; Change & change : changes) change.due = due += step;
  Clock::time_point end;
  std::jthread editor([&] {
    for (const Change& change : changes) {
      std::this_thread::sleep_until(change.due);
      change.deletes ? server.remove(change.number) : server.save(change.number);
    }
    end = Clock::now();
  });
  std::vector<double> delays = observe(sql, changes);
  editor.join();
  std::ranges::sort(delays);
  report_value("from a save to its row, median", delays[delays.size() / 2], "ms");
  report_value("from a save to its row, 99th percentile", delays[delays.size() * 99 / 100], "ms");
  report_value("from a save to its row, maximum", delays.back(), "ms");
  report_value("rate reached", static_cast<double>(changes.size()) / Seconds(end - start).count(),
               "changes/s");
}

std::uint64_t count_rows(testing::SqlTarget& sql) {
  std::uint64_t rows = 0;
  for (const char* table : kTables)
    rows += std::stoull(sql.cell(fmt::format("SELECT count(*) FROM \"{}\"", table)).value_or("0"));
  return rows;
}

void run(const Options& options) {
  const std::uint64_t documents = count_option(options, "documents");
  const std::uint64_t rate = count_option(options, "rate");
  const auto brokers = testing::service("KAFKA");
  const auto sql = testing::SqlTarget::create(testing::Dialect::kPostgresql);
  if (!brokers || !sql) throw Error("this needs Kafka and PostgreSQL: see tests/services");
  const ScratchTopic topic(*brokers, sql->source());
  const testing::TempFolder folder;
  SampleServer server(documents);
  Workload workload(server.samples(), documents);

  const auto capture = server.capture(
      {"--name", sql->source(), "--brokers", *brokers, "--follow", "--interval", "100ms"}, folder.path());
  const testing::Process apply(testing::program({"apply", "--name", sql->source(), "--brokers", *brokers,
                                                 "--to", sql->url(), "--follow"}),
                               folder.path());
  const auto is_applied = [&] {
    std::this_thread::sleep_for(200ms);
    return sql->tables().size() == kTables.size() && count_rows(*sql) == documents;
  };
  try {
    const double load = seconds_of([&] {
      server.await_first_load(*capture);
      if (!testing::eventually(is_applied)) throw Error("the first load did not reach the tables");
    });
    report_value("first load, from the double to the rows", static_cast<double>(documents) / load,
                 "documents/s");
    // What the server would do by itself soon after a load, and not again for a long time.
    for (const char* table : kTables) sql->rows(fmt::format("VACUUM ANALYZE \"{}\"", table));
    repeat([&] { sample(server, *sql, workload.take(rate * count_option(options, "seconds")), rate); });
    if (count_rows(*sql) != workload.rows()) throw Error("the tables hold rows that were never saved");
    report_value("peak memory of capture with its library host",
                 static_cast<double>(peak_with_children(capture->id())) / 1e6, "MB");
  } catch (const Error& error) {
    throw Error("{}\n{}{}", error.what(), capture->err(), apply.err());
  }
}

const Benchmark kLatency("latency", {{"documents", "1000000"}, {"rate", "1000"}, {"seconds", "8"}}, run,
                         Set::kGoals);

}  // namespace
}  // namespace notestream::bench
