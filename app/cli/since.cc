#include "app/cli/command.h"
#include "app/cli/summary.h"
#include "base/log.h"
#include "proto/text.h"

namespace notestream::app {
namespace {

std::optional<Instant> parse_since(const std::string& text) {
  if (same_name(text, "beginning")) return std::nullopt;
  if (same_name(text, "now")) return now();
  const auto instant = parse_typed_instant(text);
  if (!instant) {
    throw UsageError(
        "'{}' is not a time: write the year first, as in 2024-05-01 or 2024-05-01T10:00:00+02:00, or "
        "write beginning or now",
        text);
  }
  return instant;
}

void run(Call& call) {
  const state::Folder folder = call.settings.folder();
  if (call.argument.empty()) {
    const auto ledger = state::Ledger::inspect(folder.ledger());
    if (!ledger) log::warn("nothing is stored in {} yet", folder.path().string());
    print_since(call.settings, ledger ? cdc::since_timestamp(*ledger) : std::nullopt);
    return;
  }
  const auto since = parse_since(call.argument);
  state::Claim claim(folder);
  claim.keep();
  state::Ledger ledger = state::Ledger::open(folder.ledger());
  cdc::set_since_timestamp(ledger, since);
  print_since(call.settings, since);
}

}  // namespace

Command since_command() {
  return {.name = "since",
          .help = "Print or set the time from which the next run looks for changes",
          .parts = kState,
          .run = run,
          .argument = "TIME",
          .argument_help = "A time in ISO 8601 (UTC unless it has an offset), beginning or now"};
}

}  // namespace notestream::app
