// `apply`, as a whole process with default settings, beside the bare database.

#include "base/error.h"
#include "tests/bench/bare_sql.h"
#include "tests/bench/harness.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/environment.h"
#include "tests/support/sample_documents.h"
#include "tests/support/sql_target.h"

namespace notestream::bench {
namespace {

using testing::Dialect;
using testing::SqlTarget;

// Of the first form of the sample documents.
constexpr const char* kTable = "order";

// A log of generated documents.
class Pipeline {
 public:
  Pipeline(const Options& options, std::string name)
      : documents_(count_option(options, "documents")),
        name_(std::move(name)),
        brokers_(options.at("brokers")) {}

  std::uint64_t documents() const { return documents_; }

  // Every document is new in revision 0, and changed in each later one.
  void capture(std::uint32_t revision) const {
    const std::filesystem::path path = folder_ / "export.dxl";
    const testing::SampleDocuments samples(1, 1);
    testing::DxlWriter writer(path, {.number_of_documents = documents_});
    Document document;
    for (std::uint64_t number = 0; number < documents_; ++number) {
      samples.fill(document, number, revision);
      writer.add(document);
    }
    writer.finish();
    run({"capture", path});
    // Otherwise the system would write it to disk while something is being timed.
    std::filesystem::remove(path);
  }

  Measured apply(const SqlTarget& target) const { return run({"apply", "--to", target.url()}); }

  // That `table` holds every document, in the revision whose events came after this version.
  void check(SqlTarget& target, const std::string& table, const std::string& after_version = "-1") const {
    const auto rows =
        target.cell(fmt::format(R"(SELECT count(*) FROM "{}" WHERE _version > {})", table, after_version));
    if (rows != std::to_string(documents_))
      throw Error("{} has {} of {} rows", table, rows.value(), documents_);
  }

 private:
  Measured run(std::vector<std::string> arguments) const {
    arguments.insert(arguments.end(), {"--name", name_, "--state", folder_ / "state"});
    if (!brokers_.empty()) arguments.insert(arguments.end(), {"--brokers", brokers_});
    return run_program(arguments, folder_.path());
  }

  std::uint64_t documents_;
  std::string name_;
  std::string brokers_;
  testing::TempFolder folder_;
};

void run(const Options& options) {
  const auto postgresql = SqlTarget::create(Dialect::kPostgresql);
  const auto sqlite = SqlTarget::create(Dialect::kSqlite);
  if (!postgresql) throw Error("this benchmark needs PostgreSQL");
  const Pipeline pipeline(options, postgresql->source());
  // Like the yardsticks, it starts with no earlier work left for the server to write.
  const auto apply_to_postgresql = [&] {
    postgresql->rows("CHECKPOINT");
    return pipeline.apply(*postgresql);
  };

  pipeline.capture(0);
  const Measured load = apply_to_postgresql();
  const double copy = bare_copy(*postgresql, kTable);
  for (const char* table : {kTable, "bare"}) pipeline.check(*postgresql, table);
  report("PostgreSQL, first load", pipeline.documents(), load, "bare binary COPY", copy);

  const Measured sqlite_load = pipeline.apply(*sqlite);
  pipeline.check(*sqlite, kTable);

  const std::string loaded = postgresql->cell("SELECT max(_version) FROM bare").value();
  pipeline.capture(1);
  const Measured update = apply_to_postgresql();
  const double upsert = bare_staged_upsert(*postgresql, kTable);
  for (const char* table : {kTable, "bare"}) pipeline.check(*postgresql, table, loaded);
  report("PostgreSQL, updates", pipeline.documents(), update, "bare staged upsert", upsert);

  // Last, as it makes this process large.
  report("SQLite, first load", pipeline.documents(), sqlite_load, "bare inserts",
         bare_inserts(*sqlite, kTable));
}

void run_on_sqlserver(const Options& options) {
  const auto sqlserver = SqlTarget::create(Dialect::kSqlServer);
  if (!sqlserver) throw Error("this benchmark needs SQL Server");
  const Pipeline pipeline(options, sqlserver->source());
  pipeline.capture(0);
  const Measured load = pipeline.apply(*sqlserver);
  const double bare = bare_openjson(*sqlserver, kTable);
  for (const char* table : {kTable, "bare"}) pipeline.check(*sqlserver, table);
  report("SQL Server, first load", pipeline.documents(), load, "bare OPENJSON inserts", bare);
}

const Benchmark kSqlServer("apply-sqlserver", {{"documents", "50000"}, {"brokers", ""}}, run_on_sqlserver);
// The yardstick is the server's own bulk load, from a file that it has written, in the order of the events.
void run_mysql(const Options& options) {
  const auto mysql = SqlTarget::create(Dialect::kMysql);
  if (!mysql) throw Error("this benchmark needs MariaDB, on this machine");
  const Pipeline pipeline(options, mysql->source());
  pipeline.capture(0);
  const Measured load = pipeline.apply(*mysql);

  const testing::TempFolder folder;
  const std::string file = folder / "rows.tsv";
  mysql->rows("SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES'");
  mysql->rows(fmt::format(R"(SELECT * FROM "{}" ORDER BY _version INTO OUTFILE '{}')", kTable, file));
  mysql->rows(fmt::format(R"(CREATE TABLE bare LIKE "{}")", kTable));
  const double bare = seconds_of(
      [&] { mysql->rows(fmt::format("LOAD DATA INFILE '{}' INTO TABLE bare CHARACTER SET utf8mb4", file)); });
  for (const char* table : {kTable, "bare"}) pipeline.check(*mysql, table);
  report("MariaDB, first load", pipeline.documents(), load, "bare LOAD DATA", bare);
}

const Benchmark kApplyMysql("apply-mysql", {{"documents", "1000000"}, {"brokers", ""}}, run_mysql);
const Benchmark kApply("apply", {{"documents", "1000000"}, {"brokers", ""}}, run);

}  // namespace
}  // namespace notestream::bench
