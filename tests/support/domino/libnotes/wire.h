#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

// What the library and NotesFront say to each other. A message is its size and then plain values.
//   request  Op, the function's name, Subject, the count of open handles, the Op's arguments
//   reply    Action, Status, the functions that have a fault ("|A|B|"), the Op's results
namespace notestream::testing::libnotes {

inline constexpr const char* kSocketVariable = "NOTES_DOUBLE_SOCKET";

using Status = std::uint16_t;
namespace status {
inline constexpr Status kNoFile = 0x0103;
inline constexpr Status kItemNotFound = 0x0222;
inline constexpr Status kNoteDeleted = 0x0225;
inline constexpr Status kInvalidNote = 0x0227;
inline constexpr Status kSummaryTooBig = 0x0231;
inline constexpr Status kNoModifiedNotes = 0x023C;
inline constexpr Status kNoAccess = 0x0246;
inline constexpr Status kNotSealed = 0x0262;
inline constexpr Status kEncrypted = 0x0264;
inline constexpr Status kNotFound = 0x0404;
inline constexpr Status kNotResponding = 0x0807;
inline constexpr Status kBadPassword = 0x1908;
inline constexpr Status kAgentNeedsUi = 0x2E78;
inline constexpr Status kRemote = 0x4000;
inline constexpr Status kCode = 0x3FFF;
}  // namespace status

// With their arguments, and after the arrow their results.
enum class Op : std::uint8_t {
  kPass,       // Only meets the faults.
  kMisuse,     // text
  kTerm,       //
  kUnlockId,   // password -> user
  kTranslate,  // bool to UTF-8, text -> text
  // From here on they need the server.
  kOpen,      // path -> u16 access level
  kDescribe,  // -> Description
  kSearch,    // Search -> TimeDate until, Match...
  kTable,     // u16 classes, TimeDate since -> bool has until, TimeDate until, u32 ID...
  kInfo,      // -> Match, u32 parent
  kNote,      // u32 flags, bool from the trash -> Match, u32 parent, Seal, items, for kOwnKey the plain items
  kFetch,     //
  kProfiles,  // -> (name, key, u32 ID)...
  kFindAgent,  // name -> u32 ID
  kOpenAgent,  // u32 ID -> name
  kRunAgent,   // name
};
enum class Action : std::uint8_t { kReturn, kAbort, kHang, kPrompt };
enum class Seal : std::uint8_t { kNone, kOwnKey, kOtherKey };

// The API's own structures.
struct TimeDate {
  std::array<std::uint32_t, 2> words{};
  bool operator==(const TimeDate&) const = default;
};
inline constexpr TimeDate kWildcard{{0xFFFF'FFFF, 0xFFFF'FFFF}};
using StoredUnid = std::array<char, 16>;
struct Oid {
  StoredUnid unid{};
  std::uint32_t sequence = 0;
  TimeDate sequence_time;
};
struct Match {
  TimeDate database;
  TimeDate modified;
  std::uint32_t id = 0;
  Oid oid;
  std::uint16_t note_class = 0;
  std::uint8_t flags = 0;
  std::uint8_t privileges = 0;
  std::uint16_t summary_size = 0;
  std::uint16_t padding = 0;
};
struct ReplicaInfo {
  TimeDate id;
  std::uint16_t flags = 0;
  std::uint16_t cutoff_days = 0;
  TimeDate cutoff;
};
static_assert(sizeof(Oid) == 28 && sizeof(Match) == 56 && sizeof(ReplicaInfo) == 20);

// The note that a call is about: by its ID, by its UNID, or none.
struct Subject {
  std::uint32_t id = 0;
  std::optional<StoredUnid> unid;
};
struct Description {
  TimeDate id;
  TimeDate modified;
  ReplicaInfo replica;
};
struct Search {
  std::uint32_t flags = 0;
  std::uint32_t flags2 = 0;
  std::uint16_t classes = 0;
  TimeDate since = kWildcard;
  bool catching_up = false;  // Asks only for what changed after `since`, during a search without one.
  std::uint32_t page = 0;    // Where not zero, asks only for the next part of an earlier answer.
};

class Message {
 public:
  template <typename T>
    requires(std::is_trivially_copyable_v<T> && !std::is_convertible_v<T, std::string_view>)
  Message& put(const T& value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }
  Message& put(std::string_view text) {
    put(text.size()).bytes_.append(text);
    return *this;
  }
  Message& append(const Message& other) {
    bytes_ += other.bytes_;
    return *this;
  }

  template <typename T>
  T get() {
    T value;
    bytes_.copy(reinterpret_cast<char*>(&value), sizeof value, read_);
    read_ += sizeof value;
    return value;
  }
  std::string text() {
    const auto size = get<std::size_t>();
    read_ += size;
    return bytes_.substr(read_ - size, size);
  }
  bool at_end() const { return read_ >= bytes_.size(); }

  // Both are false when the other side is gone. A message takes one system call on each side, unless it is
  // long. The sides take turns, so what has arrived never includes a second message.
  bool send(int socket) const {
    const std::string framed = Message().put(std::string_view(bytes_)).bytes_;
    for (std::string_view rest = framed; !rest.empty();) {
      const ssize_t count = ::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return false;
      rest.remove_prefix(count);
    }
    return true;
  }
  bool receive(int socket) {
    std::size_t size = 0;
    bytes_.resize(8192);
    for (std::size_t done = 0; done < sizeof size + size;) {
      const ssize_t count = ::recv(socket, &bytes_[done], bytes_.size() - done, 0);
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return false;
      done += count;
      if (done < sizeof size) continue;
      std::memcpy(&size, bytes_.data(), sizeof size);
      bytes_.resize(sizeof size + size);
    }
    bytes_.erase(0, sizeof size);
    read_ = 0;
    return true;
  }

 private:
  std::string bytes_;
  std::size_t read_ = 0;
};

struct WireItem {
  std::string name;  // LMBCS.
  std::uint16_t flags = 0;
  std::uint16_t type = 0;
  std::string value;
  // For a file: what extracting it gives.
  std::string content;
  Status extraction = status::kItemNotFound;

  void put(Message& out) const { out.put(name).put(flags).put(type).put(value).put(content).put(extraction); }
  static WireItem get(Message& in) {
    return {in.text(), in.get<std::uint16_t>(), in.get<std::uint16_t>(), in.text(),
            in.text(), in.get<Status>()};
  }
};

inline sockaddr_un socket_address(std::string_view path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

}  // namespace notestream::testing::libnotes
