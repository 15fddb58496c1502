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

void add_option(CLI::App& parser, const Setting& setting, Call& call) {
  const std::string names =
      fmt::format("{}--{}", setting.letter.empty() ? "" : fmt::format("-{},", setting.letter), setting.name);
  const auto apply = [&setting, &call](const CLI::results_t& values) {
    for (const std::string& value : values) {
      call.overrides.emplace_back(setting.name, value);
      // With --config it can be a target's name, so it waits until all options are known.
      if (setting.name != "to") apply_setting(setting, call.settings, value);
    }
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

void set_up_log(const Settings& settings) {
  log::set_level(settings.log_level);
  log::use_json(settings.json_logs);
}

void take_arguments(const Command& command, Call& call) {
  Settings& settings = call.settings;
  if ((command.parts & kSource) != 0 && command.needs_source && settings.source.location.empty()) {
    throw UsageError("SOURCE is required, or --config: see notestream --help");
  }
  for (const Setting& setting : all_settings()) {
    if (setting.name != "to" || (setting.part & command.parts) == 0) continue;
    for (const auto& [name, value] : call.overrides) {
      if (name == setting.name) apply_setting(setting, settings, value);
    }
  }
  if ((command.parts & kStatus) == 0 || !settings.name.empty()) settings.complete();
}

Settings settings_of_one(const Command& command, const Call& call) {
  const std::string file = call.settings.config.string();
  Roster roster = Config(file, command.parts, call.overrides).roster();
  if (roster.jobs.empty()) {
    throw UsageError("{}", roster.refused.empty() ? file + " has no [[source]]" : roster.refused.front());
  }
  if (roster.jobs.size() > 1) {
    throw UsageError("{} has {} sources: say which with --name, such as {}", file, roster.jobs.size(),
                     roster.jobs.front().source.name);
  }
  Job& job = roster.jobs.front();
  const std::string name = job.source.name;
  if ((command.parts & kSource) != 0 && job.source.source.location.empty()) {
    throw UsageError("{} gives the source {} no path", file, name);
  }
  if (job.source.analyze.ddl && job.targets.size() != 1) return job.source;
  if (job.targets.size() > 1) {
    throw UsageError("the source {} has {} targets: say which with --to and its name", name,
                     job.targets.size());
  }
  if (job.targets.empty()) {
    // Without one, the command would fall back on a file in the working folder.
    if ((command.parts & kSink) != 0) throw UsageError("{} gives the source {} no such target", file, name);
    return job.source;
  }
  Settings& settings = job.targets.front();
  if ((command.parts & kAnalyze) != 0 && !settings.analyze.ddl) settings.analyze.target = settings.sink.url;
  return settings;
}

void take_config(const Command& command, Call& call) {
  Settings& settings = call.settings;
  if (!settings.source.location.empty()) throw UsageError("give SOURCE or --config, not both");
  if (!command.takes_all_sources) {
    settings = settings_of_one(command, call);
    return;
  }
  Overrides overrides = call.overrides;
  std::erase_if(overrides, [](const auto& option) { return option.first == "name"; });
  const Config config(settings.config, command.parts & (kFollow | kService), std::move(overrides));
  const Settings& shared = config.shared();
  settings.log_level = shared.log_level;
  settings.json_logs = shared.json_logs;
  settings.json = shared.json;
  settings.follow = shared.follow;
  settings.state = shared.state;
  settings.service = shared.service;
}

void add_command(CLI::App& program, const Command& command, Call& call) {
  CLI::App& parser = *program.add_subcommand(std::string(command.name), std::string(command.help));
  if ((command.parts & kSource) != 0) {
    parser
        .add_option(
            "SOURCE", call.settings.source.location,
            "A .nsf, .ntf or DXL file, a DXL folder, notes://SERVER/PATH or domino+https://HOST:PORT/SCOPE")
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
    if (((command.parts | kProgram) & setting.part) != 0) add_option(parser, setting, call);
  }
  parser.callback([command, &call] {
    set_up_log(call.settings);
    if (call.settings.config.empty()) {
      take_arguments(command, call);
    } else {
      take_config(command, call);
      set_up_log(call.settings);
    }
    call.settings.source.stop = call.stop;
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
                                 analyze_command(), export_command(), status_command(), check_command()}) {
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
