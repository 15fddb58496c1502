#include "app/agent/status/survey.h"

#include <algorithm>
#include <map>

#include "app/agent/status/files.h"
#include "app/agent/status/inquiry.h"
#include "app/agent/status/presence.h"
#include "state/ledger.h"

namespace notestream::app {
namespace {

using enum Phase;
using enum Answer::Outcome;
using Agents = std::map<std::string, AgentRecord>;

// What is known of one job before any server is asked.
struct Known {
  DetectorRecord detector;
  std::vector<TargetRecord> targets;
};

// Where an answer belongs.
struct Subject {
  std::size_t job;
  std::optional<std::size_t> target;  // Nothing for the log.
};

// Afterwards a record names its process only if that lives.
template <typename Record>
void bring_up_to_date(Record& record, const std::string& key, const Agents& agents, bool paused) {
  auto& status = record.status;
  if (const auto agent = agents.find(record.agent); agent != agents.end()) {
    const auto& successes = agent->second.successes;
    if (const auto found = successes.find(key); found != successes.end()) {
      status.last_success = std::max(status.last_success, {found->second});
    }
    return;
  }
  record.agent.clear();
  status.progress.reset();
  if (paused) {
    status.phase = kPaused;
  } else if (status.phase != kFailing) {
    status.phase = kStopped;
  }
}

template <typename Status>
void mark_failing(Status& status, const std::string& message) {
  status.phase = kFailing;
  status.last_error = {.time = now(), .message = message};
}

// Commands that report to no tracker change the ledger too.
void consult_ledger(const Job& job, DetectorRecord& record) {
  try {
    const auto ledger = state::Ledger::inspect(job.source.folder().ledger());
    if (!ledger) return;
    record.status.since = cdc::since_timestamp(*ledger);
    if (ledger->checkpoint()) record.status.documents = ledger->head().live_notes();
    const state::LogPosition& position = ledger->head().log();
    stream::Bookmark end{.log_id = position.log_id()};
    for (const auto& next : position.partitions()) {
      end.partitions[stream::Partition(next.partition())].offset = stream::Offset(next.offset());
    }
    if (!end.log_id.empty() && records_between(record.log_end, end) != 0U) record.log_end = std::move(end);
  } catch (const Error& error) {
    // A running detector may have moved a file just then, and reports its own troubles.
    if (record.agent.empty()) mark_failing(record.status, error.what());
  }
}

Known recall(const Job& job, const Agents& agents) {
  const std::string& name = job.source.name;
  const StatusFiles files(job.source.state, name);
  Known known;
  known.detector = load_record<DetectorRecord>(files.latest(files.name_for(""))).value_or(DetectorRecord());
  bring_up_to_date(known.detector, record_key(name), agents, job.paused);
  known.detector.status.name = name;
  if (const std::string& location = job.source.source.location; !location.empty()) {
    known.detector.status.location = shown_location(location);
  }
  consult_ledger(job, known.detector);

  for (const Settings& settings : job.targets) {
    const std::string shown = sinks::describe_target(settings.sink.url);
    known.targets.push_back(
        load_record<TargetRecord>(files.latest(files.name_for(shown))).value_or(TargetRecord()));
    known.targets.back().status.target = shown;
  }
  if (job.targets.empty()) {
    for (const std::string& file : files.target_names()) {
      if (auto record = load_record<TargetRecord>(files.latest(file)))
        known.targets.push_back(std::move(*record));
    }
    std::ranges::sort(known.targets, {}, [](const TargetRecord& record) { return record.status.target; });
  }
  for (TargetRecord& target : known.targets) {
    bring_up_to_date(target, record_key(name, target.status.target), agents, job.paused);
  }
  return known;
}

std::string cause_of(const Answer& answer, std::string_view who) {
  if (answer.outcome == kFailed) return answer.error;
  return fmt::format("{} gave no answer within {} s", who, kInquiryPatience.count());
}

void take_answer(const Answer& answer, TargetStatus& target) {
  if (answer.outcome == kGiven) {
    target.offsets = answer.bookmark;
    target.dead_letters = answer.dead_letters;
    target.lag.reset();
  } else if (answer.outcome != kNotAsked) {
    mark_failing(target, cause_of(answer, target.target));
  }
}

void ask_servers(const std::vector<Job>& jobs, std::vector<Known>& known, Survey& survey,
                 const std::stop_token& stop) {
  std::vector<Question> questions;
  std::vector<Subject> subjects;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const Job& job = jobs[i];
    if (job.paused) continue;
    for (std::size_t target = 0; target < job.targets.size(); ++target) {
      if (!known[i].targets[target].agent.empty()) continue;
      questions.push_back({Question::Of::kTarget, job.targets[target]});
      subjects.push_back({i, target});
    }
    const bool log_is_known = !job.targets.empty() || !job.source.log.brokers.empty();
    if (log_is_known && !known[i].targets.empty() && known[i].detector.agent.empty()) {
      questions.push_back({Question::Of::kLog, job.source});
      subjects.push_back({i, std::nullopt});
    }
  }
  const std::vector<Answer> answers = inquire(std::move(questions), stop);
  std::size_t not_asked = 0;
  std::size_t silent_logs = 0;
  std::string first_cause;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    const Answer& answer = answers[i];
    Known& job = known[subjects[i].job];
    survey.abandoned = survey.abandoned || answer.outcome == kSilent;
    if (const auto target = subjects[i].target) {
      take_answer(answer, job.targets[*target].status);
      not_asked += answer.outcome == kNotAsked ? 1 : 0;
    } else if (answer.outcome == kGiven) {
      job.detector.log_end = answer.bookmark;
    } else {
      // A source that has never run has no log yet.
      const auto is_fed = [](const TargetRecord& record) { return !record.status.offsets.log_id.empty(); };
      if (job.detector.log_end.log_id.empty() && std::ranges::none_of(job.targets, is_fed)) continue;
      if (silent_logs++ == 0) first_cause = job.detector.status.name + ": " + cause_of(answer, "the log");
    }
  }
  if (not_asked > 0) {
    survey.problems.push_back(
        fmt::format("targets that were not asked in time, and are shown as last reported: {}", not_asked));
  }
  if (silent_logs > 0) {
    survey.problems.push_back(fmt::format("{}the lag may be out of date: {}",
                                          silent_logs > 1 ? fmt::format("for {} sources ", silent_logs) : "",
                                          first_cause));
  }
}

}  // namespace

Survey survey(const std::vector<Job>& jobs, const std::filesystem::path& state, const std::stop_token& stop) {
  Survey survey;
  std::map<std::filesystem::path, Agents> agents;
  const auto agents_in = [&](const std::filesystem::path& folder) -> const Agents& {
    const auto [found, is_new] = agents.try_emplace(folder);
    if (!is_new) return found->second;
    found->second = living_agents(folder);
    for (const auto& [id, agent] : found->second) {
      survey.problems.insert(survey.problems.end(), agent.problems.begin(), agent.problems.end());
    }
    return found->second;
  };
  agents_in(state);
  std::vector<Known> known;
  known.reserve(jobs.size());
  for (const Job& job : jobs) known.push_back(recall(job, agents_in(job.source.state)));
  ask_servers(jobs, known, survey, stop);
  for (Known& job : known) survey.sources.push_back(combine(std::move(job.detector), std::move(job.targets)));
  std::ranges::sort(survey.sources, {}, &SourceStatus::name);
  return survey;
}

}  // namespace notestream::app
