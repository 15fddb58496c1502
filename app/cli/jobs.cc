#include "app/cli/jobs.h"

#include <algorithm>

#include "app/agent/service/service.h"
#include "app/agent/status/lone_tracker.h"
#include "app/agent/sync.h"
#include "app/agent/web/server.h"
#include "app/cli/summary.h"

namespace notestream::app {
namespace {

void run_one(Call& call, unsigned parts) {
  Settings& settings = call.settings;
  if ((parts & kSink) != 0 && settings.sink.url.empty()) {
    if ((parts & kDetector) == 0)
      throw UsageError("say which target with --to, such as {}", settings.default_target());
    settings.sink.url = settings.default_target();
  }
  Job job = job_of(settings);
  LoneTracker status(job, parts);
  std::optional<WebServer> server;
  if (!settings.service.listen.empty()) server.emplace(settings.service.listen, status.board());
  run_with_summary(call, parts,
                   [&](Activity& activity) { run_alone(job, parts, activity, status.tracker()); });
}

void run_all(const Call& call, unsigned parts) {
  const ServiceResult result = run_service({.file = call.settings.config,
                                            .parts = parts,
                                            .overrides = call.overrides,
                                            .only = call.settings.name,
                                            .stop = call.stop});
  print_service(result.settings, parts, result);
  if (result.settings.follow) return;
  if (const std::size_t failed = result.failed_jobs(); failed > 0)
    throw Error("{} of the {} sources failed: the summary names each cause", failed, result.jobs.size());
  if (!result.refused.empty()) throw Error("{}", result.refused.front());
  if (!result.cut_short && std::ranges::any_of(result.jobs, &JobResult::unfinished)) throw Stopped();
}

}  // namespace

void run_jobs(Call& call, unsigned parts) {
  if (call.settings.config.empty()) {
    run_one(call, parts);
  } else {
    run_all(call, parts);
  }
}

}  // namespace notestream::app
