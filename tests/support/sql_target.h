#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace notestream::testing {

enum class Dialect : std::uint8_t { kSqlite, kPostgresql, kSqlServer, kMysql };

// A cell is the same text in every dialect, or nothing for NULL: a number in its shortest form (1.5, 1e+30,
// nan), a time as events spell it (2023-08-21T12:41:23.85Z, 1988-01-15, 12:30:00.00), a list as JSON with no
// spaces (["a","b"]), and binary content as it is.
using Cell = std::optional<std::string>;
using Cells = std::vector<Cell>;

// A throw-away target for one source, and a client for it that shares no code with the sinks.
class SqlTarget {
 public:
  // Null when the dialect's server is not there: the test is then marked as skipped, and must return.
  static std::unique_ptr<SqlTarget> create(Dialect dialect);
  virtual ~SqlTarget() = default;

  // The source name to use, unique to this target. Queries find its tables without a schema.
  const std::string& source() const { return source_; }
  virtual std::string url() const = 0;

  // Runs one statement of any kind. Throws std::runtime_error when it fails.
  virtual std::vector<Cells> rows(const std::string& sql) = 0;
  // The first cell of every row.
  Cells column(const std::string& sql);
  // The first cell of the only row.
  Cell cell(const std::string& sql);

  // Both sorted by bytes. Of the sink's tables, only those of forms are listed.
  std::vector<std::string> tables();
  std::vector<std::string> columns(const std::string& table);

 protected:
  SqlTarget();
  virtual std::string tables_query() const = 0;
  virtual std::string columns_query(const std::string& table) const = 0;

 private:
  std::string source_;
};

}  // namespace notestream::testing
