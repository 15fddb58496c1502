// Every command on a small and a large database, through each file source, log and dialect. It is for finding
// the worst gap: the yardstick of each is `capture` of the same NSF to the embedded log.

#include <fmt/format.h>

#include <array>

#include "base/error.h"
#include "tests/bench/generator.h"
#include "tests/bench/harness.h"
#include "tests/support/environment.h"
#include "tests/support/sql_target.h"

namespace notestream::bench {
namespace {

namespace fs = std::filesystem;
using Arguments = std::vector<std::string>;
using testing::Dialect;
using testing::SqlTarget;

constexpr std::uint64_t kSmall = 100;

class Round {
 public:
  Round(fs::path inputs, std::uint64_t documents) : inputs_(std::move(inputs)), documents_(documents) {}

  void run() {
    read_source("nsf");
    read_source("dxl");
    time("tail", {"tail", "--name", "nsf"});
    time("since", {"since", "--name", "nsf"});
    time("status", {"status"});
    use_target("SQLite", Dialect::kSqlite);
    use_target("PostgreSQL", Dialect::kPostgresql);
    use_target("MariaDB", Dialect::kMysql);
    if (std::getenv("NOTESTREAM_TEST_SQLSERVER") != nullptr) use_target("SQL Server", Dialect::kSqlServer);
  }

 private:
  void time(const std::string& what, const Arguments& arguments) {
    const Measured measured = run_program(arguments, folder_.path());
    if (yardstick_ == 0) yardstick_ = measured.seconds;
    const std::string label = fmt::format("{} documents: {}", documents_, what);
    if (documents_ == kSmall) {
      report_value(label, 1000 * measured.seconds, "ms");
    } else {
      report(label, documents_, measured, "capture of the NSF", yardstick_);
    }
  }

  void read_source(const std::string& kind) {
    const std::string file = inputs_ / fmt::format("{}.{}", documents_, kind);
    time("capture, " + kind, {"capture", file, "--name", kind});
    time("capture again, " + kind, {"capture", file, "--name", kind});
    time("check, " + kind, {"check", file, "--name", kind});
    time("analyze, " + kind, {"analyze", file});
    for (const char* format : {"eml", "files", "profiles", "xlsx"}) {
      const std::string out = fmt::format("{}.{}", kind, format);
      time(fmt::format("export {}, {}", format, kind), {"export", file, "--format", format, "--out", out});
      fs::remove_all(folder_ / out);
    }
  }

  void use_target(const std::string& label, Dialect dialect) {
    const std::string file = inputs_ / fmt::format("{}.nsf", documents_);
    const auto brokers = testing::service("KAFKA");
    for (const bool kafka : {false, true}) {
      const auto target = SqlTarget::create(dialect);
      if (!target || !brokers) throw Error("this benchmark needs Kafka and {}", label);
      const auto step = [&](Arguments arguments) {
        const std::string what = fmt::format("{}, {}, {}", arguments[0], kafka ? "Kafka" : "embedded", label);
        if (arguments[0] != "capture" && arguments[0] != "tail")
          arguments.insert(arguments.end(), {"--to", target->url()});
        if (kafka) arguments.insert(arguments.end(), {"--brokers", *brokers});
        arguments.insert(arguments.end(), {"--name", target->source()});
        time(what, arguments);
      };
      if (kafka) {
        step({"capture", file});
        step({"apply"});
        step({"replay", "--from", "beginning"});
        if (dialect == Dialect::kSqlite) step({"tail"});
      } else {
        step({"sync", file});
        step({"resync", file});
      }
      // It fails unless SQL holds every value.
      step({"verify", file});
    }
  }

  fs::path inputs_;
  std::uint64_t documents_;
  testing::TempFolder folder_;
  double yardstick_ = 0;
};

void run(const Options& options) {
  const testing::TempFolder inputs;
  const std::array sizes{kSmall, count_option(options, "documents")};
  if (sizes[1] <= kSmall) throw UsageError("--documents must be over {}", kSmall);
  for (const std::uint64_t size : sizes) {
    for (const char* kind : {"nsf", "dxl"})
      generate(inputs / fmt::format("{}.{}", size, kind), options.at("shape"), size,
               count_option(options, "seed"));
  }
  repeat([&] {
    for (const std::uint64_t size : sizes) Round(inputs.path(), size).run();
  });
}

const Benchmark kCommands("commands", {{"documents", "50000"}, {"shape", "narrow"}, {"seed", "7"}}, run);

}  // namespace
}  // namespace notestream::bench
