#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/http.h"
#include "tests/bench/scratch_topic.h"
#include "tests/support/environment.h"
#include "tests/support/program.h"
#include "tests/support/sql_target.h"

// The peer: Debezium's JDBC sink on Kafka Connect, writing to PostgreSQL.
namespace notestream::bench {

// A topic as `capture` would create it, with a record for each row of a table in the order of their events. A
// deletion is the row that it leaves.
struct PeerTopic {
  PeerTopic(const std::string& brokers, testing::SqlTarget& postgresql, const std::string& table);

  std::string source = testing::unique_name("peer");
  ScratchTopic scratch;
  std::string name;
  // Kafka Connect's schema of the values, which the records do not repeat.
  std::string schema;
  // For each partition, an SQL condition for the row of its first record, and of its last.
  std::vector<std::string> first_rows;
  std::vector<std::string> last_rows;
};

// One standalone worker. The first use on a machine has Maven fetch its jars.
class Debezium {
 public:
  // `settings` are members of a JSON object, which override those of each connector.
  Debezium(const std::string& brokers, std::string settings);

  // Upserts the topic's rows into `table`. Returns the seconds from the first commit to the last.
  double write(const PeerTopic& from, testing::SqlTarget& postgresql, const std::string& table);
  // Since the worker started.
  std::size_t peak_bytes() const;

 private:
  void call(const std::string& method, const std::string& path, const std::string& body = {});

  std::string settings_;
  testing::TempFolder folder_;
  testing::Process worker_;
  std::optional<http::Client> rest_;
};

}  // namespace notestream::bench
