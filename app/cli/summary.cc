#include "app/cli/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/agent/service/deadline.h"
#include "app/agent/sync.h"
#include "app/cli/progress_bar.h"

namespace notestream::app {
namespace {

using Json = nlohmann::ordered_json;

struct Summary {
  const Settings& settings;
  const Activity& activity;
  bool detector;
  bool sink;
  double seconds;
  bool cut_short;

  Tally remarks() const {
    Tally all = activity.captured.tally;
    all.add(activity.applied.tally);
    return all;
  }
};

std::string since_text(std::optional<Instant> since) { return since ? Time::of(*since).text() : "beginning"; }
Json since_json(std::optional<Instant> since) { return since ? Json(since_text(since)) : Json(); }

void print(const Json& json) {
  fmt::print("{}\n", json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

constexpr std::string_view kCutShort = "cut short by --max-runtime: the next run resumes from here";

void add_changes(Json& json, const cdc::Changes& changes, std::uint64_t failed) {
  json["created"] = changes.created;
  json["updated"] = changes.updated;
  json["deleted"] = changes.deleted;
  json["failed"] = failed;
}

std::string changes_text(const cdc::Changes& changes, std::uint64_t failed) {
  return fmt::format("{} created, {} updated, {} deleted, {} failed", changes.created, changes.updated,
                     changes.deleted, failed);
}

void add_ending(Json& json, double seconds, bool cut_short) {
  json["seconds"] = std::round(seconds * 1000) / 1000;
  if (cut_short) json["cut_short"] = true;
}

void print_json(const Summary& summary, const char* error) {
  Json json{{"name", summary.settings.name}};
  if (summary.detector) {
    const cdc::Outcome& captured = summary.activity.captured;
    add_changes(json, captured.changes, captured.failed);
    json["since"] = since_json(summary.activity.since);
  }
  if (summary.sink) {
    json["target"] = sinks::describe_target(summary.settings.sink.url);
    json["applied"] = summary.activity.applied.events;
  }
  json["counts"] = summary.remarks().counts();
  add_ending(json, summary.seconds, summary.cut_short);
  if (error != nullptr) json["error"] = error;
  print(json);
}

std::string phrase(std::string key) {
  std::ranges::replace(key, '_', ' ');
  return key;
}

const char* level_name(Finding::Level level) {
  if (level == Finding::Level::kFine) return "ok";
  return level == Finding::Level::kWarning ? "warning" : "fault";
}

Json checked_json(const std::string& name, const std::vector<Checked>& parts) {
  Json json{{"name", name},
            {"faults", count_findings(parts, Finding::Level::kFault)},
            {"warnings", count_findings(parts, Finding::Level::kWarning)}};
  for (const Checked& part : parts) {
    for (const Finding& finding : part.findings) {
      Json row{{"part", part.part},
               {"name", finding.name},
               {"level", level_name(finding.level)},
               {"value", finding.value}};
      if (!finding.advice.empty()) row["advice"] = finding.advice;
      json["findings"].push_back(std::move(row));
    }
  }
  return json;
}

void print_table(const std::vector<Checked>& parts) {
  std::size_t width = 0;
  for (const Checked& part : parts) {
    for (const Finding& finding : part.findings) width = std::max(width, finding.name.size());
  }
  const auto row = [width](std::string_view level, std::string_view name, std::string_view text) {
    fmt::print("  {:7}  {:{}}  {}\n", level, name, width, text);
  };
  for (const Checked& part : parts) {
    fmt::print("{}\n", part.part);
    for (const Finding& finding : part.findings) {
      row(level_name(finding.level), phrase(finding.name), finding.value);
      if (!finding.advice.empty()) row("", "", "-> " + finding.advice);
    }
  }
}

void print_text(const Summary& summary) {
  const auto& [settings, activity, detector, sink, seconds, cut_short] = summary;
  const cdc::Changes& changes = activity.captured.changes;
  if (detector) {
    fmt::print("{}: {} in {:.2f} s\n  since: {}\n", settings.name,
               changes_text(changes, activity.captured.failed), seconds, since_text(activity.since));
  } else {
    fmt::print("{}: {} upserts, {} deletions in {:.2f} s\n", settings.name, activity.applied.upserts,
               activity.applied.deletions, seconds);
  }
  if (sink)
    fmt::print("  events applied to {}: {}\n", sinks::describe_target(settings.sink.url),
               activity.applied.events);
  print_remarks(summary.remarks());
  if (cut_short) fmt::print("  {}\n", kCutShort);
}

Json job_json(const JobResult& job, bool detector) {
  Json json{{"name", job.name}};
  if (job.paused) json["paused"] = true;
  if (detector) {
    add_changes(json, job.changes, job.failed);
    json["since"] = since_json(job.since);
  }
  for (const JobResult::Target& target : job.targets) {
    Json entry{{"target", target.target}, {"applied", target.events}};
    if (!target.error.empty()) entry["error"] = target.error;
    json["targets"].push_back(std::move(entry));
  }
  json["counts"] = job.tally.counts();
  if (job.unfinished) json["unfinished"] = true;
  if (!job.error.empty()) json["error"] = job.error;
  return json;
}

void print_job(const JobResult& job, bool detector) {
  std::vector<std::string> parts;
  if (detector) parts.push_back(changes_text(job.changes, job.failed));
  for (const JobResult::Target& target : job.targets)
    parts.push_back(fmt::format("{} applied to {}", target.events, target.target));
  if (job.unfinished) parts.emplace_back("unfinished");
  if (job.paused) parts = {"paused"};
  fmt::print("{}: {}\n", job.name, fmt::join(parts, "; "));
  if (!job.error.empty()) fmt::print("  error: {}\n", job.error);
  for (const JobResult::Target& target : job.targets) {
    if (!target.error.empty()) fmt::print("  error at {}: {}\n", target.target, target.error);
  }
}

// Dead letters fail a run when it ends, also when it is told to.
void work_to_end(const std::function<void(Activity&)>& work, Activity& activity) {
  const auto check = [&activity] {
    if (const std::string fault = dead_letters_fault(activity.applied); !fault.empty())
      throw Error("{}", fault);
  };
  try {
    work(activity);
  } catch (const Stopped&) {
    check();
    throw;
  }
  check();
}

}  // namespace

void print_remarks(const Tally& remarks) {
  for (const auto& [key, count] : remarks.counts()) fmt::print("  {}: {}\n", phrase(key), count);
}

void run_with_summary(const Call& call, unsigned parts, const std::function<void(Activity&)>& work) {
  const Deadline deadline(call.stop, call.settings.service.max_runtime);
  Activity activity(deadline.token());
  bool cut_short = false;
  const auto start = std::chrono::steady_clock::now();
  const auto report = [&](const char* error) {
    const Summary summary{
        .settings = call.settings,
        .activity = activity,
        .detector = (parts & kDetector) != 0,
        .sink = (parts & kSink) != 0,
        .seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
        .cut_short = cut_short};
    if (call.settings.json) {
      print_json(summary, error);
    } else if (error == nullptr || activity.captured.changes.total() + activity.applied.events > 0 ||
               activity.applied.tally[sinks::kDeadLetters] > 0) {
      print_text(summary);
    }
  };
  try {
    const ProgressBar bar({{"reading", &activity.reading}, {"applying", &activity.applying}});
    work_to_end(work, activity);
    cut_short = call.settings.follow && deadline.passed();
  } catch (const Stopped& stopped) {
    cut_short = deadline.passed();
    if (!cut_short) {
      report(call.settings.follow ? nullptr : stopped.what());
      throw;
    }
  } catch (const std::exception& error) {
    report(error.what());
    throw;
  }
  report(nullptr);
}

void print_service(const Settings& settings, unsigned parts, const ServiceResult& result) {
  const bool detector = (parts & kDetector) != 0;
  JobResult all;
  std::uint64_t applied = 0;
  for (const JobResult& job : result.jobs) {
    all.changes += job.changes;
    all.failed += job.failed;
    all.tally.add(job.tally);
    for (const JobResult::Target& target : job.targets) applied += target.events;
  }
  if (settings.json) {
    Json json;
    if (detector) add_changes(json, all.changes, all.failed);
    if ((parts & kSink) != 0) json["applied"] = applied;
    json["failed_sources"] = result.failed_jobs();
    json["refused"] = result.refused;
    json["counts"] = all.tally.counts();
    add_ending(json, result.seconds, result.cut_short);
    json["sources"] = Json::array();
    for (const JobResult& job : result.jobs) json["sources"].push_back(job_json(job, detector));
    print(json);
    return;
  }
  for (const JobResult& job : result.jobs) print_job(job, detector);
  for (const std::string& refusal : result.refused) fmt::print("refused: {}\n", refusal);
  fmt::print("in all: {} in {:.2f} s\n",
             detector ? changes_text(all.changes, all.failed) : fmt::format("{} applied", applied),
             result.seconds);
  print_remarks(all.tally);
  if (result.cut_short) fmt::print("  {}\n", kCutShort);
  // Before the closing error, where both go to one file.
  (void)std::fflush(stdout);
}

void print_exported(const Settings& settings, const Exported& exported, const char* error) {
  if (settings.json) {
    Json json{{"name", settings.name},
              {"out", exported.out.string()},
              {"documents", exported.documents},
              {"written", exported.written},
              {"already_there", exported.already_there},
              {"failed", exported.failed},
              {"counts", exported.tally.counts()}};
    if (error != nullptr) json["error"] = error;
    print(json);
  } else if (error == nullptr || exported.written + exported.already_there + exported.failed > 0) {
    fmt::print("{}: {} documents exported to {}, {} failed\n  files written: {}\n", settings.name,
               exported.documents, exported.out.string(), exported.failed, exported.written);
    if (exported.already_there > 0) fmt::print("  files already there: {}\n", exported.already_there);
    print_remarks(exported.tally);
  }
}

void print_checked(const Settings& settings, const std::vector<Checked>& parts) {
  if (!settings.json) {
    print_table(parts);
    // Before the closing error, where both go to one file.
    (void)std::fflush(stdout);
    return;
  }
  print(checked_json(settings.name, parts));
}

void print_checked(const Settings& shared, const std::vector<CheckedJob>& jobs) {
  if (shared.json) {
    std::size_t faults = 0;
    std::size_t warnings = 0;
    Json sources = Json::array();
    for (const CheckedJob& job : jobs) {
      faults += count_findings(job.parts, Finding::Level::kFault);
      warnings += count_findings(job.parts, Finding::Level::kWarning);
      sources.push_back(checked_json(job.name, job.parts));
    }
    print({{"faults", faults}, {"warnings", warnings}, {"sources", std::move(sources)}});
    return;
  }
  constexpr std::size_t kMostInFull = 3;
  for (CheckedJob job : jobs) {
    if (jobs.size() > kMostInFull) {
      for (Checked& part : job.parts) {
        const auto is_fine = [](const Finding& finding) { return finding.level == Finding::Level::kFine; };
        const bool all_fine = std::ranges::all_of(part.findings, is_fine);
        std::erase_if(part.findings,
                      [&](const Finding& one) { return all_fine || (is_fine(one) && one.name != "url"); });
      }
      std::erase_if(job.parts, [](const Checked& part) { return part.findings.empty(); });
    }
    fmt::print("== {}{}\n", job.name, job.parts.empty() ? ": ok" : "");
    print_table(job.parts);
  }
  (void)std::fflush(stdout);
}

void print_since(const Settings& settings, std::optional<Instant> since) {
  if (settings.json) {
    print({{"name", settings.name}, {"since", since_json(since)}});
  } else {
    fmt::print("{}\n", since_text(since));
  }
}

}  // namespace notestream::app
