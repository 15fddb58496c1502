#include "cdc/sources/rest/scan.h"

#include <utility>

#include "base/log.h"
#include "cdc/sources/rest/fetcher.h"

namespace notestream::rest {

using NoteKind = notes::DocumentBuilder::NoteKind;

void Scan::visit(Listing& listing, std::deque<Connection>& workers,
                 const std::function<void()>& before_reading) {
  Fetcher fetcher(workers, options_, schema_.mode(), task_,
                  [this](Batch& batch) { deliver(batch, NoteKind::kDocument); });
  bool reading = false;
  std::uint64_t done = 0;
  listing.for_each([&](const Meta& meta) {
    task_.throw_if_stopped();
    task_.report(++done, listing.size());
    if (!visitor_.listed(meta.note)) return;
    if (!std::exchange(reading, true)) before_reading();
    fetcher.add(meta);
  });
  fetcher.finish();
  for (const auto& [unid, reason] : listing.failures()) {
    const cdc::Note note{.unid = unid, .revision_is_reliable = false};
    if (!visitor_.listed(note)) throw Error("cannot list document {}: {}", unid.text(), reason);
    visitor_.unreadable(note, reason);
  }
}

// The read's "not found" is also the answer for a document that only the reading mode refuses.
bool Scan::has_vanished(const Unid& unid) {
  const Listing listing(connection_, schema_, query_for(unid), options_.scratch, task_);
  return listing.size() == 0 && listing.failures().empty();
}

void Scan::deliver(Batch& batch, NoteKind kind) {
  for (const Batch::Entry& entry : batch.entries) {
    task_.throw_if_stopped();
    if (!entry.json) {
      if (entry.not_found && has_vanished(entry.listed.note.unid)) {
        tally_.add("documents_gone_before_reading");
      } else {
        visitor_.unreadable(entry.listed.note, entry.failure);
      }
      continue;
    }
    const Json json = parser_.parse(batch.spool.read(*entry.json));
    // Under the listed revision, a document that was saved meanwhile is only read once more.
    const Meta own = meta_of(json).value_or(entry.listed);
    const Meta& meta = kind == NoteKind::kDocument && own.note.revision_is_reliable ? own : entry.listed;
    reader_.read(json, meta, schema_, document_);
    try {
      reader_.attach(entry.files, batch.spool, options_.attachments);
    } catch (const notes::AttachmentsTooLarge& error) {
      visitor_.unreadable(meta.note, error.what());
      continue;
    }
    reader_.finish(kind);
    if (kind == NoteKind::kProfile && find_item(document_, "$Name") == nullptr) {
      document_.mutable_place()->set_form(profile_name_);
      document_.set_profile_key(profile_key_);
    }
    visitor_.read(meta.note, document_);
  }
}

bool Scan::visit_profiles() {
  std::vector<std::pair<std::string, std::string>> profiles;
  try {
    const Json list = connection_.object({.path = "/profiledocumentlist"}, task_)["profiledocuments"];
    if (!list.is_array()) return false;
    list.each([&](Json entry) { profiles.emplace_back(entry["profileName"].text(), entry["key"].text()); });
  } catch (const Refusal& refusal) {
    log::debug("{}", refusal.what());
    refused_profiles_.emplace("(all)");
    return false;
  }
  for (const auto& [name, key] : profiles) {
    try {
      visit_profile(name, key);
    } catch (const Refusal& refusal) {
      log::debug("{}", refusal.what());
      refused_profiles_.insert(name);
    }
  }
  return refused_profiles_.empty();
}

void Scan::visit_profile(const std::string& name, const std::string& key) {
  Call call{.path = "/profiledocument", .parameters = "&profileName=" + http::escape(name)};
  if (!key.empty()) call.parameters += "&key=" + http::escape(key);
  const Json json = connection_.object(call, task_);
  std::optional<Meta> meta = meta_of(json);
  if (!meta) throw Refusal("a profile came without its UNID", 0);
  // No poll lists a profile, so none may be taken for the newest note.
  meta->note.modified_in_file.reset();
  if (!visitor_.listed(meta->note)) return;
  Batch batch(options_.scratch);
  batch.entries.push_back(
      {.listed = *meta, .json = batch.spool.append(json.spelling()), .files = files_of(json)});
  if (options_.attachments) batch.fetch_attachments(connection_, task_);
  profile_name_ = name;
  profile_key_ = key;
  deliver(batch, NoteKind::kProfile);
}

Tally Scan::take_tally() {
  tally_.add(reader_.take_tally());
  return std::exchange(tally_, {});
}

}  // namespace notestream::rest
