#include "tests/support/domino/notes_database.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "cdc/notes/lmbcs.h"
#include "cdc/notes/timedate.h"
#include "proto/text.h"
#include "tests/support/attachment_encoding.h"
#include "tests/support/domino/notes_items.h"
#include "tests/support/notes_encoding.h"

namespace notestream::testing::libnotes {
namespace {

using State = cdc::Note::State;
using Listed = NotesOptions::Listed;

constexpr std::uint16_t kDocumentClass = 0x1;
constexpr std::uint16_t kDeletionClass = 0x8000;
constexpr std::uint32_t kDeletedId = 0x8000'0000;
constexpr std::uint32_t kAllVersions = 0x1;
constexpr std::uint32_t kNotifyDeletions = 0x10;
constexpr std::uint32_t kLargeBuckets = 0x1;
constexpr std::uint8_t kMatches = 0x1;
constexpr std::uint8_t kSoftDeleted = 0x10;
constexpr std::uint8_t kNoAccess = 0x20;
constexpr std::uint8_t kLargeSummary = 0x80;

// The server is at UTC+1, so that a caller that compares whole words goes wrong.
TimeDate stamp(std::optional<Instant> instant) {
  constexpr std::uint64_t kZone = std::uint64_t{0xC1} << 56U;
  return instant ? std::bit_cast<TimeDate>(to_timedate(Time::of(*instant)) | kZone) : TimeDate{};
}

TimeDate id_from(const std::string& hex) {
  return std::bit_cast<TimeDate>(std::uint64_t{std::stoull(hex, nullptr, 16)});
}

std::string from_lmbcs(std::string_view lmbcs) {
  std::string text;
  notes::append_lmbcs(text, lmbcs);
  return text;
}

bool is_deleted(const NotesModel::Stored& stored) {
  return stored.note.state == State::kStub || stored.note.state == State::kSoftDeleted;
}

bool is_profile(const NotesModel::Stored& stored) { return stored.document.place().kind() == Place::PROFILE; }

// The earliest time in the file that counts as after `since`. Nothing, which is earlier than any, for no
// time.
std::optional<Instant> earliest(TimeDate since, bool inclusive) {
  const std::optional<Instant> instant = notes::timedate_instant(std::bit_cast<std::uint64_t>(since));
  return instant && !inclusive ? *instant + Hundredths(1) : instant;
}

void put_items(const std::vector<WireItem>& items, Message& out) {
  out.put(items.size());
  for (const WireItem& item : items) item.put(out);
}

}  // namespace

std::optional<Unid> NotesDatabase::unid_of(const Subject& subject) const {
  if (subject.unid) return Unid::from_stored({subject.unid->data(), subject.unid->size()});
  const auto found = unids_.find(subject.id);
  if (found == unids_.end() || file_ != domino_->database.database_id) return std::nullopt;
  return found->second;
}

Status NotesDatabase::answer(Op op, const std::optional<Unid>& note, Message& in, Message& out) {
  if (op == Op::kUnlockId) {
    if (in.text() != to_lmbcs(domino_->password)) return status::kBadPassword;
    out.put(to_lmbcs(domino_->user));
  } else if (op == Op::kTranslate) {
    const bool to_utf8 = in.get<bool>();
    out.put(to_utf8 ? from_lmbcs(in.text()) : to_lmbcs(in.text()));
  }
  if (op < Op::kOpen) return 0;
  if (std::exchange(file_, domino_->database.database_id) != domino_->database.database_id) {
    ids_.clear();
    unids_.clear();
  }
  if (op == Op::kNote && note && before_open) before_open(*note);
  const Status result = domino_->down ? status::kNotResponding : answer_from_server(op, note, in, out);
  return result == 0 || is_local() ? result : result | status::kRemote;
}

Status NotesDatabase::answer_from_server(Op op, const std::optional<Unid>& note, Message& in, Message& out) {
  if (op == Op::kOpen) return open(from_lmbcs(in.text()), out);
  if (!is_local() && domino_->access_level == 0) return status::kNoAccess;
  switch (op) {
    case Op::kDescribe:
      out.put(describe());
      return 0;
    case Op::kSearch:
      return search(in.get<Search>(), out);
    case Op::kTable: {
      const auto classes = in.get<std::uint16_t>();
      return table(classes, in.get<TimeDate>(), out);
    }
    case Op::kInfo:
      return info(note, out);
    case Op::kNote:
      return read(note, in, out);
    case Op::kFetch:
      return 0;
    case Op::kProfiles:
      list_profiles(out);
      return 0;
    default:
      return answer_for_agent(op, in, out);
  }
}

Status NotesDatabase::open(const std::string& path, Message& out) const {
  constexpr int kManager = 6;
  const std::size_t mark = path.rfind("!!");
  const bool has_server = mark != std::string::npos;
  if (has_server && !same_name(path.substr(0, mark), options_.server)) return status::kNotResponding;
  if (has_server == is_local() || path.substr(has_server ? mark + 2 : 0) != options_.path)
    return status::kNoFile;
  if (!is_local() && domino_->access_level == 0) return status::kNoAccess;
  out.put(static_cast<std::uint16_t>(is_local() ? kManager : domino_->access_level));
  return 0;
}

Description NotesDatabase::describe() const {
  const NotesModel& model = domino_->database;
  return {.id = id_from(model.database_id),
          .modified = stamp(model.clock),
          .replica = {.id = id_from(model.replica_id),
                      .flags = options_.replica_flags,
                      .cutoff_days = static_cast<std::uint16_t>(domino_->purge_interval_days),
                      .cutoff = stamp(model.purge_cutoff)}};
}

Status NotesDatabase::search(const Search& search, Message& out) {
  constexpr std::size_t kRepeatEvery = 7;
  if (search.page != 0) {
    out.append(pages_.extract(search.page).mapped());
    return 0;
  }
  out.put(stamp(domino_->database.clock));
  const auto from = earliest(search.since, options_.since_is_inclusive && !search.catching_up);
  const auto limit = search.catching_up ? std::nullopt : std::exchange(domino_->break_listing_after, {});
  std::vector<Match> matches;
  domino_->database.for_each_since(from, [&](const Stored& stored) {
    if (matches.size() == limit) return;
    if (const std::optional<Match> match = listed(stored, search)) matches.push_back(*match);
  });
  if (!limit && search.since == kWildcard) {
    const std::size_t count = matches.size();
    for (std::size_t i = 0; i < count; i += kRepeatEvery) matches.push_back(matches[i]);
  }
  put_pages(matches, out);
  return limit ? status::kNotResponding : 0;
}

// A page is the number of the next one, or zero, and some matches. A whole listing at once would count as
// memory of the process that has loaded the library.
void NotesDatabase::put_pages(std::span<const Match> matches, Message& out) {
  constexpr std::size_t kPageSize = 4096;
  for (Message* page = &out;; page = &pages_[last_page_]) {
    const bool is_last = matches.size() <= kPageSize;
    page->put(is_last ? 0U : ++last_page_);
    for (const Match& match : is_last ? matches : matches.first(kPageSize)) page->put(match);
    if (is_last) return;
    matches = matches.subspan(kPageSize);
  }
}

std::optional<Match> NotesDatabase::listed(const Stored& stored, const Search& search) {
  if ((search.classes & kDocumentClass) == 0 || is_profile(stored)) return std::nullopt;
  if (!is_local() && domino_->access_level < 2) return std::nullopt;
  Match match = match_of(stored);
  if (is_deleted(stored)) {
    if ((search.flags & kNotifyDeletions) != 0) match.note_class |= kDeletionClass;
    if (stored.note.state == State::kSoftDeleted) match.flags = kSoftDeleted;
  } else if (is_hidden(stored)) {
    if (options_.hidden == Listed::kNot) return std::nullopt;
    if (options_.hidden == Listed::kFlagged) match.flags = kNoAccess;
  } else if (has_large_summary(stored.document)) {
    const Listed how = (search.flags2 & kLargeBuckets) != 0 ? Listed::kFlagged : options_.large_summary;
    if (how == Listed::kNot) return std::nullopt;
    if (how == Listed::kFlagged) match.flags = kMatches | kLargeSummary;
  } else {
    match.flags = kMatches;
  }
  const bool has_since = search.since != kWildcard && !search.catching_up;
  if (!has_since && (search.flags & kAllVersions) == 0 && (match.flags & kMatches) == 0) return std::nullopt;
  return match;
}

Status NotesDatabase::table(std::uint16_t classes, TimeDate since, Message& out) {
  const auto from = earliest(since, options_.since_is_inclusive);
  const auto is_in_table = [&](const Stored& stored) {
    if ((classes & kDocumentClass) == 0 || is_profile(stored)) return false;
    if (is_deleted(stored)) return since != TimeDate{};
    return (options_.table_has_hidden || !is_hidden(stored)) &&
           (options_.table_has_large_summaries || !has_large_summary(stored.document));
  };
  Message ids;
  domino_->database.for_each_since(from, [&](const Stored& stored) {
    if (is_in_table(stored)) ids.put(id_of(stored.note.unid) | (is_deleted(stored) ? kDeletedId : 0));
  });
  out.put(!ids.at_end() || options_.empty_table_sets_until).put(stamp(domino_->database.clock)).append(ids);
  return ids.at_end() ? status::kNoModifiedNotes : 0;
}

Status NotesDatabase::info(const std::optional<Unid>& unid, Message& out) {
  const Stored* stored = find(unid);
  if (stored == nullptr) return status::kInvalidNote;
  if (!is_deleted(*stored) && options_.info_refuses_hidden && is_hidden(*stored)) return status::kNoAccess;
  put_info(*stored, out);
  return is_deleted(*stored) ? status::kNoteDeleted : 0;
}

Status NotesDatabase::read(const std::optional<Unid>& unid, Message& in, Message& out) {
  const auto flags = in.get<std::uint32_t>();
  const bool from_trash = in.get<bool>();
  const Stored* stored = find(unid);
  if (stored == nullptr) return status::kInvalidNote;
  if (is_deleted(*stored) && !(from_trash && stored->note.state == State::kSoftDeleted)) {
    return status::kNoteDeleted;
  }
  if (is_hidden(*stored)) return status::kNoAccess;
  if (domino_->unreadable.contains(*unid)) return status::kSummaryTooBig;
  put_info(*stored, out);
  const std::vector<WireItem> items = items_of(*stored, flags);
  if (needs_seal(stored->document)) {
    put_items(items, out.put(Seal::kOtherKey));
  } else if (options_.sealed.contains(*unid)) {
    put_items(sealed(items), out.put(options_.id_has_key ? Seal::kOwnKey : Seal::kOtherKey));
    if (options_.id_has_key) put_items(items, out);
  } else {
    put_items(items, out.put(Seal::kNone));
  }
  return 0;
}

void NotesDatabase::list_profiles(Message& out) {
  domino_->database.for_each_profile([&](const Stored& stored) {
    if (is_deleted(stored)) return;
    out.put(to_lmbcs(stored.document.place().form()))
        .put(to_lmbcs(stored.document.profile_key()))
        .put(id_of(stored.note.unid));
  });
}

Status NotesDatabase::answer_for_agent(Op op, Message& in, Message& out) {
  if (op == Op::kOpenAgent) {
    const auto found = agents_.find(in.get<std::uint32_t>());
    if (found == agents_.end()) return status::kInvalidNote;
    out.put(to_lmbcs(found->second));
    return 0;
  }
  const std::string name = from_lmbcs(in.text());
  const auto agent =
      std::ranges::find_if(domino_->agents, [&](const auto& other) { return same_name(other, name); });
  if (agent == domino_->agents.end()) return status::kNotFound;
  if (op == Op::kFindAgent) {
    agents_[last_id_ += 4] = *agent;
    out.put(last_id_);
    return 0;
  }
  if (domino_->agents_fail) return status::kAgentNeedsUi;
  domino_->agent_runs.push_back(*agent);
  return 0;
}

bool NotesDatabase::is_hidden(const Stored& stored) const {
  return !is_local() && (stored.note.state == State::kHidden || !domino_->can_read(stored.document));
}

const NotesModel::Stored* NotesDatabase::find(const std::optional<Unid>& unid) const {
  const auto& notes = domino_->database.notes;
  const auto found = unid ? notes.find(*unid) : notes.end();
  return found == notes.end() ? nullptr : &found->second;
}

std::uint32_t NotesDatabase::id_of(const Unid& unid) {
  const auto [entry, is_new] = ids_.try_emplace(unid, last_id_ + 4);
  if (is_new) unids_[last_id_ += 4] = unid;
  return entry->second;
}

Match NotesDatabase::match_of(const Stored& stored) {
  Match match{.database = id_from(file_),
              .modified = stamp(stored.note.modified_in_file),
              .id = id_of(stored.note.unid),
              .oid = {.sequence = stored.note.sequence, .sequence_time = stamp(stored.note.sequence_time)},
              .note_class = kDocumentClass};
  to_stored_unid(stored.note.unid.text()).copy(match.oid.unid.data(), match.oid.unid.size());
  return match;
}

void NotesDatabase::put_info(const Stored& stored, Message& out) {
  const Stored* parent = find(Unid::parse(stored.document.parent_unid()));
  out.put(match_of(stored)).put(parent == nullptr ? 0U : id_of(parent->note.unid));
}

}  // namespace notestream::testing::libnotes
