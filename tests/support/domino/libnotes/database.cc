// Databases, and the ways of listing their notes.

#include <strings.h>

#include <algorithm>
#include <vector>

#include "tests/support/domino/libnotes/runtime.h"

namespace notestream::testing::libnotes {
namespace {

struct IdTable : Object {
  std::vector<std::uint32_t> ids;  // Ascending.
};

Reply ask_database(const Call& call, Handle database, Op op, const Message& arguments = {}) {
  call.get<Database>(database);
  return call.ask(op, arguments);
}

template <typename Use>
Status describe(const Call& call, Handle database, Use use) {
  Reply reply = ask_database(call, database, Op::kDescribe);
  if (reply.status == 0) use(reply.get<Description>());
  return reply.status;
}

Status deliver(const Call& call, Reply& reply, SearchCallback callback, void* context) {
  alignas(8) std::array<char, sizeof(Match) + 1> buffer{};
  const Status status = reply.status;
  while (!reply.at_end()) {
    const auto next_page = reply.get<std::uint32_t>();
    while (!reply.at_end()) {
      const auto match = reply.get<Match>();
      std::memcpy(&buffer[1], &match, sizeof match);
      if (const Status stop = callback(context, &buffer[1], nullptr); stop != 0) return stop;
    }
    if (next_page == 0) break;
    reply = call.ask(Op::kSearch, Message().put(Search{.page = next_page}));
    if (reply.status != 0) return reply.status;
  }
  return status;
}

// A stub's values are filled in, beside its error.
Status note_info(const Call& call, Handle database, std::uint32_t* id, Oid* oid, TimeDate* modified,
                 std::uint16_t* note_class, std::uint32_t* parent) {
  Reply reply = ask_database(call, database, Op::kInfo);
  if (reply.at_end()) return reply.status;
  const auto match = reply.get<Match>();
  set_if_asked(id, match.id);
  set_if_asked(oid, match.oid);
  set_if_asked(modified, match.modified);
  set_if_asked(note_class, match.note_class);
  set_if_asked(parent, reply.get<std::uint32_t>());
  return reply.status;
}

}  // namespace

Status search(const Call& call, Handle database, Handle formula, Search search, const TimeDate* since,
              SearchCallback callback, void* context, TimeDate* until) {
  if (formula != 0) call.panic("a bad handle");
  if (since != nullptr) search.since = *since;
  Reply reply = ask_database(call, database, Op::kSearch, Message().put(search));
  if (reply.at_end()) return reply.status;
  const auto began = reply.get<TimeDate>();
  if (const Status failure = deliver(call, reply, callback, context); failure != 0) return failure;
  if (search.since == kWildcard) {
    search.since = began;
    search.catching_up = true;
    reply = call.ask(Op::kSearch, Message().put(search));
    if (!reply.at_end()) reply.get<TimeDate>();
    if (const Status failure = deliver(call, reply, callback, context); failure != 0) return failure;
  }
  set_if_asked(until, began);
  return 0;
}

NOTES_EXPORT Status NSFDbOpen(const char* path, Handle* out) {
  const Call call(__func__);
  *out = 0;
  if (!id_is_unlocked() && call.ask(Op::kUnlockId, Message().put("")).status != 0) {
    call.prompt("the ID is locked");
  }
  Reply reply = call.ask(Op::kOpen, Message().put(path));
  if (reply.status != 0) return reply.status;
  const auto database = std::make_shared<Database>();
  database->access_level = reply.get<std::uint16_t>();
  *out = add_object(database);
  return 0;
}

NOTES_EXPORT Status NSFDbClose(Handle database) { return Call(__func__).close<Database>(database); }

// The level is the one at the time of opening.
NOTES_EXPORT void NSFDbAccessGet(Handle database, std::uint16_t* level, std::uint16_t* flags) {
  const Call call(__func__);
  *level = call.get<Database>(database)->access_level;
  *flags = 0;
  call.fault();
}

NOTES_EXPORT Status NSFDbIDGet(Handle database, TimeDate* id) {
  return describe(Call(__func__), database, [=](const Description& description) { *id = description.id; });
}

NOTES_EXPORT Status NSFDbReplicaInfoGet(Handle database, ReplicaInfo* info) {
  return describe(Call(__func__), database,
                  [=](const Description& description) { *info = description.replica; });
}

NOTES_EXPORT Status NSFDbModifiedTime(Handle database, TimeDate* data, TimeDate* non_data) {
  return describe(Call(__func__), database, [=](const Description& description) {
    set_if_asked(data, description.modified);
    set_if_asked(non_data, TimeDate{});
  });
}

NOTES_EXPORT Status NSFDbGetBuildVersion(Handle database, std::uint16_t* build) {
  constexpr std::uint16_t kBuild = 475;
  return describe(Call(__func__), database, [=](const Description&) { *build = kBuild; });
}

NOTES_EXPORT Status NSFSearch(Handle database, Handle formula, char* /*view_title*/, std::uint16_t flags,
                              std::uint16_t classes, TimeDate* since, SearchCallback callback, void* context,
                              TimeDate* until) {
  return search(Call(__func__), database, formula, {.flags = flags, .classes = classes}, since, callback,
                context, until);
}

NOTES_EXPORT Status NSFDbGetModifiedNoteTable(Handle database, std::uint16_t classes, TimeDate since,
                                              TimeDate* until, Handle* out) {
  *out = 0;
  Reply reply = ask_database(Call(__func__), database, Op::kTable, Message().put(classes).put(since));
  if (reply.at_end()) return reply.status;
  const bool has_until = reply.get<bool>();
  const auto time = reply.get<TimeDate>();
  if (has_until) set_if_asked(until, time);
  if (reply.status != 0) return reply.status;
  const auto table = std::make_shared<IdTable>();
  while (!reply.at_end()) table->ids.push_back(reply.get<std::uint32_t>());
  std::ranges::sort(table->ids);
  *out = add_object(table);
  return 0;
}

NOTES_EXPORT Bool IDScan(Handle handle, Bool first, std::uint32_t* id) {
  const Call call(__func__);
  const auto table = call.get<IdTable>(handle);
  call.fault();
  const auto next = first != 0 ? table->ids.begin() : std::ranges::upper_bound(table->ids, *id);
  if (next == table->ids.end()) return 0;
  *id = *next;
  return 1;
}

NOTES_EXPORT Status IDDestroyTable(Handle table) { return Call(__func__).close<IdTable>(table); }

// The model knows neither when a note was added to the file nor its responses.
NOTES_EXPORT Status NSFDbGetNoteInfoExt(Handle database, std::uint32_t id, Oid* oid, TimeDate* modified,
                                        std::uint16_t* note_class, TimeDate* added, std::uint16_t* responses,
                                        std::uint32_t* parent) {
  set_if_asked(added, TimeDate{});
  set_if_asked(responses, 0);
  return note_info(Call(__func__, {.id = id}), database, nullptr, oid, modified, note_class, parent);
}

NOTES_EXPORT Status NSFDbGetNoteInfoByUNID(Handle database, const StoredUnid* unid, std::uint32_t* id,
                                           Oid* oid, TimeDate* modified, std::uint16_t* note_class) {
  return note_info(Call(__func__, {.unid = *unid}), database, id, oid, modified, note_class, nullptr);
}

using ProfileCallback = Status (*)(Handle database, void* context, char* name, std::uint16_t name_length,
                                   char* user, std::uint16_t user_length, std::uint32_t id);

NOTES_EXPORT Status NSFProfileEnum(Handle database, const char* wanted, std::uint16_t wanted_length,
                                   ProfileCallback callback, void* context, std::uint32_t /*flags*/) {
  Reply reply = ask_database(Call(__func__), database, Op::kProfiles);
  while (!reply.at_end()) {
    std::string name = reply.text() + '#';  // Neither text is terminated.
    std::string user = reply.text() + '#';
    const auto id = reply.get<std::uint32_t>();
    const bool is_wanted = wanted == nullptr || (wanted_length == name.size() - 1 &&
                                                 strncasecmp(wanted, name.data(), wanted_length) == 0);
    if (!is_wanted) continue;
    const Status stop =
        callback(database, context, name.data(), name.size() - 1, user.data(), user.size() - 1, id);
    if (stop != 0) return stop;
  }
  return reply.status;
}

}  // namespace notestream::testing::libnotes
