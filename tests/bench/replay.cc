// `replay` beside a first `apply`, and `tail` beside protobuf's JSON printer on events that are in memory.

#include <google/protobuf/util/json_util.h>

#include "state/folder.h"
#include "stream/event_reader.h"
#include "tests/bench/harness.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/environment.h"
#include "tests/support/sample_documents.h"
#include "tests/support/sql_target.h"

namespace notestream::bench {
namespace {

using testing::Dialect;
using testing::SqlTarget;

void write_export(const std::filesystem::path& path, std::uint64_t documents) {
  const testing::SampleDocuments samples(1, 1);
  testing::DxlWriter writer(path, {.number_of_documents = documents});
  for (std::uint64_t number = 0; number < documents; ++number) writer.add(samples.make(number));
  writer.finish();
}

double bare_printer(const stream::LogOptions& options, std::uint64_t documents) {
  const Task task;
  const auto log = stream::open_log(options);
  const auto records = log->reader({}, task);
  stream::EventReader reader(*records);
  Event event;
  std::string line;
  double seconds = 0;
  std::uint64_t printed = 0;
  while (const auto entry = reader.next(event)) {
    if (entry->kind != stream::EventReader::Entry::Kind::kChange) continue;
    line.clear();
    seconds += seconds_of(
        [&] { printed += google::protobuf::util::MessageToJsonString(event, &line).ok() ? 1 : 0; });
  }
  if (printed != documents) throw Error("{} of {} events were printed", printed, documents);
  return seconds;
}

void run(const Options& options) {
  const std::uint64_t documents = count_option(options, "documents");
  const std::string& brokers = options.at("brokers");
  const testing::TempFolder folder;
  for (const Dialect dialect : {Dialect::kSqlite, Dialect::kPostgresql}) {
    const auto target = SqlTarget::create(dialect);
    if (!target) throw Error("this benchmark needs PostgreSQL");
    const std::string name = target->source();
    const auto program = [&](std::vector<std::string> arguments) {
      arguments.insert(arguments.end(), {"--name", name, "--state", folder / "state"});
      if (!brokers.empty()) arguments.insert(arguments.end(), {"--brokers", brokers});
      return run_program(arguments, folder.path());
    };
    const auto load = [&](std::vector<std::string> arguments) {
      arguments.insert(arguments.end(), {"--to", target->url()});
      const Measured measured = program(arguments);
      if (target->cell(R"(SELECT count(*) FROM "order")") != std::to_string(documents)) {
        throw Error("{} left rows out", arguments.front());
      }
      return measured;
    };
    write_export(folder / "export.dxl", documents);
    program({"capture", "export.dxl"});
    std::filesystem::remove(folder / "export.dxl");

    const bool sqlite = dialect == Dialect::kSqlite;
    const std::string label = sqlite ? "SQLite" : "PostgreSQL";
    const double first = load({"apply"}).seconds;
    report(label + ", rows there", documents, load({"replay", "--from", "beginning"}), "first apply", first);
    target->rows(sqlite ? R"(DELETE FROM "order")" : R"(TRUNCATE "order")");
    report(label + ", empty table", documents, load({"replay", "--from", "beginning"}), "first apply", first);
    if (sqlite) continue;
    // Last, as its output makes this process large.
    const Measured tail = program({"tail"});
    const stream::LogOptions log{
        .source = name, .folder = state::Folder(folder / "state", name).log(), .brokers = brokers};
    report("tail", documents, tail, "bare JSON printer", bare_printer(log, documents));
  }
}

const Benchmark kReplay("replay", {{"documents", "1000000"}, {"brokers", ""}}, run);

}  // namespace
}  // namespace notestream::bench
