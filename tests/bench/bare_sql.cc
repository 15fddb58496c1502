#include "tests/bench/bare_sql.h"

#include <libpq-fe.h>
#include <sqlite3.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/handle.h"
#include "tests/bench/harness.h"

namespace notestream::bench {
namespace {

constexpr std::size_t kStagedRows = 10'000;
constexpr std::size_t kSqliteRows = 20'000;

// Keeps a table's rows in a file, in the form of a binary COPY, and sends them back.
class Copier {
 public:
  Copier(testing::SqlTarget& target, const std::string& table)
      : connection_(PQconnectdb(target.url().c_str())) {
    execute(fmt::format(
        R"(SET search_path = "{}"; COPY (SELECT * FROM "{}" ORDER BY _version) TO STDOUT (FORMAT binary))",
        target.source(), table));
    // Each message is a row. The first starts with the header, and the last is the trailer.
    std::size_t rows = 0;
    char* bytes = nullptr;
    for (int size = 0; (size = PQgetCopyData(connection_.get(), &bytes, 0)) > 0;) {
      const Handle<char, PQfreemem> owner(bytes);
      std::string_view row(bytes, static_cast<std::size_t>(size));
      if (rows == 0) {
        header_ = row.substr(0, kHeaderBytes);
        row.remove_prefix(kHeaderBytes);
      }
      if (row == kTrailer) continue;
      if (rows++ % kStagedRows == 0) batch_starts_.push_back(file_.size());
      file_.append(row);
    }
    finish();
    batch_starts_.push_back(file_.size());
  }

  std::size_t batches() const { return batch_starts_.size() - 1; }

  void execute(const std::string& sql) { check(PQexec(connection_.get(), sql.c_str())); }

  void copy(const std::string& into, std::size_t first_batch, std::size_t end_batch) {
    execute(fmt::format("COPY {} FROM STDIN (FORMAT binary)", into));
    send(header_);
    std::vector<char> buffer(std::size_t{64} << 10U);
    for (std::uint64_t at = batch_starts_[first_batch], end = batch_starts_[end_batch]; at < end;) {
      const std::size_t size = file_.read_at(at, std::span(buffer).first(std::min(buffer.size(), end - at)));
      send({buffer.data(), size});
      at += size;
    }
    send(kTrailer);
    PQputCopyEnd(connection_.get(), nullptr);
    finish();
  }

 private:
  static constexpr std::size_t kHeaderBytes = 19;
  static constexpr std::string_view kTrailer = "\xFF\xFF";

  void send(std::string_view bytes) {
    PQputCopyData(connection_.get(), bytes.data(), static_cast<int>(bytes.size()));
  }

  void finish() {
    while (PGresult* result = PQgetResult(connection_.get())) check(result);
  }

  void check(PGresult* result) {
    const Handle<PGresult, PQclear> owner(result);
    if (PQresultStatus(result) == PGRES_FATAL_ERROR) throw Error("{}", PQerrorMessage(connection_.get()));
  }

  Handle<PGconn, PQfinish> connection_;
  File file_ = File::temporary(std::filesystem::temp_directory_path());
  std::string header_;
  std::vector<std::uint64_t> batch_starts_;
};

class SqliteFile {
 public:
  using Statement = Handle<sqlite3_stmt, sqlite3_finalize>;

  explicit SqliteFile(const testing::SqlTarget& target) {
    sqlite3* opened = nullptr;
    sqlite3_open_v2(target.url().substr(target.url().find(':') + 1).c_str(), &opened,
                    SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    connection_.reset(opened);
  }

  void execute(const std::string& sql) {
    check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
  }

  Statement prepare(const std::string& sql) {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr));
    return Statement(statement);
  }

  // Whether it gave a row.
  bool step(const Statement& statement) { return check(sqlite3_step(statement.get())) == SQLITE_ROW; }

