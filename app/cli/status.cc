#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "app/agent/status/files.h"
#include "app/agent/status/survey.h"
#include "app/agent/status/text.h"
#include "app/cli/command.h"
#include "base/log.h"

namespace notestream::app {
namespace {

constexpr unsigned kParts = kStatus | kState | kLog;

Roster configured(const Call& call) {
  const auto roster_for = [&call](unsigned parts) {
    return Config(call.settings.config, parts, call.overrides).roster();
  };
  Roster roster;
  try {
    roster = roster_for(kParts | kSink);
  } catch (const UsageError& error) {
    // The service's secrets are often not in an administrator's shell.
    roster = roster_for(kStatus | kState);
    log::warn("targets and logs are shown as last reported, and not asked: {}", error.what());
  }
  if (roster.jobs.empty() && !call.settings.name.empty()) {
    throw UsageError("{} has no source named '{}'", call.settings.config.string(), call.settings.name);
  }
  return roster;
}

Roster remembered(const Settings& given) {
  if (given.name.empty() && !given.sink.url.empty()) throw UsageError("say with --name whose target --to is");
  std::vector<std::string> names = StatusFiles::sources_in(given.state);
  if (!given.name.empty()) {
    if (given.sink.url.empty() && std::ranges::count(names, given.name) == 0) {
      throw UsageError("no source named '{}' has run with the state folder {}: check --name and --state",
                       given.name, given.state.string());
    }
    names = {given.name};
  }
  if (names.empty()) {
    log::warn("no source has run with the state folder {}: pass --state or --config", given.state.string());
  }
  Roster roster;
  for (const std::string& name : names) {
    Settings settings = given;
    settings.name = name;
    settings.complete();
    roster.jobs.push_back(job_of(settings));
  }
  return roster;
}

bool needs_attention(const SourceStatus& source) {
  return source.phase == Phase::kFailing ||
         std::ranges::any_of(source.targets, [](const TargetStatus& target) {
           return target.phase == Phase::kFailing || target.dead_letters > 0;
         });
}

void run(Call& call) {
  const std::string& name = call.settings.name;
  const Roster roster = call.settings.config.empty() ? remembered(call.settings) : configured(call);
  Survey found = survey(roster.jobs, call.settings.state, call.stop);
  for (const std::string& refusal : roster.refused) {
    if (std::ranges::count(found.problems, refusal) == 0) found.problems.push_back(refusal);
  }

  if (call.settings.json) {
    fmt::print("{}\n", status_json(found.sources, found.problems));
  } else if (name.empty()) {
    fmt::print("{}", status_table(found.sources, found.problems, now()));
  } else {
    fmt::print("{}", status_in_full(found.sources.front(), found.problems, now()));
  }
  (void)std::fflush(stdout);

  const auto troubled = std::ranges::count_if(found.sources, needs_attention);
  const std::string verdict =
      fmt::format("{} source{} attention", troubled, troubled == 1 ? " needs" : "s need");
  if (found.abandoned) {
    if (troubled > 0) log::error("{}", verdict);
    std::_Exit(troubled > 0 ? 1 : 0);
  }
  if (troubled > 0) throw Error("{}", verdict);
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .help = "Show where each source and target stands",
          .parts = kParts,
          .run = run,
          .takes_all_sources = true};
}

}  // namespace notestream::app
