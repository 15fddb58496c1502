#include "tests/support/domino/load.h"

#include <algorithm>

#include "cdc/sources/nsf/nsf_source.h"
#include "cdc/sources/nsf/walker.h"

namespace notestream::testing {
namespace {

class Loader : public cdc::Visitor {
 public:
  explicit Loader(NotesModel& model) : model_(&model) {}

  bool listed(const cdc::Note& note) override {
    NotesModel::Stored& stored = model_->notes[note.unid];
    stored.note = note;
    stored.document.set_unid(note.unid.text());
    model_->clock = std::max(model_->clock, note.modified_in_file.value_or(model_->clock));
    return note.state == cdc::Note::State::kLive;
  }
  void read(const cdc::Note& note, Document& document) override {
    model_->notes[note.unid].document.Swap(&document);
  }
  void unreadable(const cdc::Note& note, std::string_view reason) override {
    throw Error("{} cannot be loaded: {}", note.unid.text(), reason);
  }

 private:
  NotesModel* model_;
};

void load_raw_items(NotesModel& model, const std::filesystem::path& path, Loader& loader, Task& task) {
  // These two say only how the file packs a value.
  constexpr unsigned kStorageFlags = 0x8008;
  const auto file = cdc::nsf::DatabaseFile::open(path);
  cdc::nsf::Walker walker(*file, loader, task, notes::Attachments::Wanted::kAll);
  cdc::nsf::ItemReader items(*file);
  const auto load = [&](const cdc::nsf::NoteRecord& record, unsigned /*slot*/) {
    using Kind = cdc::nsf::NoteRecord::Kind;
    if (record.kind() != Kind::kDocument && record.kind() != Kind::kProfile) return;
    NotesModel::Stored& stored = model.notes.at(record.unid());
    // A copy of an open file can hold older revisions too.
    if (stored.note.modified_in_file != record.modified_in_file()) return;
    stored.raw.clear();
    items.read(record, [&](const cdc::nsf::StoredItem& item) {
      stored.raw.push_back({.name = std::string(item.name),
                            .type = item.type,
                            .flags = static_cast<std::uint16_t>(item.flags & ~kStorageFlags),
                            .value = std::string(item.value)});
    });
  };
  for (std::uint32_t bucket = 1; bucket <= file->summary().count(); ++bucket) walker.walk(bucket, load);
}

}  // namespace

void load_database(NotesModel& model, const std::filesystem::path& path) {
  const auto source = cdc::make_nsf_source({.location = path});
  const cdc::Database database = source->open();
  model.notes.clear();
  model.replica_id = database.replica_id;
  model.database_id = database.database_id;
  model.clock = database.time.value_or(model.clock);
  model.purge_cutoff = database.purge_cutoff;
  Loader loader(model);
  Task task;
  source->scan({}, loader, task);
  load_raw_items(model, path, loader, task);
}

}  // namespace notestream::testing
