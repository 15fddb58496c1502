#include "cdc/sources/nsf/cursor.h"

#include <limits>
#include <type_traits>

#include "cdc/notes/bytes.h"

// The format's name, two texts that each follow a u32 size, i64 since, u32 group size, and the groups.
namespace notestream::cdc::nsf {
namespace {

constexpr std::string_view kFormat = "nsf1";
constexpr std::int64_t kNoTime = std::numeric_limits<std::int64_t>::min();

template <typename T>
void put(std::string& out, const T& value) {
  static_assert(std::has_unique_object_representations_v<T>);
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

std::string Cursor::encode() const {
  std::string out(kFormat);
  for (const std::string_view text : {std::string_view(file_stamp), std::string_view(database_id)}) {
    put(out, static_cast<std::uint32_t>(text.size()));
    out += text;
  }
  put(out, since ? since->time_since_epoch().count() : kNoTime);
  put(out, group_size);
  static_assert(std::has_unique_object_representations_v<Group>);
  out.append(reinterpret_cast<const char*>(groups.data()), groups.size() * sizeof(Group));
  return out;
}

std::optional<Cursor> Cursor::decode(std::string_view bytes) {
  if (!bytes.starts_with(kFormat)) return std::nullopt;
  try {
    notes::ByteReader reader(bytes.substr(kFormat.size()));
    Cursor cursor;
    cursor.file_stamp = reader.take(reader.u32());
    cursor.database_id = reader.take(reader.u32());
    const auto since = static_cast<std::int64_t>(reader.u64());
    if (since != kNoTime) cursor.since = Instant(Hundredths(since));
    cursor.group_size = reader.u32();
    cursor.groups.reserve(reader.rest().size() / sizeof(Group));
    while (!reader.empty()) {
      cursor.groups.push_back({.digest = reader.u64(), .live_notes = reader.u32(), .ids = reader.u32()});
    }
    return cursor;
  } catch (const notes::Malformed&) {
    return std::nullopt;
  }
}

}  // namespace notestream::cdc::nsf
