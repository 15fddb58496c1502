#include "app/agent/repair.h"

#include "app/agent/applier.h"
#include "app/agent/capture.h"

namespace notestream::app {

void repair(const Settings& settings, const std::vector<Repair>& repairs, Activity& activity) {
  const auto log = stream::open_log(settings.log);
  Capture capture(settings, *log, activity);
  capture.repair({.highest_version = sinks::Sink(settings.sink).highest_version(),
                  .for_each_live_row = [&repairs](const auto& visit) {
                    for (const auto& [unid, place] : repairs) visit(unid, place);
                  }});
  Applier(settings, *log, activity).drain();
}

}  // namespace notestream::app
