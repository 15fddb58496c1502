#pragma once

#include "app/agent/activity.h"
#include "app/agent/settings.h"

namespace notestream::app {

// Detector and sink side by side. The detector does not depend on the target: while that is down, the events
// wait in the log. A target that was filled from another log is healed by a resync.
void sync(const Settings& settings, Activity& activity);

// Sends every document again and, where there is a target, applies the events.
void resync(const Settings& settings, Activity& activity);

}  // namespace notestream::app
