#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <stop_token>
#include <thread>

#include "app/cli/command.h"
#include "cdc/sources/capi/capi_source.h"

namespace {

// The first SIGINT or SIGTERM asks for a clean stop. A second ends the process, which loses nothing either.
std::stop_token stop_on_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // Threads inherit the mask, so only the one below sees them.
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // It must not take SIGHUP, which a service waits for.
  sigset_t hangup;
  sigemptyset(&hangup);
  sigaddset(&hangup, SIGHUP);
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &hangup, &before);
  std::stop_source stop;
  std::thread([signals, stop] {
    int signal = 0;
    sigwait(&signals, &signal);
    stop.request_stop();
    sigwait(&signals, &signal);
    std::_Exit(1);
  }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return stop.get_token();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2 && argv[1] == notestream::cdc::kNotesHostArgument)
    return notestream::cdc::host_notes_library();
  // A closed socket or pipe, or a file at its size limit, is an error to report.
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
  return notestream::app::run_command_line(argc, argv, stop_on_signal());
}
