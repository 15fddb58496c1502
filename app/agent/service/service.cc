#include "app/agent/service/service.h"

#include <fmt/format.h>
#include <malloc.h>
#include <pthread.h>

#include <csignal>

#include "app/agent/service/deadline.h"
#include "app/agent/service/scheduler.h"
#include "app/agent/web/server.h"
#include "base/log.h"
#include "base/log_context.h"

namespace notestream::app {
namespace {

using namespace std::chrono_literals;

constexpr auto kRosterInterval = 5s;

// Holds SIGHUP back from this thread and those that it starts, to be asked for.
class Hangups {
 public:
  Hangups() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  bool take() const {
    const timespec no_wait{};
    return sigtimedwait(&signals_, nullptr, &no_wait) == SIGHUP;
  }

 private:
  sigset_t signals_{};
};

void set_up_logs(const Settings& settings) {
  log::set_level(settings.log_level);
  log::use_json(settings.json_logs);
}

// The keys that differ and that a running process cannot change.
std::vector<std::string> fixed_keys(const Settings& running, const Settings& wanted) {
  std::vector<std::string> keys;
  if (running.service.listen != wanted.service.listen) keys.emplace_back("listen");
  if (running.service.max_open != wanted.service.max_open) keys.emplace_back("max-open");
  if (running.service.max_runtime != wanted.service.max_runtime) keys.emplace_back("max-runtime");
  if (running.follow != wanted.follow) keys.emplace_back("follow");
  return keys;
}

class Service {
 public:
  explicit Service(const ServiceCall& call)
      : call_(call),
        config_(read_config()),
        settings_(config_.shared()),
        scheduler_(call.parts, settings_.service.max_open, board_) {}

  ServiceResult run() {
    const SteadyTime start = steady_now();
    set_up_logs(settings_);
    std::vector<Job> jobs = take_jobs(config_);
    if (jobs.empty() && !call_.only.empty())
      throw UsageError("{} has no source named '{}'", call_.file.string(), call_.only);
    if (jobs.empty()) log::warn("{} gives no source to run yet", call_.file.string());
    std::optional<WebServer> server;
    if (!settings_.service.listen.empty()) server.emplace(settings_.service.listen, board_);
    scheduler_.add(std::move(jobs));
    const Deadline deadline(call_.stop, settings_.service.max_runtime);
    const bool done = loop(deadline.token());
    ServiceResult result{.settings = settings_, .jobs = scheduler_.end(), .refused = refused_};
    result.cut_short = !done && deadline.passed();
    result.seconds = std::chrono::duration<double>(steady_now() - start).count();
    return result;
  }

 private:
  Config read_config() const { return {call_.file, call_.parts, call_.overrides}; }

  // False when it was stopped.
  bool loop(const std::stop_token& stop) {
    SteadyTime tick_at;
    SteadyTime roster_at = steady_now() + kRosterInterval;
    while (!stop.stop_requested()) {
      const SteadyTime now = steady_now();
      if (hangups_.take()) reload();
      if (settings_.follow && now >= roster_at) {
        look_for_files();
        roster_at = steady_now() + kRosterInterval;
      }
      scheduler_.step();
      if (!settings_.follow && scheduler_.is_done()) return true;
      if (now >= tick_at) {
        board_.tick();
        tick_at = std::chrono::floor<std::chrono::seconds>(now) + 1s;
      }
      scheduler_.wait(tick_at, stop);
    }
    return false;
  }

  std::vector<Job> take_jobs(const Config& config) {
    Roster roster = config.roster();
    if (!call_.only.empty()) {
      std::erase_if(roster.jobs, [this](const Job& job) { return job.source.name != call_.only; });
      roster.refused.clear();
    }
    for (Job& job : roster.jobs) {
      if ((call_.parts & kSink) == 0) job.targets.clear();
      job.source.follow = settings_.follow;
      for (Settings& target : job.targets) target.follow = settings_.follow;
    }
    if ((call_.parts & kDetector) == 0)
      std::erase_if(roster.jobs, [](const Job& job) { return job.targets.empty(); });
    for (const std::string& refusal : roster.refused) {
      if (std::ranges::count(refused_, refusal) == 0) log::warn("{}", refusal);
    }
    refused_ = std::move(roster.refused);
    show_problems();
    return std::move(roster.jobs);
  }

  void look_for_files() {
    const std::string before = std::exchange(roster_problem_, {});
    try {
      scheduler_.add(take_jobs(config_));
    } catch (const std::exception& error) {
      roster_problem_ = fmt::format("cannot look for new files: {}", error.what());
      if (roster_problem_ != before) log::error("{}", roster_problem_);
      show_problems();
    }
  }

  void reload() {
    if (!settings_.follow) {
      log::warn("only a run with --follow reloads its configuration");
      return;
    }
    reload_problem_.clear();
    try {
      Config config = read_config();
      std::vector<Job> jobs = take_jobs(config);
      config_ = std::move(config);
      set_up_logs(config_.shared());
      const std::size_t count = jobs.size();
      scheduler_.replace(std::move(jobs));
      scheduler_.step();
      if (const auto keys = fixed_keys(settings_, config_.shared()); !keys.empty()) {
        reload_problem_ = fmt::format("a restart is needed for the new value of {}", fmt::join(keys, ", "));
        log::warn("{}", reload_problem_);
      }
      log::info("reloaded {}: {} source{}", call_.file.string(), count, count == 1 ? "" : "s");
    } catch (const std::exception& error) {
      reload_problem_ =
          fmt::format("the reload was refused, and the old configuration stays in force: {}", error.what());
      log::error("{}", reload_problem_);
    }
    show_problems();
  }

  void show_problems() {
    std::vector<std::string> problems = refused_;
    for (const std::string& problem : {roster_problem_, reload_problem_}) {
      if (!problem.empty()) problems.push_back(problem);
    }
    board_.set_problems(std::move(problems));
  }

  const ServiceCall& call_;
  Hangups hangups_;
  Config config_;
  Settings settings_;  // As they were at the start.
  std::vector<std::string> refused_;
  std::string roster_problem_;
  std::string reload_problem_;
  Board board_;
  Scheduler scheduler_;
};

}  // namespace

ServiceResult run_service(const ServiceCall& call) {
  // Threads come and go with the turns, and each of malloc's arenas would keep what its last thread freed.
  mallopt(M_ARENA_MAX, 2);
  return Service(call).run();
}

}  // namespace notestream::app
