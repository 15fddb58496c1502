#include <algorithm>
#include <vector>

#include "cdc/notes/bytes.h"
#include "cdc/notes/item_codes.h"
#include "cdc/notes/mime.h"
#include "cdc/sources/capi/host/requests.h"
#include "proto/text.h"

namespace notestream::cdc::capi {
namespace {

namespace item_type = notes::item_type;

constexpr std::string_view kFileItem = "$FILE";

bool is_seal(Word type) {
  return type == item_type::kSeal || type == item_type::kSealData || type == item_type::kSealList ||
         type == item_type::kSeal2;
}

// The vendor leaves open whether the header comes as stored, in 20 bytes, or as a C structure, with two bytes
// of padding at 2 and at 18. The part's kind, which is never zero, is at 6 in the first and at 8 in the
// second.
std::string_view as_stored_mime_part(std::string_view value, std::string& buffer) {
  constexpr std::size_t kPaddedSize = 24;
  const bool padded = value.size() >= kPaddedSize && value[6] == 0 && value[8] != 0 &&
                      kPaddedSize + notes::u16_at(value, 10) <= value.size();
  if (!padded) return value;
  return buffer.assign(value.substr(0, 2)).append(value.substr(4, 14)).append(value.substr(20));
}

bool has_body_in_file(std::string_view mime_part) {
  try {
    return notes::MimePart::parse(mime_part).body_is_file_name;
  } catch (const notes::Malformed&) {
    return false;
  }
}

// A failure is one note's only if the database still answers. Otherwise every later note would fail too.
void throw_if_cut_off(const OpenDatabase& db, Status status) {
  TimeDate data;
  TimeDate design;
  db.library.check(is_outage(status) ? status : db.library.db_modified(db.handle, &data, &design),
                   "read the documents");
}

class NoteSender {
 public:
  NoteSender(const OpenDatabase& db, NotesHandle note, Channel& channel)
      : db_(db), library_(db.library), note_(note), channel_(channel) {}
  NoteSender(const NoteSender&) = delete;
  NoteSender& operator=(const NoteSender&) = delete;
  ~NoteSender() {
    if (cipher_ != 0) library_.destroy_cipher(&cipher_);
    library_.note_close(note_);
  }

  // The note may have been saved again since it was listed.
  Match as_opened(Match match) const {
    constexpr Word kRevision = 2;
    constexpr Word kModified = 4;
    constexpr Word kFlags = 7;
    constexpr Word kAbstracted = 0x0002;
    Word flags = 0;
    library_.note_info(note_, kRevision, &match.revision);
    library_.note_info(note_, kModified, &match.modified);
    library_.note_info(note_, kFlags, &flags);
    match.truncated = match.truncated || (flags & kAbstracted) != 0;
    match.state = Match::State::kLive;
    return match;
  }

  Status send_content(bool all_files) {
    decrypt();
    Callback callback(
        [this](Word flags, std::string_view name, std::string_view value) { send_item(flags, name, value); });
    const auto on_item = [](Word, Word flags, char* name, Word name_size, void* value, Dword size,
                            void* context) {
      return decltype(callback)::call(context, flags, std::string_view(name, name_size),
                                      std::string_view(static_cast<const char*>(value), size));
    };
    const Status status = library_.scan_items(note_, on_item, &callback);
    callback.rethrow();
    if (code_of(status) != Code::kOk) return status;
    channel_.send(Kind::kItemsEnd);
    return all_files || mime_needs_files_ ? send_files() : Status{0};
  }

 private:
  // Attachments are decrypted as they are extracted, since doing it "in place" may write to the database.
  void decrypt() {
    Bool is_signed = 0;
    Bool sealed = 0;
    library_.is_signed_or_sealed(note_, &is_signed, &sealed);
    if (sealed == 0) return;
    const Status status = library_.decrypt(
        note_, nullptr, 0, library_.destroy_cipher != nullptr ? &cipher_ : nullptr, 0, nullptr);
    decrypted_ = code_of(status) == Code::kOk;
    if (!decrypted_) throw_if_cut_off(db_, status);
  }

  void send_item(Word flags, std::string_view name, std::string_view value) {
    const Word type = value.size() < 2 ? item_type::kText : notes::u16_at(value, 0);
    value.remove_prefix(std::min<std::size_t>(value.size(), 2));
    if (decrypted_ && is_seal(type)) return;
    if (type == item_type::kMimePart) {
      value = as_stored_mime_part(value, patched_);
      mime_needs_files_ = mime_needs_files_ || has_body_in_file(value);
    }
    if (name.size() == kFileItem.size() && same_name(name, kFileItem)) value = number_file(type, value);
    const ItemHeader header{.type = type, .flags = flags, .name_size = static_cast<Word>(name.size())};
    channel_.send(Kind::kItem, {bytes_of(header), name, value});
  }

