#include "app/reports/export.h"

#include "app/cli/command.h"
#include "app/cli/progress_bar.h"
#include "app/cli/summary.h"

namespace notestream::app {
namespace {

void run(Call& call) {
  Task task(call.stop);
  Exported exported;
  try {
    const ProgressBar bar({{.label = "exporting", .task = &task}});
    export_documents(call.settings, task, exported);
  } catch (const std::exception& error) {
    print_exported(call.settings, exported, error.what());
    throw;
  }
  print_exported(call.settings, exported, nullptr);
}

}  // namespace

Command export_command() {
  return {
      .name = "export",
      .help =
          "Write documents as messages or an Excel workbook, their attachments as files, or profiles as text",
      .parts = kSource | kFilter | kExport,
      .run = run};
}

}  // namespace notestream::app
