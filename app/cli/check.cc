#include "app/agent/check.h"

#include <algorithm>
#include <set>

#include "app/cli/command.h"
#include "app/cli/summary.h"

namespace notestream::app {
namespace {

using enum Finding::Level;

constexpr unsigned kParts = kState | kLog | kSource | kFilter | kDetector | kSink;

// Waits for a silent server once, and not once for each of its sources.
class JobChecker {
 public:
  explicit JobChecker(std::stop_token stop) : stop_(std::move(stop)) {}

  std::vector<Checked> run(const Job& job) {
    if (job.paused) return {{"source", {{"paused", "not tested", kWarning, "remove `paused` to follow it"}}}};
    if (job.targets.empty()) return attempt(job.source);
    std::vector<Checked> parts = attempt(job.targets.front());
    for (Settings settings : std::span(job.targets).subspan(1)) {
      // A server must not get a rejected password again.
      settings.source.location.clear();
      parts.push_back(std::move(attempt(settings).back()));
    }
    return parts;
  }

 private:
  static std::string server_of(const Settings& settings, std::string_view part) {
    if (part == "log") return settings.log.brokers;
    if (part == "registry") return settings.log.schema_registry;
    const std::string& url = part == "target" ? settings.sink.url : settings.source.location;
    const std::size_t start = url.find("://");
    return start == std::string::npos || part == "state" ? "" : url.substr(0, url.find('/', start + 3));
  }

  std::vector<Checked> attempt(const Settings& settings) {
    for (const std::string_view part : {"source", "log", "registry", "target"}) {
      if (!silent_.contains(server_of(settings, part))) continue;
      return {{part, {{"access", "not tested, since its server failed above", kFault, "mend that first"}}}};
    }
    const auto start = std::chrono::steady_clock::now();
    std::vector<Checked> parts = check(settings, stop_);
    if (std::chrono::steady_clock::now() - start < std::chrono::seconds(5)) return parts;
    for (const Checked& part : parts) {
      const std::string server = server_of(settings, part.part);
      if (!server.empty() && count_findings({part}, kFault) > 0) silent_.insert(server);
    }
    return parts;
  }

  std::stop_token stop_;
  std::set<std::string> silent_;
};

std::size_t check_config(const Call& call) {
  Config config(call.settings.config, kParts, call.overrides);
  config.record_nothing();
  const Roster roster = config.roster();
  std::vector<CheckedJob> checked;
  std::vector<Finding> of_file;
  of_file.reserve(roster.refused.size());
  for (const std::string& message : roster.refused) of_file.push_back({"pattern", message, kFault});
  if (roster.jobs.empty() && of_file.empty())
    of_file.push_back({"sources", "none", kWarning, "add a [[source]]"});
  if (!of_file.empty()) checked.push_back({call.settings.config, {{"config", std::move(of_file)}}});
  JobChecker checker(call.stop);
  for (const Job& job : roster.jobs) checked.push_back({job.source.name, checker.run(job)});
  print_checked(call.settings, checked);
  std::size_t faults = 0;
  for (const CheckedJob& job : checked) faults += count_findings(job.parts, kFault);
  return faults;
}

std::size_t check_arguments(const Call& call) {
  const std::vector<Checked> parts = check(call.settings, call.stop);
  print_checked(call.settings, parts);
  return count_findings(parts, kFault);
}

void run(Call& call) {
  const std::size_t faults = call.settings.config.empty() ? check_arguments(call) : check_config(call);
  if (faults > 0) throw Error("the check found {} fault{}", faults, faults == 1 ? "" : "s");
}

}  // namespace

Command check_command() {
  return {.name = "check",
          .help = "Test the source, the log and the target, and change nothing",
          .parts = kParts,
          .run = run,
          .needs_source = false,
          .takes_all_sources = true};
}

}  // namespace notestream::app
