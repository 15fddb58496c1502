#include <bitset>
#include <optional>
#include <unordered_map>
#include <vector>

#include "cdc/notes/bytes.h"
#include "cdc/sources/capi/host/requests.h"

namespace notestream::cdc::capi {
namespace {

using State = Match::State;

constexpr Dword kDeletedId = 0x8000'0000;

Header classified(Header header, Word note_class) {
  if (code_of(header.status) == Code::kNoteDeleted ||
      (!header.failed() && (note_class & kDeletionClass) != 0)) {
    header.status = 0;
    header.match.state = State::kStub;
  }
  header.match.id &= ~kDeletedId;
  return header;
}

// A SEARCH_MATCH, which need not be aligned:
//    8  modified in this file     20  ORIGINATORID     50  u8 flags
//   16  u32 note ID               48  u16 class
Match parse_match(const void* address) {
  constexpr unsigned kMatches = 0x01;
  constexpr unsigned kTruncated = 0x02 | 0x40;
  constexpr unsigned kSoftDeleted = 0x10;
  constexpr unsigned kNoAccess = 0x20;
  const std::string_view bytes(static_cast<const char*>(address), 51);
  const unsigned flags = notes::u8_at(bytes, 50);
  Match match{.id = notes::u32_at(bytes, 16) & ~kDeletedId,
              .revision = notes::load<Revision>(bytes, 20),
              .modified = notes::load<TimeDate>(bytes, 8),
              .truncated = (flags & kTruncated) != 0};
  if ((notes::u16_at(bytes, 48) & kDeletionClass) != 0) {
    match.state = (flags & kSoftDeleted) != 0 ? State::kSoftDeleted : State::kStub;
  } else if ((flags & kNoAccess) != 0) {
    match.state = State::kHidden;
  } else if ((flags & kMatches) == 0) {
    // There is no formula to fail, so it is hidden or its summary is too large.
    match.state = State::kUnsure;
  }
  return match;
}

// Note IDs are multiples of four and mostly dense, so this takes about half a byte for each.
class IdSet {
 public:
  bool contains(Dword id) { return pages_[id / kPage][id % kPage]; }
  void add(Dword id) { pages_[id / kPage][id % kPage] = true; }

 private:
  static constexpr Dword kPage = 4096;
  std::unordered_map<Dword, std::bitset<kPage>> pages_;
};

class Searcher {
 public:
  Searcher(const OpenDatabase& db, const Search& search, Channel& channel)
      : db_(db), library_(db.library), search_(search), channel_(channel) {}

  TimeDate run() {
    // Before the search, which then knows better of any later change.
    std::optional<Match> also = look_up_also();
    const TimeDate until = search();
    if (search_.thorough) {
      send_profiles();
      send_omitted();
    }
    if (also && !sent_also_) channel_.send(Kind::kMatch, {bytes_of(*also)});
    return until;
  }

 private:
  bool is_poll() const { return search_.since != TimeDate(); }

  void send(Match match) {
    match.repeat = sent_.contains(match.id);
    sent_.add(match.id);
    sent_also_ = sent_also_ || match.revision.unid == search_.also;
    channel_.send(Kind::kMatch, {bytes_of(match)});
  }

  std::optional<Match> look_up_also() const {
    if (search_.also == StoredUnid()) return std::nullopt;
    Header header = header_of(db_, search_.also);
    if (header.is_absent() || header.is_hidden()) return std::nullopt;
    library_.check(header.status, "look up a document");
    header.match.role = Match::Role::kUnknown;
    return header.match;
  }

  TimeDate search() {
    constexpr Word kAllVersionsAndDeletions = 0x0001 | 0x0010;
    constexpr Dword kLargeSummaries = 0x0001;
    Callback callback([this](void* match, void* /*summary*/) { send(parse_match(match)); });
    const Library::OnMatch on_match = decltype(callback)::call;
    TimeDate since = search_.since;
    TimeDate* const from = is_poll() ? &since : nullptr;
    TimeDate until;
    const Status status =
        library_.search_ext != nullptr
            ? library_.search_ext(db_.handle, 0, nullptr, kAllVersionsAndDeletions, kLargeSummaries,
                                  kDocumentClass, from, on_match, &callback, &until)
            : library_.search(db_.handle, 0, nullptr, kAllVersionsAndDeletions, kDocumentClass, from,
                              on_match, &callback, &until);
    callback.rethrow();
    if (code_of(status) == Code::kNoModifiedNotes && is_poll()) return {};
    library_.check(status, "list the documents");
    return until;
  }

  void send_profiles() {
    std::vector<Dword> ids;
    Callback callback([&](Dword id) { ids.push_back(id); });
    const auto on_profile = [](NotesHandle, void* context, char*, Word, char*, Word, Dword id) {
      return decltype(callback)::call(context, id);
    };
    const Status status = library_.profiles(db_.handle, nullptr, 0, on_profile, &callback, 0);
    callback.rethrow();
    library_.check(status, "list the profile documents");
    for (const Dword id : ids) send_by_id(id, State::kLive, Match::Role::kProfile);
  }

  // The vendor does not say whether a search lists hidden notes, or those with a large summary.
  void send_omitted() {
    constexpr Word kMinimum = 0;
    TimeDate since = search_.since;
    if (!is_poll()) library_.time_constant(kMinimum, &since);
    TimeDate until;
    NotesHandle table = 0;
    const Status status = library_.modified_ids(db_.handle, kDocumentClass, since, &until, &table);
    if (code_of(status) == Code::kNoModifiedNotes) return;
    library_.check(status, "list the note IDs");
    const AtExit destroy([&] { library_.destroy_ids(table); });
    Dword id = 0;
    for (Bool first = 1; library_.next_id(table, first, &id) != 0; first = 0) {
      if ((id & kDeletedId) == 0 && !sent_.contains(id))
        send_by_id(id, State::kUnsure, Match::Role::kUnknown);
    }
  }

  void send_by_id(Dword id, State state, Match::Role role) {
    Header header = header_of(db_, id);
    if (header.is_absent() || header.match.state == State::kStub) return;
    if (!header.is_hidden()) library_.check(header.status, fmt::format("look up note {:X}", id));
    header.match.state = header.is_hidden() ? State::kHidden : state;
    header.match.role = role;
    send(header.match);
  }

  const OpenDatabase& db_;
  const Library& library_;
  const Search& search_;
  Channel& channel_;
  IdSet sent_;
  bool sent_also_ = false;
};

}  // namespace

Header header_of(const OpenDatabase& db, Dword id) {
  Header header{.match = {.id = id}};
  Word note_class = 0;
  TimeDate added;
  Word responses = 0;
  Dword parent = 0;
  header.status = db.library.info_by_id(db.handle, id, &header.match.revision, &header.match.modified,
                                        &note_class, &added, &responses, &parent);
  return classified(header, note_class);
}

Header header_of(const OpenDatabase& db, StoredUnid unid) {
  Header header;
  Word note_class = 0;
  alignas(Dword) StoredUnid aligned = unid;
  header.status = db.library.info_by_unid(db.handle, aligned.data(), &header.match.id, &header.match.revision,
                                          &header.match.modified, &note_class);
  header.match.revision.unid = unid;
  return classified(header, note_class);
}

TimeDate send_matches(const OpenDatabase& db, const Search& search, Channel& channel) {
  return Searcher(db, search, channel).run();
}

}  // namespace notestream::cdc::capi
