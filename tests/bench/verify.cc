// A full `verify` of sample documents, beside their first `sync`.

#include "base/error.h"
#include "tests/bench/harness.h"
#include "tests/support/environment.h"
#include "tests/support/sample_file.h"
#include "tests/support/sql_target.h"

namespace notestream::bench {
namespace {

void run(const Options& options) {
  using testing::Dialect;
  const std::uint64_t count = count_option(options, "documents");
  const testing::TempFolder folder;
  testing::publish_samples(folder / "sales.nsf", count);
  for (const auto& [name, dialect] :
       {std::pair("SQLite", Dialect::kSqlite), std::pair("PostgreSQL", Dialect::kPostgresql)}) {
    const auto target = testing::SqlTarget::create(dialect);
    if (!target) throw Error("this benchmark needs {}", name);
    const auto time = [&](const char* command) {
      return run_program({command, "sales.nsf", "--name", target->source(), "--to", target->url()},
                         folder.path());
    };
    const Measured synced = time("sync");
    // It succeeds only if it finds a document for each row, and the rows are counted after it.
    const Measured verified = time("verify");
    if (target->cell(R"(SELECT count(*) FROM "order")") != std::to_string(count)) {
      throw Error("{} lacks rows", name);
    }
    report(fmt::format("verify on {}", name), count, verified, "the first sync", synced.seconds);
  }
}

const Benchmark kVerify("verify", {{"documents", "1000000"}}, run);

}  // namespace
}  // namespace notestream::bench
