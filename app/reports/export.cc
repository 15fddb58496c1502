#include "app/reports/export.h"

#include "base/log.h"
#include "cdc/detector/read_selected.h"

namespace notestream::app {
namespace {

auto writer_of(ExportFormat format) {
  if (format == ExportFormat::kEml) return export_eml;
  return format == ExportFormat::kFiles ? export_files : export_profile;
}

}  // namespace

void export_documents(const Settings& settings, Task& task, Exported& exported) {
  if (!settings.format) throw UsageError("say what to export with --format eml, files or profiles");
  if (settings.out.empty()) throw UsageError("say where to export with --out DIR");
  const auto write = writer_of(*settings.format);
  cdc::Filter filter(settings.filter);
  cdc::SourceOptions options = settings.source;
  options.scratch = std::filesystem::temp_directory_path();
  const auto source = cdc::make_source(options);
  source->open();
  OutputFolder folder(settings.out);

  const auto read = [&](const Document& document) {
    const std::uint64_t before = exported.written + exported.already_there;
    write(document, folder, exported);
    if (exported.written + exported.already_there > before) ++exported.documents;
  };
  const auto unreadable = [&exported](const Unid& unid, std::string_view reason) {
    ++exported.failed;
    log::error("cannot read document {}: {}", unid.text(), reason);
  };
  const cdc::ScanResult result =
      cdc::read_selected(*source, filter, {.read = read, .unreadable = unreadable}, task);
  exported.tally.add(result.tally);
  create_private_folder(settings.out);
  if (exported.failed > 0) {
    throw Error("{} of the documents in {} could not be read; the others are exported", exported.failed,
                settings.name);
  }
}

}  // namespace notestream::app