 private:
  int check(int status) {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
    throw Error("{}", sqlite3_errmsg(connection_.get()));
  }

  Handle<sqlite3, sqlite3_close> connection_;
};

}  // namespace

double bare_copy(testing::SqlTarget& postgresql, const std::string& table) {
  Copier copier(postgresql, table);
  copier.execute(fmt::format(R"(CREATE TABLE bare (LIKE "{}" INCLUDING ALL); CHECKPOINT)", table));
  return seconds_of([&copier] { copier.copy("bare", 0, copier.batches()); });
}

double bare_staged_upsert(testing::SqlTarget& postgresql, const std::string& table) {
  std::string upsert = "INSERT INTO bare SELECT * FROM stage ON CONFLICT (_unid) DO UPDATE SET ";
  for (const std::string& column : postgresql.columns("bare")) {
    if (column != "_unid") upsert += fmt::format(R"("{0}" = excluded."{0}",)", column);
  }
  upsert.pop_back();
  Copier copier(postgresql, table);
  copier.execute("CREATE TEMPORARY TABLE stage (LIKE bare) ON COMMIT DELETE ROWS; CHECKPOINT");
  return seconds_of([&] {
    for (std::size_t batch = 0; batch < copier.batches(); ++batch) {
      copier.execute("BEGIN");
      copier.copy("stage", batch, batch + 1);
      copier.execute(upsert + "; COMMIT");
    }
  });
}

double bare_inserts(testing::SqlTarget& sqlite, const std::string& table) {
  const std::string definition =
      sqlite.cell(fmt::format("SELECT sql FROM sqlite_master WHERE name = '{}'", table)).value();
  const auto fresh = testing::SqlTarget::create(testing::Dialect::kSqlite);
  fresh->rows("CREATE TABLE bare " + definition.substr(definition.find('(')));
  SqliteFile from(sqlite);
  SqliteFile to(*fresh);
  to.execute("PRAGMA page_size = 16384; VACUUM");
  to.execute(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -49152;"
      "PRAGMA wal_autocheckpoint = 16384");
  const auto select = from.prepare(fmt::format(R"(SELECT * FROM "{}" ORDER BY _version)", table));
  const int columns = sqlite3_column_count(select.get());
  std::string sql = "INSERT INTO bare VALUES (?";
  for (int i = 1; i < columns; ++i) sql += ",?";
  const auto insert = to.prepare(sql + ")");

  double seconds = 0;
  for (bool more = true; more;) {
    std::vector<Handle<sqlite3_value, sqlite3_value_free>> values;
    for (std::size_t row = 0; more && row < kSqliteRows; ++row) {
      more = from.step(select);
      for (int i = 0; more && i < columns; ++i)
        values.emplace_back(sqlite3_value_dup(sqlite3_column_value(select.get(), i)));
    }
    seconds += seconds_of([&] {
      to.execute("BEGIN");
      for (auto next = values.begin(); next != values.end();) {
        for (int i = 1; i <= columns; ++i) {
          sqlite3_value* const value = (next++)->get();
          if (sqlite3_value_type(value) == SQLITE_TEXT) {
            // sqlite3_bind_value() would copy it.
            sqlite3_bind_text(insert.get(), i, reinterpret_cast<const char*>(sqlite3_value_text(value)),
                              sqlite3_value_bytes(value), SQLITE_STATIC);
          } else {
            sqlite3_bind_value(insert.get(), i, value);
          }
        }
        to.step(insert);
        sqlite3_reset(insert.get());
      }
      to.execute("COMMIT");
    });
  }
  seconds += seconds_of([&] { to.execute("PRAGMA wal_checkpoint"); });
  if (fresh->cell("SELECT count(*) FROM bare") !=
      sqlite.cell(fmt::format(R"(SELECT count(*) FROM "{}")", table))) {
    throw Error("the bare inserts stored another number of rows than {} has", table);
  }
  return seconds;
}

}  // namespace notestream::bench
