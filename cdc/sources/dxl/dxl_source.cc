#include "cdc/sources/dxl/dxl_source.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "base/error.h"
#include "cdc/sources/dxl/designs.h"
#include "cdc/sources/dxl/export_files.h"
#include "cdc/sources/dxl/export_reader.h"
#include "cdc/sources/dxl/findings.h"
#include "cdc/sources/dxl/repeats.h"
#include "cdc/sources/dxl/spool.h"

namespace notestream::cdc {
namespace {

using dxl::ExportFiles;
using dxl::Spool;

constexpr dxl::Finding kRepeated{"repeated_unids",
                                 "this document comes again later in the export, and only the last is used"};

// One reading of an export: parse() it all, then list() it. Each takes half of the progress bar.
class Scan {
 public:
  Scan(const ExportFiles& files, const SourceOptions& options, Task& task)
      : files_(files), options_(options), task_(task), spool_(options.scratch), repeats_(options.scratch) {}

  void parse() {
    std::uint64_t total = 0;
    for (const std::string& path : files_.paths) total += File::open_to_read(path).size();
    std::size_t file = 0;
    std::uint64_t done = 0;
    std::uint64_t file_start = 0;
    const dxl::ExportCallbacks callbacks{
        .on_note = [&](dxl::NoteReader& reader) { keep(reader, file); },
        .on_progress =
            [&](std::uint64_t bytes_read) {
              task_.throw_if_stopped();
              done = file_start + bytes_read;
              task_.report(done, 2 * total);
            },
    };
    for (; file < files_.paths.size(); ++file, file_start = done) {
      const std::optional<std::uint64_t> stated =
          dxl::read_export(files_.paths[file], options_, callbacks, result_.tally);
      if (stated) stated_counts_.insert(*stated);
    }
    spool_.flush();
  }

  ScanResult list(Visitor& visitor) {
    const std::vector<bool> superseded = repeats_.superseded(task_);
    Document document;
    std::uint64_t documents = 0;
    std::uint64_t listed = 0;
    for (std::size_t i = 0; i < superseded.size(); ++i) {
      task_.throw_if_stopped();
      task_.report(superseded.size() + i + 1, 2 * superseded.size());
      const Spool::Entry entry = spool_.next();
      if (superseded[i]) {
        report(result_.tally, kRepeated, [&] { return dxl::place_in(files_.paths[entry.file], entry.line); });
        continue;
      }
      if (!entry.is_profile) ++documents;
      ++listed;
      result_.until = std::max(result_.until, entry.note.modified_in_file);
      if (!visitor.listed(entry.note)) continue;
      deliver(entry, document, visitor);
    }
    result_.listed_all = true;
    result_.covers_profiles = documents < listed;
    result_.incomplete = why_incomplete(documents);
    return std::move(result_);
  }

  bool read_all() const { return read_all_; }

 private:
  void deliver(const Spool::Entry& entry, Document& document, Visitor& visitor) {
    if (entry.too_large) {
      read_all_ = false;
      visitor.unreadable(entry.note, notes::AttachmentsTooLarge().what());
      return;
    }
    spool_.read(document);
    visitor.read(entry.note, document);
    notes::release_attachments(document);
  }

  void keep(dxl::NoteReader& reader, std::size_t file) {
    spool_.add({.note = reader.note(),
                .is_profile = reader.document().place().kind() == Place::PROFILE,
                .too_large = reader.too_large(),
                .file = file,
                .line = reader.first_line()},
               reader.document());
    repeats_.add(reader.note().unid);
  }

  std::string why_incomplete(std::uint64_t documents) const {
    constexpr std::string_view kRemedy = "(pass --complete if it holds every document)";
    if (stated_counts_.empty()) return fmt::format("the export has no numberofdocuments {}", kRemedy);
    if (stated_counts_.size() > 1) {
      return fmt::format("the export's files disagree on numberofdocuments {}", kRemedy);
    }
    const std::uint64_t stated = *stated_counts_.begin();
    if (stated == documents) return {};
    return fmt::format("numberofdocuments says {} but the export has {} {}", stated, documents, kRemedy);
  }

  const ExportFiles& files_;
  const SourceOptions& options_;
  Task& task_;
  Spool spool_;
  dxl::RepeatFinder repeats_;
  std::set<std::uint64_t> stated_counts_;
  ScanResult result_;
  bool read_all_ = true;
};

class DxlSource final : public Source {
 public:
  explicit DxlSource(SourceOptions options) : options_(std::move(options)) {}

  Database open() override {
    refresh();
    opened_replica_id_ = replica_id_;
    return {.replica_id = replica_id_};
  }

  ScanResult scan(const ScanRequest& request, Visitor& visitor, Task& task) override {
    refresh();
    if (opened_replica_id_.value_or(replica_id_) != replica_id_) fail_as_changed();
    const std::string cursor = fmt::format("dxl1:{}{}", files_.stamp, options_.complete ? ":complete" : "");
    if (request.cursor == cursor) return {.cursor = cursor};

    Scan scan(files_, options_, task);
    try {
      scan.parse();
    } catch (const Error&) {
      // An export that is still being written looks cut short.
      require_unchanged();
      throw;
    }
    require_unchanged();
    ScanResult result = scan.list(visitor);
    if (options_.complete) {
      result.incomplete.clear();
      result.covers_profiles = true;
    }
    // Without a cursor, the next scan meets the unreadable documents again.
    if (scan.read_all()) result.cursor = cursor;
    return result;
  }

  std::optional<std::vector<FormDesign>> designs(Task& task) override {
    refresh();
    return notes::resolve_designs(dxl::read_design_notes(files_, task));
  }

  std::vector<Finding> examine(Task& /*task*/) override {
    return {{"kind", "DXL export"}, {"files", std::to_string(files_.paths.size())}};
  }

 private:
  void refresh() {
    ExportFiles files = ExportFiles::find(options_.location);
    if (files.stamp == files_.stamp) return;
    replica_id_ = files.read_replica_id();
    files_ = std::move(files);
  }

  void require_unchanged() const {
    if (ExportFiles::find(options_.location).stamp != files_.stamp) fail_as_changed();
  }

  [[noreturn]] void fail_as_changed() const {
    throw TransientError("{} changed while it was being read; try again once the export has finished",
                         options_.location);
  }

  SourceOptions options_;
  ExportFiles files_;
  std::string replica_id_;  // Of files_.
  std::optional<std::string> opened_replica_id_;
};

}  // namespace

std::unique_ptr<Source> make_dxl_source(const SourceOptions& options) {
  return std::make_unique<DxlSource>(options);
}

}  // namespace notestream::cdc
