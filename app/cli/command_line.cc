#include <CLI/CLI.hpp>

#include "app/cli/command.h"
#include "base/log.h"
#include "base/log_context.h"

namespace notestream::app {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongCall = 2;

void apply_setting(const Setting& setting, Settings& settings, const std::string& text) {
  try {
    setting.apply(settings, text);
  } catch (const UsageError& error) {
    throw UsageError("--{}: {}", setting.name, error.what());
  }
}

void add_option(CLI::App& parser, const Setting& setting, Settings& settings) {
  const std::string names =
      fmt::format("{}--{}", setting.letter.empty() ? "" : fmt::format("-{},", setting.letter), setting.name);
  const auto apply = [&setting, &settings](const CLI::results_t& values) {
    for (const std::string& value : values) apply_setting(setting, settings, value);
    return true;
  };
  CLI::Option* option = parser.add_option(names, apply, std::string(setting.help));
  if (setting.value.empty()) {
    option->expected(0);
  } else {
    option->type_name(std::string(setting.value));
  }
  if (setting.repeatable) option->take_all();
}

void add_command(CLI::App& program, const Command& command, Call& call) {
  CLI::App& parser = *program.add_subcommand(std::string(command.name), std::string(command.help));
  if ((command.parts & kSource) != 0) {
    parser
        .add_option(
            "SOURCE", call.settings.source.location,
            "A .nsf, .ntf or DXL file, a DXL folder, notes://SERVER/PATH or domino+https://HOST:PORT/SCOPE")
        ->required(command.needs_source)
        ->each([](const std::string& text) {
          if (text.empty()) throw UsageError("SOURCE is empty");
        })
        ->type_name("");
  }
  if (!command.argument.empty()) {
    parser.add_option(std::string(command.argument), call.argument, std::string(command.argument_help))
        ->type_name("");
  }
  for (const Setting& setting : all_settings()) {
    if (((command.parts | kProgram) & setting.part) != 0) add_option(parser, setting, call.settings);
  }
  parser.callback([command, &call] {
    log::set_level(call.settings.log_level);
    log::use_json(call.settings.json_logs);
    call.settings.source.stop = call.stop;
    call.settings.complete();
    command.run(call);
  });
}

}  // namespace

int run_command_line(int argc, const char* const* argv, const std::stop_token& stop) {
  Call call{.stop = stop};
  CLI::App program(
      "Keeps SQL tables equal to HCL Notes/Domino databases, and publishes each change as an event.",
      "notestream");
  program.set_version_flag("--version", "notestream " VERSION);
  program.require_subcommand(0, 1);
  program.get_formatter()->column_width(32);
  for (const Command& command : {sync_command(), capture_command(), apply_command(), tail_command(),
                                 replay_command(), resync_command(), since_command(), verify_command(),
                                 analyze_command(), export_command(), check_command()}) {
    add_command(program, command, call);
  }
  try {
    program.parse(argc, argv);
    if (!program.get_subcommands().empty()) return 0;
    fmt::print(stderr, "{}", program.help());
    return kWrongCall;
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ExtrasError&) {
    // Only the first is named: what follows a mistyped option may be a password.
    const std::string first = program.remaining(true).front();
    log::error("'{}' is not expected here: see notestream --help",
               first.substr(0, first.find_first_of("=:")));
    return kWrongCall;
  } catch (const CLI::ParseError& error) {
    log::error("{}: see notestream --help", error.what());
    return kWrongCall;
  } catch (const UsageError& error) {
    log::error("{}", error.what());
    return kWrongCall;
  } catch (const Stopped&) {
    if (call.settings.follow) return 0;
    log::error("stopped before the end: the same command resumes from here");
    return kFailed;
  } catch (const std::exception& error) {
    log::error("{}", error.what());
    return kFailed;
  }
}

}  // namespace notestream::app
