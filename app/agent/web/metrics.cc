#include "app/agent/web/metrics.h"

#include <glib.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <memory>

#include "app/agent/web/embedded.h"

namespace notestream::app {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

constexpr std::array kPhases{Phase::kWaiting, Phase::kWorking, Phase::kIdle,
                             Phase::kFailing, Phase::kPaused,  Phase::kStopped};

// Prometheus refuses a whole scrape for one label that is not UTF-8, and file names can be any bytes.
Labels with(Labels labels, const char* name, std::string_view value) {
  const std::unique_ptr<char, decltype(&g_free)> valid(g_utf8_make_valid(std::string(value).c_str(), -1),
                                                       g_free);
  labels.push_back({.name = name, .value = valid.get()});
  return labels;
}

double number(Instant instant) { return std::chrono::duration<double>(instant.time_since_epoch()).count(); }
double number(auto value) { return static_cast<double>(value); }

class Metrics {
 public:
  // A name that ends in _total is a counter, and any other a gauge.
  void add(std::string_view name, const char* help, const Labels& labels, auto value) {
    prometheus::ClientMetric& metric = family(name, help).metric.emplace_back();
    metric.label = labels;
    metric.counter.value = metric.gauge.value = number(value);
  }
  template <typename T>
  void add(std::string_view name, const char* help, const Labels& labels, std::optional<T> value) {
    if (value) add(name, help, labels, *value);
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  prometheus::MetricFamily& family(std::string_view name, const char* help) {
    const auto found = std::ranges::find(families_, name, &prometheus::MetricFamily::name);
    if (found != families_.end()) return *found;
    using enum prometheus::MetricType;
    families_.push_back(
        {.name = std::string(name), .help = help, .type = name.ends_with("_total") ? Counter : Gauge});
    return families_.back();
  }

  std::vector<prometheus::MetricFamily> families_;
};

void add_phase(Metrics& out, std::string_view name, const Labels& labels, Phase current) {
  for (const Phase phase : kPhases) {
    out.add(name, "1 for the present phase, and 0 for the others.", with(labels, "phase", phase_name(phase)),
            phase == current);
  }
}

void add_progress(Metrics& out, std::string_view name, const Labels& labels,
                  std::optional<Progress> progress) {
  if (!progress || progress->total == 0) return;
  out.add(name, "The share of the present work that is done.", labels,
          std::min(1.0, number(progress->done) / number(progress->total)));
}

void add_source(Metrics& out, const Labels& labels, const SourceStatus& source) {
  add_phase(out, "notestream_source_phase", labels, source.phase);
  add_progress(out, "notestream_source_progress_ratio", labels, source.progress);
  out.add("notestream_source_last_success_timestamp_seconds", "When a run or poll last succeeded.", labels,
          source.last_success);
  out.add("notestream_source_since_timestamp_seconds", "The since-timestamp, by the source's clock.", labels,
          source.since);
  out.add("notestream_source_stubs_purged_timestamp_seconds",
          "From when the stub of an unread deletion may be purged.", labels, source.stubs_purged_at);
  out.add("notestream_source_documents", "Live documents.", labels, source.documents);
  out.add("notestream_source_failed_runs_total", "Runs that failed.", labels, source.failed_runs);
  for (const auto& [operation, count] : {std::pair{"created", source.changes.created},
                                         {"updated", source.changes.updated},
                                         {"deleted", source.changes.deleted}}) {
    out.add("notestream_source_events_total", "Events that the log acknowledged.",
            with(labels, "operation", operation), count);
  }
}

void add_target(Metrics& out, const Labels& labels, const TargetStatus& target) {
  add_phase(out, "notestream_target_phase", labels, target.phase);
  add_progress(out, "notestream_target_progress_ratio", labels, target.progress);
  out.add("notestream_target_last_success_timestamp_seconds",
          "When it last committed, or had nothing to apply.", labels, target.last_success);
  out.add("notestream_target_lag_records", "Records of the log that it has yet to apply.", labels,
          target.lag);
  out.add("notestream_target_applied_events_total", "Events that it committed.", labels, target.applied);
  out.add("notestream_target_dead_letters", "Rows of _notestream_dead_letters.", labels, target.dead_letters);
}

// Under the names that Prometheus's own clients use.
void add_process(Metrics& out, Instant started) {
  out.add("process_start_time_seconds", "When the process began to listen.", {}, started);
  out.add("process_cpu_seconds_total", "User and system CPU time.", {},
          number(std::clock()) / CLOCKS_PER_SEC);
  long pages = 0;
  if (long resident = 0; std::ifstream("/proc/self/statm") >> pages >> resident) {
    out.add("process_resident_memory_bytes", "Resident memory.", {}, resident * sysconf(_SC_PAGESIZE));
  }
  std::error_code error;
  if (const std::filesystem::directory_iterator files("/proc/self/fd", error); !error) {
    out.add("process_open_fds", "Open file descriptors.", {}, std::distance(files, {}));
  }
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    out.add("process_max_fds", "The limit on open file descriptors.", {}, limit.rlim_cur);
  }
}

}  // namespace

std::string metrics_text(const std::vector<SourceStatus>& sources, const AgentFacts& agent) {
  Metrics out;
  out.add("notestream_build_info", "Always 1.", with({}, "version", embedded::kVersion), 1);
  out.add("notestream_healthy", "1 while /healthz succeeds.", {}, agent.healthy);
  out.add("notestream_problems", "Refused reloads, and files that cannot be followed.", {}, agent.problems);
  add_process(out, agent.started);
  for (const SourceStatus& source : sources) {
    const Labels labels = with({}, "source", source.name);
    // A process that only applies knows nothing of the source, and must not raise its alerts.
    if (!source.location.empty()) add_source(out, labels, source);
    for (const TargetStatus& target : source.targets) {
      add_target(out, with(labels, "target", target.target), target);
    }
  }
  return out.text();
}

}  // namespace notestream::app
