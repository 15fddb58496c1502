#pragma once

#include "app/agent/activity.h"
#include "app/agent/job.h"
#include "app/agent/status/board.h"
#include "app/agent/turn.h"

// A job's detector and sinks side by side, or with `parts` only one of the two. The detector does not depend
// on a target: while that is down, the events wait in the log. A target that was filled from another log is
// healed by a resync.
namespace notestream::app {

// For a job that has the process to itself. With --follow it waits outages out, and any other failure ends
// it.
void run_alone(Job& job, unsigned parts, Activity& activity, Tracker& tracker);

// For one job of many. It throws the detector's first failure, and leaves each target's in its lane.
void run_turn(Job& job, unsigned parts, Activity& activity, Tracker& tracker, Turn& turn);

// Sends every document again and, where there is a target, applies the events.
void resync(const Settings& settings, Activity& activity);

// Why a run that made dead letters fails. Empty when it made none.
std::string dead_letters_fault(const sinks::Applied& applied);

}  // namespace notestream::app
