#pragma once

#include "app/cli/command.h"

namespace notestream::app {

// What `sync`, `capture` and `apply` do, for the source of the command line or those of --config. `parts` are
// the command's.
void run_jobs(Call& call, unsigned parts);

}  // namespace notestream::app