  // Makes a $FILE item describe the bytes as they will be sent: its object ID (at 2) becomes its place among
  // these items, and its compression (at 10) none.
  std::string_view number_file(Word type, std::string_view value) {
    const auto place = static_cast<Dword>(is_file_.size());
    is_file_.push_back(type == item_type::kObject && value.size() >= 12 && notes::u16_at(value, 0) == 0);
    if (!is_file_.back()) return value;
    patched_ = value;
    return patched_.replace(2, 4, bytes_of(place)).replace(10, 2, 2, '\0');
  }

  Status send_files() {
    BlockId item;
    for (Dword place = 0; place < is_file_.size(); ++place) {
      Word type = 0;
      BlockId value;
      Dword size = 0;
      const char* const name =
          kFileItem.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): sized below.
      const Status status =
          place == 0 ? library_.first_item(note_, name, kFileItem.size(), &item, &type, &value, &size)
                     : library_.next_item(note_, item, name, kFileItem.size(), &item, &type, &value, &size);
      if (code_of(status) != Code::kOk) return status;
      if (is_file_[place]) send_file(place, item);
    }
    return 0;
  }

  void send_file(Dword place, BlockId item) {
    channel_.send(Kind::kFile, {bytes_of(place)});
    Callback callback([this](std::string_view bytes) {
      constexpr std::size_t kWindowSize = std::size_t{64} << 10U;
      for (std::size_t at = 0; at < bytes.size(); at += kWindowSize)
        channel_.send(Kind::kBytes, {bytes.substr(at, kWindowSize)});
    });
    const auto on_bytes = [](const char* bytes, Dword size, void* context) {
      return decltype(callback)::call(context, std::string_view(bytes, size));
    };
    const Status status = library_.extract(note_, item, 0, cipher_, on_bytes, &callback, 0, nullptr);
    callback.rethrow();
    if (code_of(status) == Code::kOk) {
      channel_.send(Kind::kFileEnd);
    } else if (code_of(status) == Code::kEncryptedFile) {
      channel_.send(Kind::kFileEncrypted);
    } else {
      throw_if_cut_off(db_, status);
      channel_.send(Kind::kFileFailed, {library_.describe(status)});
    }
  }

  const OpenDatabase& db_;
  const Library& library_;
  NotesHandle note_;
  Channel& channel_;
  NotesHandle cipher_ = 0;
  bool decrypted_ = false;
  bool mime_needs_files_ = false;
  std::vector<bool> is_file_;  // For each item named $FILE.
  std::string patched_;
};

void send_unreadable(const OpenDatabase& db, Status status, Channel& channel) {
  throw_if_cut_off(db, status);
  channel.send(Kind::kUnreadable, {db.library.describe(status)});
}

bool is_in_trash(const OpenDatabase& db, Dword id) {
  NotesHandle note = 0;
  const auto open = db.library.note_open_soft_deleted;
  if (open == nullptr || code_of(open(db.handle, id, 0, &note)) != Code::kOk) return false;
  db.library.note_close(note);
  return true;
}

// Notes calls a damaged note invalid too, so only its header proves that it is gone.
void send_unopened(const OpenDatabase& db, Match match, Status status, Channel& channel) {
  if (code_of(status) == Code::kNoAccess) {
    match.state = Match::State::kHidden;
    channel.send(Kind::kChanged, {bytes_of(match)});
    return;
  }
  Header header = header_of(db, match.revision.unid);
  if (header.is_absent()) {
    channel.send(Kind::kAbsent);
  } else if (header.match.state == Match::State::kStub || code_of(status) == Code::kNoteDeleted) {
    header.match.state = is_in_trash(db, match.id) ? Match::State::kSoftDeleted : Match::State::kStub;
    channel.send(Kind::kChanged, {bytes_of(header.match)});
  } else {
    send_unreadable(db, status, channel);
  }
}

}  // namespace

void send_note(const OpenDatabase& db, const Match& match, bool all_files, Channel& channel) {
  constexpr Dword kRawMimeParts = 0x0200'0000;
  NotesHandle note = 0;
  if (const Status status = db.library.note_open(db.handle, match.id, kRawMimeParts, &note);
      code_of(status) != Code::kOk) {
    send_unopened(db, match, status, channel);
    return;
  }
  Status status = 0;
  {
    NoteSender sender(db, note, channel);
    const Match opened = sender.as_opened(match);
    if (opened.revision.unid != match.revision.unid) {  // Its ID has gone to another note.
      send_unopened(db, match, static_cast<Status>(Code::kInvalidNote), channel);
      return;
    }
    channel.send(Kind::kNote, {bytes_of(opened)});
    status = sender.send_content(all_files);
  }
  // Only now, so that a crash while the note is closed is not blamed on the next.
  if (code_of(status) == Code::kOk) {
    channel.send(Kind::kNoteEnd);
  } else {
    send_unreadable(db, status, channel);
  }
}

}  // namespace notestream::cdc::capi
