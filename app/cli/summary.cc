#include "app/cli/summary.h"

#include <algorithm>
#include <nlohmann/json.hpp>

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

void print_json(const Summary& summary, const char* error) {
  Json json{{"name", summary.settings.name}};
  if (summary.detector) {
    const cdc::Outcome& captured = summary.activity.captured;
    json["created"] = captured.changes.created;
    json["updated"] = captured.changes.updated;
    json["deleted"] = captured.changes.deleted;
    json["failed"] = captured.failed;
    json["since"] = since_json(summary.activity.since);
  }
  if (summary.sink) {
    json["target"] = sinks::describe_target(summary.settings.sink.url);
    json["applied"] = summary.activity.applied.events;
  }
  json["counts"] = summary.remarks().counts();
  json["seconds"] = std::round(summary.seconds * 1000) / 1000;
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
  const auto& [settings, activity, detector, sink, seconds] = summary;
  const cdc::Changes& changes = activity.captured.changes;
  if (detector) {
    fmt::print("{}: {} created, {} updated, {} deleted, {} failed in {:.2f} s\n  since: {}\n", settings.name,
               changes.created, changes.updated, changes.deleted, activity.captured.failed, seconds,
               since_text(activity.since));
  } else {
    fmt::print("{}: {} upserts, {} deletions in {:.2f} s\n", settings.name, activity.applied.upserts,
               activity.applied.deletions, seconds);
  }
  if (sink)
    fmt::print("  events applied to {}: {}\n", sinks::describe_target(settings.sink.url),
               activity.applied.events);
  print_remarks(summary.remarks());
}

// Dead letters fail a run when it ends, also when it is told to.
void work_to_end(const std::function<void(Activity&)>& work, Activity& activity) {
  const auto check = [&activity] {
    const std::uint64_t letters = activity.applied.tally[sinks::kDeadLetters];
    if (letters == 0) return;
    throw Error("{} of the log's records could not be decoded: see the table _notestream_dead_letters",
                letters);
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
  Activity activity(call.stop);
  const auto start = std::chrono::steady_clock::now();
  const auto report = [&](const char* error) {
    const Summary summary{
        .settings = call.settings,
        .activity = activity,
        .detector = (parts & kDetector) != 0,
        .sink = (parts & kSink) != 0,
        .seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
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
  } catch (const Stopped& stopped) {
    report(call.settings.follow ? nullptr : stopped.what());
    throw;
  } catch (const std::exception& error) {
    report(error.what());
    throw;
  }
  report(nullptr);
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
