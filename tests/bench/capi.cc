// A first load through the C API double into the embedded log.

#include "tests/bench/harness.h"
#include "tests/bench/sample_server.h"
#include "tests/support/environment.h"

namespace notestream::bench {
namespace {

void run(const Options& options) {
  const std::uint64_t documents = count_option(options, "documents");
  const SampleServer server(documents);
  repeat([&] {
    const testing::TempFolder folder;
    // It follows, so that the library's process is still there to be asked for its peak.
    const auto capture = server.capture({"--follow"}, folder.path());
    const double seconds = seconds_of([&] { server.await_first_load(*capture); });
    report_value("first load", static_cast<double>(documents) / seconds, "documents/s");
    report_value("peak memory of capture with its library host",
                 static_cast<double>(peak_with_children(capture->id())) / 1e6, "MB");
  });
}

const Benchmark kCapi("capi", {{"documents", "200000"}}, run);

}  // namespace
}  // namespace notestream::bench
