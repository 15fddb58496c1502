#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "proto/unid.h"

// What the agent and the library's host say to each other. Both are the same program, so a structure travels
// as its bytes. Every request is answered by the frames named here and then kDone, or is cut short by a
// failure.
namespace notestream::cdc::capi {

inline constexpr int kHostDescriptor = 3;

enum class Kind : std::uint8_t {
  // Requests.
  kStart,     // The folder, ini file, ID file, password, server and path, each ended by a zero byte.
  kOpen,      // Gives kDone with a DatabaseInfo.
  kVersion,   // Gives kDone with text.
  kSearch,    // A Search. Gives kMatch for each note, and kDone with the TimeDate that it reached.
  kRead,      // A byte that is 1 if all attachments are wanted, then Matches. Gives each note's frames.
  kLookUp,    // Stored UNIDs. Gives kAbsent or kPresent for each.
  kRunAgent,  // Its name.

  kDone,
  kMatch,
  kPresent,
  // A note is one of these three, or kNote, its items, kItemsEnd, its files and kNoteEnd.
  kAbsent,
  kChanged,     // A Match that says why it cannot be opened: deleted or hidden.
  kUnreadable,  // The reason. It can also take the place of any later frame of the note.
  kNote,        // The Match of the revision that was opened.
  kItem,        // An ItemHeader, the name in LMBCS, and the value.
  kItemsEnd,
  kFile,  // The u32 that stands for the object ID in its $FILE item. kBytes follow, then one of three ends.
  kBytes,
  kFileEnd,
  kFileEncrypted,
  kFileFailed,  // The reason.
  kNoteEnd,

  // Failures, with their message.
  kError,
  kTransientError,
  kLoginRefused,
};

// A TIMEDATE, which is aligned to four bytes.
struct TimeDate {
  std::uint32_t clock = 0;
  std::uint32_t day = 0;

  std::uint64_t word() const { return (std::uint64_t{day} << 32U) | clock; }
  bool operator==(const TimeDate&) const = default;
};

using StoredUnid = std::array<char, Unid::kSize>;

// An ORIGINATORID.
struct Revision {
  StoredUnid unid{};
  std::uint32_t sequence = 0;
  TimeDate sequence_time;
};

// A DBREPLICAINFO.
struct ReplicaInfo {
  TimeDate id;
  std::uint16_t flags = 0;
  std::uint16_t purge_days = 0;
  TimeDate cutoff;
};
static_assert(sizeof(Revision) == 28 && sizeof(ReplicaInfo) == 20);

struct DatabaseInfo {
  ReplicaInfo replica;
  TimeDate id;
  std::array<TimeDate, 2> modified;  // Of documents, and of the design.
  TimeDate acl_modified;             // Zero when it is not told.
  std::uint16_t level = 0;
  std::uint16_t access_flags = 0;
  std::array<char, 256> user{};  // LMBCS. Empty without --id-file.
};

struct Search {
  TimeDate since;     // Zero for every note.
  StoredUnid also{};  // Zero for none.
  // Also find what a search leaves out: profiles, and notes that only the table of IDs has.
  bool thorough = true;
};

struct Match {
  // Of an unsure note, only opening it tells whether the login may read it.
  enum class State : std::uint8_t { kLive, kUnsure, kStub, kSoftDeleted, kHidden };
  enum class Role : std::uint8_t { kDocument, kProfile, kUnknown };

  std::uint32_t id = 0;
  Revision revision;  // A hidden note can lack even its UNID.
  TimeDate modified;
  State state = State::kLive;
  Role role = Role::kDocument;
  bool truncated = false;
  bool repeat = false;  // It replaces the earlier match with this ID.
};

struct ItemHeader {
  std::uint16_t type = 0;
  std::uint16_t flags = 0;
  std::uint16_t name_size = 0;
};

template <typename T>
std::string_view bytes_of(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace notestream::cdc::capi
