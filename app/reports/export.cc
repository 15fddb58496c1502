#include "app/reports/export.h"

#include "app/reports/file_names.h"
#include "app/reports/xlsx.h"
#include "base/log.h"
#include "cdc/detector/read_selected.h"
#include "proto/text.h"

namespace notestream::app {
namespace {

namespace fs = std::filesystem;

auto writer_of(ExportFormat format) {
  if (format == ExportFormat::kEml) return export_eml;
  return format == ExportFormat::kFiles ? export_files : export_profile;
}

fs::path workbook_path(const Settings& settings) {
  if (same_name(settings.out.extension().native(), ".xlsx") && !fs::is_directory(settings.out))
    return settings.out;
  for (int number = 1;; ++number) {
    fs::path path = settings.out /
                    safe_file_name(settings.name + ".xlsx", number == 1 ? "" : fmt::format(" ({})", number));
    if (!fs::exists(fs::symlink_status(path))) return path;
  }
}

}  // namespace

void export_documents(const Settings& settings, Task& task, Exported& exported) {
  exported.out = settings.out;
  if (!settings.format) throw UsageError("say what to export with --format eml, files, profiles or xlsx");
  if (settings.out.empty()) throw UsageError("say where to export with --out DIR");
  cdc::Filter filter(settings.filter);
  cdc::SourceOptions options = settings.source;
  options.scratch = fs::temp_directory_path();
  const auto source = cdc::make_source(options);
  source->open();

  const auto unreadable = [&exported](const Unid& unid, std::string_view reason) {
    ++exported.failed;
    log::error("cannot read document {}: {}", unid.text(), reason);
  };
  const auto read_all = [&](const std::function<void(Document&)>& read) {
    exported.tally.add(
        cdc::read_selected(*source, filter, {.read = read, .unreadable = unreadable}, task).tally);
  };
  if (settings.format == ExportFormat::kXlsx) {
    exported.out = workbook_path(settings);
    create_private_folder(fs::absolute(exported.out).parent_path());
    XlsxExport workbook(exported.out);
    read_all([&](Document& document) { workbook.add(document); });
    exported.documents = workbook.finish(task, exported.tally);
    exported.count_file(true);
  } else {
    const auto write = writer_of(*settings.format);
    OutputFolder folder(settings.out);
    read_all([&](const Document& document) {
      const std::uint64_t before = exported.written + exported.already_there;
      write(document, folder, exported);
      if (exported.written + exported.already_there > before) ++exported.documents;
    });
    create_private_folder(settings.out);
  }
  if (exported.failed > 0) {
    throw Error("{} of the documents in {} could not be read; the others are exported", exported.failed,
                settings.name);
  }
}

}  // namespace notestream::app
