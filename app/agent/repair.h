#pragma once

#include <vector>

#include "app/agent/activity.h"
#include "app/agent/capture.h"
#include "app/agent/settings.h"

namespace notestream::app {

// A document whose row differs, or a row whose document is gone.
struct Repair {
  Unid unid;
  Place place;
};

// Sends these documents again through the log, deletes those that the source lacks, and applies the events.
// It is a run of the detector, so it also delivers what was pending. A running detector is asked to do it.
void repair(const Settings& settings, const std::vector<Repair>& repairs, Activity& activity);

// For a detector that keeps running: does the repairs that were asked of it.
void serve_repairs(const Settings& settings, Capture& capture);

}  // namespace notestream::app
