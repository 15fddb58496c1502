#include "cdc/sources/nsf/nsf_source.h"

#include <utility>

#include "base/log.h"
#include "cdc/sources/nsf/designs.h"
#include "cdc/sources/nsf/scans.h"

namespace notestream::cdc {
namespace {

using nsf::Cursor;
using Wanted = notes::Attachments::Wanted;

class NsfSource final : public Source {
 public:
  explicit NsfSource(const SourceOptions& options)
      : path_(options.location), wanted_(options.attachments ? Wanted::kAll : Wanted::kMimeParts) {}

  Database open() override {
    std::string stamp = file_stamp(path_);
    if (!file_ || stamp != stamp_) {
      file_.reset();
      stamp_ = std::move(stamp);
      try {
        file_ = nsf::DatabaseFile::open(path_);
      } catch (const Error&) {
        throw_if_changed();
        throw;
      }
      if (!file_->header().layout_is_known && !std::exchange(warned_, true)) {
        log::warn(
            "{} has a newer on-disk structure or large summaries: notes that fail its checks are reported as "
            "unreadable",
            path_);
      }
    }
    return file_->header().database;
  }

  ScanResult scan(const ScanRequest& request, Visitor& visitor, Task& task) override {
    if (!file_) open();
    const nsf::Header& header = file_->header();
    Cursor cursor = Cursor::decode(request.cursor).value_or(Cursor());
    // Purging a stub leaves its bucket's descriptor as it was, so descriptors do not show all of a restore.
    const bool restored = !header.left_open && header.database.time < cursor.since;
    if (restored || cursor.database_id != header.database.database_id) cursor = {};
    // The cursor is exact, so `since` adds something only when it was set back.
    const bool set_back = request.since && (header.left_open ? request.since != cursor.since
                                                             : !cursor.since || request.since < cursor.since);
    ScanResult result;
    if (cursor.file_stamp != stamp_ || set_back) {
      cursor = list(cursor, request, set_back, visitor, task, result);
    }

    if (header.left_open) {
      result.incomplete = "the file was copied while open";
    } else {
      result.until = header.database.time;
      std::uint64_t live_notes = 0;
      for (const Cursor::Group& group : cursor.groups) live_notes += group.live_notes;
      result.live_notes = live_notes;
    }
    // Without a cursor, the next scan meets the unreadable notes again.
    if (!cursor.file_stamp.empty()) result.cursor = cursor.encode();
    return result;
  }

  std::optional<std::vector<FormDesign>> designs(Task& task) override {
    if (!file_) open();
    const std::vector<notes::DesignNote> found = nsf::read_design_notes(*file_, path_, task);
    throw_if_changed();
    return notes::resolve_designs(found);
  }

  std::vector<Finding> examine(Task& /*task*/) override {
    Finding copy{"copied_while_open", "no"};
    if (file_->header().left_open) {
      copy = {copy.name, "yes", Finding::Level::kWarning,
              "only deletions with a stub will be found: close the database and copy it again"};
    }
    return {{"kind", "database file"}, copy};
  }

 private:
  Cursor list(const Cursor& previous, const ScanRequest& request, bool set_back, Visitor& visitor, Task& task,
              ScanResult& result) {
    const nsf::Header& header = file_->header();
    Cursor next{.file_stamp = stamp_,
                .database_id = header.database.database_id,
                .since = header.left_open ? request.since : header.database.time};
    nsf::Walker walker(*file_, visitor, task, wanted_);
    std::string damage;
    try {
      if (header.left_open) {
        nsf::scan_open_file(*file_, walker, task);
        result.listed_all = true;
      } else {
        result.listed_all = nsf::scan_closed_file(*file_, walker, task, previous,
                                                  set_back ? request.since : std::nullopt, next);
      }
      damage = walker.damage();
    } catch (const notes::Malformed& error) {
      damage = error.what();
    }
    throw_if_changed();
    if (!damage.empty()) {
      throw Error("{} is damaged: {}; {}", path_, damage,
                  header.left_open ? "it was copied while open, so close the database and copy it again"
                                   : "copy the database again, or run Fixup on it");
    }
    result.tally = walker.take_tally();
    if (!walker.read_all()) next.file_stamp.clear();
    return next;
  }

  void throw_if_changed() const override {
    std::error_code ignored;
    if (!std::filesystem::exists(path_, ignored) || file_stamp(path_) != stamp_) {
      throw TransientError("{} changed while it was read: run again once it is written", path_);
    }
  }

  std::string path_;
  Wanted wanted_;
  std::string stamp_;  // Taken before `file_` was opened.
  std::unique_ptr<nsf::DatabaseFile> file_;
  bool warned_ = false;
};

}  // namespace

std::unique_ptr<Source> make_nsf_source(const SourceOptions& options) {
  return std::make_unique<NsfSource>(options);
}

}  // namespace notestream::cdc
