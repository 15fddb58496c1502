// Reading and decoding NSF files, beside the Rust crate sherlock-nsf-parser (see sherlock/main.rs).

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <sstream>
#include <unordered_map>

#include "base/error.h"
#include "cdc/sources/source.h"
#include "tests/bench/harness.h"
#include "tests/support/environment.h"
#include "tests/support/program.h"
#include "tests/support/sample_file.h"

namespace notestream::bench {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<std::string>;
using Receive = std::function<void(const Document&)>;

class Reader final : public cdc::Visitor {
 public:
  explicit Reader(const Receive& receive) : receive_(&receive) {}
  bool listed(const cdc::Note& note) override { return note.state == cdc::Note::State::kLive; }
  void read(const cdc::Note& /*note*/, Document& document) override { (*receive_)(document); }
  void unreadable(const cdc::Note& /*note*/, std::string_view reason) override { throw Error("{}", reason); }

 private:
  const Receive* receive_;
};

// Without attachments, which the crate does not follow from a $FILE item.
void read_file(const std::string& path, const Receive& receive) {
  const auto source = cdc::make_source({.location = path, .attachments = false});
  Reader reader(receive);
  Task task;
  source->open();
  source->scan({}, reader, task);
}

std::string build_peer() {
  const char* const cache = std::getenv("XDG_CACHE_HOME");  // NOLINT(concurrency-mt-unsafe)
  const char* const home = std::getenv("HOME");             // NOLINT(concurrency-mt-unsafe)
  const fs::path folder =
      (cache != nullptr && *cache != '\0' ? fs::path(cache)
                                          : fs::path(home != nullptr ? home : "") / ".cache") /
      "notestream/sherlock";
  const testing::Finished built = testing::Process({"cargo", "build", "--release", "--target-dir", folder},
                                                   testing::source_folder() / "tests/bench/sherlock")
                                      .wait();
  if (built.status != 0) throw Error("cargo cannot build the peer: {}", built.err);
  return folder / "release/sherlock-driver";
}

testing::Finished run_peer(const std::string& peer, const char* mode, int passes, const Files& files) {
  std::vector<std::string> command{peer, mode, std::to_string(passes)};
  command.insert(command.end(), files.begin(), files.end());
  return testing::Process(command, ".").wait();
}

// The crate leaves the stamp in one byte of every 512, so it misses some notes and misreads some values.
struct Agreement {
  double ours = 0, theirs = 0, shared = 0;  // Documents.
  double values = 0, equal = 0;             // Of the crate, in the shared documents.

  void add(const std::string& file, std::string_view listing) {
    std::unordered_map<std::string_view, std::string_view> lines;
    for (std::size_t end = 0; (end = listing.find('\n')) != std::string_view::npos; ++theirs) {
      lines[listing.substr(0, 32)] = listing.substr(32, end - 32);
      listing.remove_prefix(end + 1);
    }
    read_file(file, [&](const Document& document) {
      ++ours;
      if (const auto found = lines.find(document.unid()); found != lines.end())
        compare(document, found->second);
    });
  }

  void compare(const Document& document, std::string_view line) {
    ++shared;
    std::vector<std::string> known;
    for (const Item& item : document.items()) {
      known.insert(known.end(), item.texts().begin(), item.texts().end());
      for (const double number : item.numbers())
        known.push_back(fmt::format("{:X}", std::bit_cast<std::uint64_t>(number)));
    }
    for (; !line.empty(); ++values) {
      const std::string_view value = line.substr(1, line.find('\t', 1) - 1);
      if (std::ranges::find(known, value) != known.end()) ++equal;
      line.remove_prefix(1 + value.size());
    }
  }

  void report_as(const std::string& what) const {
    report_value(what + ": documents that the crate also finds", 100 * shared / ours, "%");
    report_value(what + ": its values that equal ours", 100 * equal / values, "%");
  }
};

void race(const std::string& what, const std::string& peer, const Files& files, int passes) {
  std::uint64_t documents = 0;
  const double seconds = seconds_of([&] {
    for (int pass = 0; pass < passes; ++pass) {
      for (const std::string& file : files) read_file(file, [&](const Document&) { ++documents; });
    }
  });
  for (const char* mode : {"render", "lean"}) {
    const testing::Finished finished = run_peer(peer, mode, passes, files);
    if (finished.status != 0) throw Error("the peer failed: {}", finished.err);
    double peer_seconds = 0;
    std::istringstream(finished.out) >> peer_seconds;
    report(fmt::format("{} ({})", what, mode), documents, {.seconds = seconds}, "sherlock-nsf-parser",
           peer_seconds);
  }
}

// Those with documents that both sides find.
Files readable_corpus(const std::string& peer, Agreement& agreement) {
  Files files;
  const auto corpus = testing::corpus("nsf");
  if (!corpus) return files;
  for (const fs::directory_entry& entry : fs::directory_iterator(*corpus)) {
    const fs::path& path = entry.path();
    if (path.extension() != ".nsf" && path.extension() != ".ntf") continue;
    const testing::Finished listed = run_peer(peer, "list", 1, {path});
    if (listed.status != 0 || listed.out.empty()) continue;
    agreement.add(path, listed.out);
    files.push_back(path);
  }
  return files;
}

void run(const Options& options) {
  constexpr int kCorpusPasses = 5;
  const std::string peer = build_peer();
  const testing::TempFolder folder;
  const std::string generated = folder / "orders.nsf";
  testing::publish_samples(generated, count_option(options, "documents"));
  Agreement on_generated;
  on_generated.add(generated, run_peer(peer, "list", 1, {generated}).out);
  constexpr double kInNewestIndexBlock = 508;  // The crate does not see these.
  if (on_generated.shared + kInNewestIndexBlock < 0.85 * on_generated.ours ||
      on_generated.equal < 0.85 * on_generated.values) {
    throw Error("the crate finds {} of {} documents, and {} of its {} values are equal", on_generated.shared,
                on_generated.ours, on_generated.equal, on_generated.values);
  }
  Agreement on_corpus;
  const Files corpus = readable_corpus(peer, on_corpus);
  repeat([&] {
    race("generated", peer, {generated}, 1);
    on_generated.report_as("generated");
    if (corpus.empty()) return;
    race(fmt::format("{} real files", corpus.size()), peer, corpus, kCorpusPasses);
    on_corpus.report_as("real files");
  });
}

const Benchmark kRead("read", {{"documents", "1000000"}}, run, Set::kGoals);

}  // namespace
}  // namespace notestream::bench
