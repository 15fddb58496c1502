// `export --format xlsx` beside `capture` of the same database. Its peak memory is the figure that matters.

#include "tests/bench/harness.h"
#include "tests/support/environment.h"
#include "tests/support/nsf_writer.h"
#include "tests/support/sample_documents.h"

namespace notestream::bench {
namespace {

void run(const Options& options) {
  const std::uint64_t count = count_option(options, "documents");
  const testing::TempFolder folder;
  const testing::SampleDocuments samples;
  testing::NsfWriter writer(folder / "sales.nsf");
  for (std::uint64_t number = 0; number < count; ++number) {
    const Document document = samples.make(number);
    writer.add(document, instant_of(document.modified()));
  }
  writer.finish();
  const Measured exported =
      run_program({"export", "sales.nsf", "--format", "xlsx", "--out", "out"}, folder.path());
  const Measured captured = run_program({"capture", "sales.nsf", "--state", "state"}, folder.path());
  report("Excel export", count, exported, "capture", captured.seconds);
}

const Benchmark kXlsx("xlsx", {{"documents", "1000000"}}, run);

}  // namespace
}  // namespace notestream::bench
