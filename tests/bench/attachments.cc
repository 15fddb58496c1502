// Reading one attachment beside one of a tenth of its size. A ratio of 1 is ten times the time for ten times
// the bytes. Rates are MB a second of CPU time, and the memory is that of a process that does nothing else.

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <random>

#include "cdc/sources/source.h"
#include "tests/bench/harness.h"
#include "tests/support/attachment_encoding.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/environment.h"
#include "tests/support/nsf_writer.h"
#include "tests/support/sample_documents.h"

namespace notestream::bench {
namespace {

namespace fs = std::filesystem;
using notes::Compression;

Measured in_child(const std::function<void()>& work) {
  const pid_t child = ::fork();
  if (child == 0) {
    try {
      work();
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
      ::_exit(1);
    }
    ::_exit(0);
  }
  int status = -1;
  rusage usage{};
  if (child < 0 || ::wait4(child, &status, 0, &usage) < 0 || status != 0) throw Error("a step failed");
  const std::chrono::duration<double> time =
      std::chrono::seconds(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
      std::chrono::microseconds(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
  return {.seconds = time.count(), .peak_bytes = static_cast<std::size_t>(usage.ru_maxrss) << 10U};
}

void write(const fs::path& path, Compression compression, std::size_t size) {
  std::minstd_rand random(size);
  std::string content;
  while (content.size() < size) content += fmt::format("order,{},delivered in full\n", random());
  content.resize(size);
  Document document = testing::SampleDocuments().make(0);
  testing::attach(document, "orders.csv", std::move(content));
  if (path.extension() == ".dxl") {
    testing::write_dxl(path, {&document, 1});
    return;
  }
  testing::NsfWriter writer(path, {.compression = compression});
  writer.add(document, instant_of(document.modified()));
  writer.finish();
}

struct Counter final : cdc::Visitor {
  bool listed(const cdc::Note& /*note*/) override { return true; }
  void read(const cdc::Note& /*note*/, Document& document) override {
    bytes += document.attachments().at(0).content().size();
  }
  void unreadable(const cdc::Note& /*note*/, std::string_view reason) override { throw Error("{}", reason); }

  std::size_t bytes = 0;
};

Measured measure(const char* file, Compression compression, std::size_t size) {
  const testing::TempFolder folder;
  in_child([&] { write(folder / file, compression, size); });
  return in_child([&] {
    const auto source = cdc::make_source({.location = folder / file, .scratch = folder.path()});
    Counter counter;
    Task task;
    source->open();
    source->scan({}, counter, task);
    if (counter.bytes != size) throw Error("the attachment was not read");
  });
}

void run(const Options& options) {
  const std::uint64_t megabytes = count_option(options, "megabytes");
  const auto compare = [&](const char* what, const char* file, Compression compression) {
    const Measured tenth = measure(file, compression, (megabytes << 20U) / 10);
    report(what, megabytes, measure(file, compression, megabytes << 20U), "a tenth of the size",
           10 * tenth.seconds);
  };
  compare("NSF, stored", "a.nsf", Compression::kNone);
  compare("NSF, Huffman", "a.nsf", Compression::kHuffman);
  compare("NSF, LZ1", "a.nsf", Compression::kLz1);
  compare("DXL", "a.dxl", Compression::kNone);
}

const Benchmark kAttachments("attachments", {{"megabytes", "50"}}, run);

}  // namespace
}  // namespace notestream::bench
