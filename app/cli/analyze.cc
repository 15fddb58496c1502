#include "app/cli/command.h"
#include "app/cli/progress_bar.h"
#include "app/cli/summary.h"
#include "app/reports/analysis.h"

namespace notestream::app {
namespace {

void check_options(const Settings& settings) {
  const auto& options = settings.analyze;
  if (options.drop_constant && settings.out.empty()) {
    throw UsageError("--drop-constant writes a mapping: say where with --out FILE.xlsx");
  }
  if (options.ddl && settings.json) throw UsageError("--ddl prints SQL, and cannot be combined with --json");
  if (options.ddl && options.drop_constant) {
    throw UsageError(
        "write the mapping with --drop-constant first, and then give it to --ddl with --mapping");
  }
  if (!settings.out.empty()) check_analysis_path(settings.out);
}

Analysis read(const Call& call) {
  Task task(call.stop);
  const ProgressBar bar({{.label = "analyzing", .task = &task}});
  return analyze(call.settings, task);
}

void run(Call& call) {
  const Settings& settings = call.settings;
  check_options(settings);
  const Analysis analysis = read(call);
  if (!settings.out.empty()) write_analysis(analysis, settings.out);
  if (settings.analyze.ddl) {
    for (const std::string& statement : analysis.statements()) fmt::print("{}\n", statement);
  } else {
    print_analysis(settings, analysis);
    if (!settings.json) print_remarks(analysis.tally);
  }
  // Half a script must not pass for a whole one.
  if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
  if (analysis.failed > 0) {
    throw Error("{} of the documents in {} could not be read; the result covers the others", analysis.failed,
                settings.name);
  }
}

}  // namespace

Command analyze_command() {
  return {
      .name = "analyze",
      .help = "Count what each form and item holds, and show or write the tables and columns that they get",
      .parts = kSource | kFilter | kDesigns | kAnalyze,
      .run = run};
}

}  // namespace notestream::app
