#include "tests/support/notes_model.h"

#include "base/error.h"

namespace notestream::testing {
namespace {

Unid unid_of(const Document& document) { return Unid::parse(document.unid()).value_or(Unid()); }

bool is_profile(const Document& document) { return document.place().kind() == Place::PROFILE; }

}  // namespace

void NotesModel::save(Document document) {
  document.set_sequence(notes[unid_of(document)].note.sequence + 1);
  set_timestamp(*document.mutable_modified(), clock + tick);
  replicate(std::move(document));
}

void NotesModel::replicate(Document document) {
  clock += tick;
  const cdc::Note note{.unid = unid_of(document),
                       .sequence = document.sequence(),
                       .sequence_time = instant_of(document.modified()),
                       .modified_in_file = clock};
  if (index) index->writes.emplace(clock, note.unid);
  if (index && is_profile(document)) index->profiles.insert(note.unid);
  notes[note.unid] = {.note = note, .document = std::move(document)};
}

void NotesModel::remove(const Unid& unid, cdc::Note::State how) {
  clock += tick;
  cdc::Note& note = notes.at(unid).note;
  note.state = how;
  ++note.sequence;
  note.sequence_time = note.modified_in_file = clock;
  if (index) index->writes.emplace(clock, unid);
}

void NotesModel::purge_stubs() {
  clock += tick;
  std::erase_if(notes, [](const auto& entry) { return entry.second.note.state == cdc::Note::State::kStub; });
  purge_cutoff = clock;
}

void NotesModel::become_new_replica() {
  for (auto& [unid, stored] : notes) {
    stored.note.modified_in_file = clock += tick;
    if (index) index->writes.emplace(clock, unid);
  }
  clock += tick;
  database_id = fmt::format("{:016X}", clock.time_since_epoch().count());
}

void NotesModel::for_each_since(std::optional<Instant> from, const Visit& visit) const {
  if (!index || !from) {
    for (const auto& [unid, stored] : notes)
      if (stored.note.modified_in_file >= from) visit(stored);
    return;
  }
  for (auto write = index->writes.lower_bound({*from, Unid()}); write != index->writes.end(); ++write) {
    const auto found = notes.find(write->second);
    if (found != notes.end() && found->second.note.modified_in_file == write->first) visit(found->second);
  }
}

void NotesModel::for_each_profile(const Visit& visit) const {
  const auto visit_profile = [&visit](const Stored& stored) {
    if (is_profile(stored.document)) visit(stored);
  };
  if (!index) {
    for_each_since({}, visit_profile);
    return;
  }
  for (const Unid& unid : index->profiles)
    if (const auto found = notes.find(unid); found != notes.end()) visit_profile(found->second);
}

cdc::Database ModelSource::open() {
  if (down) throw TransientError("the server refuses connections");
  return {.replica_id = model_.replica_id,
          .database_id = model_.database_id,
          .time = model_.clock,
          .purge_cutoff = model_.purge_cutoff};
}

cdc::ScanResult ModelSource::scan(const cdc::ScanRequest& request, cdc::Visitor& visitor, Task& task) {
  if (!request.since) ++full_scans;
  for (const auto& [unid, stored] : model_.notes) {
    task.throw_if_stopped();
    if (stored.note.modified_in_file < request.since) continue;
    if (before_note) before_note(unid);
    if (!visitor.listed(stored.note)) continue;
    ++reads;
    if (is_unreadable && is_unreadable(unid)) {
      visitor.unreadable(stored.note, "it cannot be opened");
    } else {
      Document document = stored.document;
      visitor.read(stored.note, document);
    }
  }
  return {.listed_all = !request.since, .incomplete = incomplete, .until = model_.clock};
}

}  // namespace notestream::testing
