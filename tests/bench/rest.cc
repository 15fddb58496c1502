// The REST source against the double, with a delay added to each request: a first load beside reading one
// document a request, and the requests of an idle poll at two sizes.

#include <algorithm>

#include "base/error.h"
#include "base/http.h"
#include "tests/bench/harness.h"
#include "tests/support/domino/rest_front.h"
#include "tests/support/environment.h"
#include "tests/support/program.h"
#include "tests/support/sample_documents.h"

namespace notestream::bench {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr std::uint64_t kSingleReads = 500;

class Site {
 public:
  explicit Site(std::chrono::milliseconds delay) : front_(domino_, {.delay = delay}) {}

  Measured first_load(std::uint64_t count) {
    // The program starts while this process is still small, and its login waits for the documents.
    std::unique_lock lock(domino_.mutex);
    testing::Process process(command({"sync", "--json"}), folder_.path(), front_.environment());
    for (std::uint64_t number = 0; number < count; ++number) domino_.database.save(samples_.make(number));
    domino_.database.clock += 1h;
    lock.unlock();
    testing::Finished finished;
    const double seconds = seconds_of([&] { finished = process.wait(); });
    if (finished.status != 0 || finished.field("created") != std::to_string(count)) {
      throw Error("the first load failed: {}{}", finished.out, finished.err);
    }
    return {.seconds = seconds, .peak_bytes = finished.peak_bytes};
  }

  // Over one kept connection, and without parsing or storing anything.
  double seconds_a_single_read() {
    http::Client client({.url = front_.base_url(), .ca_file = front_.ca_file()});
    const Task task;
    const testing::Finished login{.out =
                                      client
                                          .send({.method = "POST",
                                                 .path = "/auth",
                                                 .headers = {"Content-Type: application/json"},
                                                 .body = fmt::format(R"({{"username":"{}","password":"{}"}})",
                                                                     domino_.user, domino_.password)},
                                                task)
                                          .body};
    std::string header = "Authorization: Bearer " + login.field("bearer");
    std::erase(header, '"');
    const auto read_all = [&] {
      for (std::uint64_t number = 0; number < kSingleReads; ++number) {
        const std::string path = fmt::format("/document/{}?dataSource=crm", samples_.unid(number).text());
        if (!client.send({.path = path, .headers = {header}}, task).ok()) throw Error("cannot read {}", path);
      }
    };
    return seconds_of(read_all) / kSingleReads;
  }

  // The most that one poll makes. Polls are told apart by the pause between them.
  std::size_t requests_of_an_idle_poll(std::size_t polls) {
    front_.configure([this](testing::RestOptions& options) {
      options.intercept = [this](const testing::RestRequest&) {
        const std::scoped_lock lock(domino_.mutex);
        if (Clock::now() - std::exchange(last_request_, Clock::now()) > 1s) bursts_.push_back(0);
        ++bursts_.back();
        return std::nullopt;
      };
    });
    const testing::Process process(command({"sync", "--follow", "--interval", "2s"}), folder_.path(),
                                   front_.environment());
    // The first poll also logs in and reads the schema, and the last has only begun.
    const auto enough = [&] {
      const std::scoped_lock lock(domino_.mutex);
      return bursts_.size() >= polls + 2;
    };
    if (!testing::eventually(enough, 60s + (2s * polls)))
      throw Error("the polls did not come: {}", process.err());
    const std::scoped_lock lock(domino_.mutex);
    return *std::max_element(bursts_.begin() + 1, bursts_.end() - 1);
  }

 private:
  std::vector<std::string> command(std::vector<std::string> arguments) const {
    std::ranges::copy(front_.arguments(), std::back_inserter(arguments));
    return testing::program(std::move(arguments));
  }

  testing::SampleDocuments samples_;
  testing::TempFolder folder_;
  testing::Domino domino_;
  Clock::time_point last_request_;
  std::vector<std::size_t> bursts_;
  testing::RestFront front_;
};

void run(const Options& options) {
  const std::uint64_t count = count_option(options, "documents");
  if (count < kSingleReads) throw UsageError("--documents must be at least {}", kSingleReads);
  const std::chrono::milliseconds delay(count_option(options, "delay-ms"));
  const auto print_idle = [&](Site& site, std::uint64_t size) {
    report_value(fmt::format("an idle poll of {} documents", size),
                 static_cast<double>(site.requests_of_an_idle_poll(count_option(options, "polls"))),
                 "requests at most");
  };
  Site large(delay);
  const Measured load = large.first_load(count);
  report("first load over REST", count, load, "one a request",
         large.seconds_a_single_read() * static_cast<double>(count));
  print_idle(large, count);
  Site small(delay);
  small.first_load(count / 100);
  print_idle(small, count / 100);
}

const Benchmark kRest("rest", {{"documents", "100000"}, {"delay-ms", "20"}, {"polls", "4"}}, run);

}  // namespace
}  // namespace notestream::bench
