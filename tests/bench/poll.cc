// What a poll of an NSF costs in a running `capture --follow`, beside the first read of the same process.

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <thread>

#include "base/error.h"
#include "tests/bench/cpu_clock.h"
#include "tests/bench/harness.h"
#include "tests/support/environment.h"
#include "tests/support/nsf_writer.h"
#include "tests/support/program.h"
#include "tests/support/sample_documents.h"

namespace notestream::bench {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using nlohmann::json;
using Unids = std::multiset<std::string>;

constexpr std::uint64_t kChanges = 100;

// Edits `changes` documents, evenly spread, and returns them. Each keeps its size, and so its slot.
Unids write_database(const fs::path& path, std::uint64_t documents, std::uint64_t changes) {
  const Instant loaded(std::chrono::days(20'000));
  const testing::SampleDocuments samples(1, 1);
  testing::NsfWriter writer(path);
  Document document;
  Unids edited;
  for (std::uint64_t number = 0; number < documents; ++number) {
    samples.fill(document, number, 0);
    Instant saved = loaded + Hundredths(number);
    if (edited.size() < changes && number == edited.size() * documents / changes) {
      saved += std::chrono::days(100);
      document.set_sequence(2);
      set_timestamp(*document.mutable_modified(), saved);
      document.mutable_items(0)->mutable_texts(0)->front() = 'X';
      edited.insert(document.unid());
    }
    writer.add(document, saved);
  }
  writer.finish();
  return edited;
}

// The pages in which one file differs from another, to update it in place as Notes does.
class Patch {
 public:
  Patch(const fs::path& from, const fs::path& to) : size_(fs::file_size(to)) {
    constexpr std::size_t kPage = 8192;
    const File old_file = File::open_to_read(from);
    const File new_file = File::open_to_read(to);
    std::string before(kPage, '\0');
    std::string after(kPage, '\0');
    for (std::uint64_t offset = 0; offset < size_; offset += kPage) {
      before.resize(old_file.read_at(offset, before));
      after.resize(new_file.read_at(offset, after));
      if (before != after) pages_[offset] = after;
    }
  }

  void apply(const fs::path& path) const {
    fs::resize_file(path, size_);
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    for (const auto& [offset, bytes] : pages_) file.seekp(static_cast<std::streamoff>(offset)) << bytes;
  }

 private:
  std::uint64_t size_;
  std::map<std::uint64_t, std::string> pages_;
};

std::string output_of(const std::vector<std::string>& arguments, const fs::path& folder) {
  return testing::Process(testing::program(arguments), folder).wait().out;
}

double cpu_seconds_during(const testing::Process& agent, std::chrono::milliseconds window) {
  const double before = cpu_seconds(agent.id());
  std::this_thread::sleep_for(window);
  return cpu_seconds(agent.id()) - before;
}

void sample(const fs::path& path, std::uint64_t documents, const Patch& edit, const Unids& edited) {
  const testing::TempFolder folder;
  testing::Process agent(testing::program({"capture", path, "--follow"}), folder.path());
  const auto await = [&](const std::string& text) {
    if (!testing::eventually([&] { return agent.err().find(text) != std::string::npos; }, 10min))
      throw Error("the agent did not report '{}': {}", text, agent.err());
  };
  await(fmt::format(" {} created", documents));
  // Compactions are the first read's aftermath, and no part of a poll.
  testing::eventually([&] { return cpu_seconds_during(agent, 300ms) < 0.03; });
  // The default interval is a second, so this holds three polls or four.
  const double unchanged = cpu_seconds_during(agent, 3200ms) / 3;

  agent.signal(SIGSTOP);
  edit.apply(path);
  agent.signal(SIGCONT);
  await(fmt::format(" 0 created, {} updated, 0 deleted", kChanges));
  agent.signal(SIGTERM);
  agent.wait();

  Unids arrived;
  std::istringstream events(
      output_of({"tail", "--name", "orders", "--from", std::to_string(documents)}, folder.path()));
  for (std::string line; std::getline(events, line);) {
    const json document = json::parse(line).value("document", json::object());
    if (document.value("sequence", 0) == 2) arrived.insert(document.at("unid").get<std::string>());
  }
  const json runs =
      json::parse(output_of({"status", "--json"}, folder.path())).at("sources").at(0).at("runs");
  if (arrived != edited || runs.size() != 2)
    throw Error("the edits did not arrive in one run: {}", runs.dump());
  const double first = runs.at(1).at("seconds");
  const double changed = runs.at(0).at("seconds");
  report_value("first read", first, "s");
  report_value("unchanged poll, CPU", 1000 * unchanged, "ms");
  report_value("first read / unchanged poll", first / unchanged, "times");
  report_value("poll with 100 changes", 1000 * changed, "ms");
  report_value("first read / poll with 100 changes", first / changed, "times");
}

void run(const Options& options) {
  const std::uint64_t documents = count_option(options, "documents");
  if (documents < kChanges) throw UsageError("--documents must be {} or more", kChanges);
  const testing::TempFolder data;
  const fs::path path = data / "orders.nsf";
  const fs::path later = data / "later.nsf";
  write_database(path, documents, 0);
  const Unids edited = write_database(later, documents, kChanges);
  const Patch edit(path, later);
  const Patch undo(later, path);
  fs::remove(later);
  testing::Process({"sync", path}, data.path()).wait();
  repeat([&] {
    sample(path, documents, edit, edited);
    undo.apply(path);
  });
}

const Benchmark kPoll("poll", {{"documents", "1000000"}}, run, Set::kGoals);

}  // namespace
}  // namespace notestream::bench
