// `analyze` of sample documents, beside a `sync` of them to SQLite.

#include "base/error.h"
#include "tests/bench/harness.h"
#include "tests/support/environment.h"
#include "tests/support/nsf_writer.h"
#include "tests/support/sample_documents.h"

namespace notestream::bench {
namespace {

void run(const Options& options) {
  const std::uint64_t count = count_option(options, "documents");
  const testing::TempFolder folder;
  {
    const testing::SampleDocuments samples(1, 1);
    testing::NsfWriter writer(folder / "sales.nsf");
    Document document;
    for (std::uint64_t number = 0; number < count; ++number) {
      samples.fill(document, number);
      writer.add(document, instant_of(document.modified()));
    }
    writer.finish();
  }
  const Measured analyzed = run_program({"analyze", "sales.nsf", "--out", "sales.csv"}, folder.path());
  const std::string form_row = fmt::format("Order,document,,yes,order,,,,,{},", count);
  if (testing::read_file(folder / "sales.csv").find(form_row) == std::string::npos) {
    throw Error("analyze did not count every document");
  }
  report("analyze", count, analyzed, "sync", run_program({"sync", "sales.nsf"}, folder.path()).seconds);
}

const Benchmark kAnalyze("analyze", {{"documents", "1000000"}}, run);

}  // namespace
}  // namespace notestream::bench
