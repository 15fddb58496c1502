// A selection formula on sample documents, beside `capture` of a database of the same documents.

#include "cdc/formula/selection.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "tests/bench/harness.h"
#include "tests/support/environment.h"
#include "tests/support/sample_documents.h"
#include "tests/support/sample_file.h"

namespace notestream::bench {
namespace {

// The detector evaluates a document that it has just decoded, so these must fit the cache too.
constexpr std::uint64_t kBatch = 64;

double capture_seconds(std::uint64_t count) {
  const testing::TempFolder folder;
  testing::publish_samples(folder / "sales.nsf", count);
  return run_program({"capture", folder / "sales.nsf", "--state", folder / "state"}, folder.path()).seconds;
}

void run(const Options& options) {
  const std::uint64_t count = count_option(options, "documents");
  // Of one form, so that the default formula is evaluated to its end.
  const testing::SampleDocuments samples(1, 1);
  formula::Selection selection(options.at("formula"), {});
  const double capture = capture_seconds(count);

  const Instant present = now();
  std::vector<Document> batch;
  std::uint64_t selected = 0;
  double seconds = 0;
  for (std::uint64_t number = 0; number < count;) {
    batch.resize(std::min(kBatch, count - number));
    for (Document& document : batch) samples.fill(document, number++);
    seconds += seconds_of([&] {
      for (const Document& document : batch) {
        selected += selection.evaluate(document, present) == formula::Selection::Verdict::kSelected ? 1 : 0;
      }
    });
  }
  if (selected == 0) throw Error("the formula selected no document");
  report_value("the formula", seconds * 1e9 / static_cast<double>(count), "ns a document");
  report_value("its share of a capture", 100 * seconds / capture, "%");
}

const Benchmark kSelection("selection",
                           {{"documents", "100000"},
                            {"formula", R"(Form = "Order" & Total > 100 & !@IsAvailable($Conflict))"}},
                           run);

}  // namespace
}  // namespace notestream::bench
