// Open notes, their items and their attachments.

#include <strings.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "tests/support/domino/libnotes/runtime.h"

namespace notestream::testing::libnotes {

struct BlockId {
  Handle pool = 0;
  std::uint16_t block = 0;
};

namespace {

// Each item has a pool of its own, with the value at an odd address.
constexpr std::uint16_t kItemBlock = 1;
constexpr std::uint16_t kValueBlock = 3;

struct Note : Object {
  Note() = default;
  Note(const Note&) = delete;
  Note& operator=(const Note&) = delete;
  ~Note() override { set_items({}); }

  void set_items(std::vector<WireItem> others) {
    for (const Handle pool : pools) {
      if (pool != 0) remove_object(pool);
    }
    items = std::move(others);
    pools.assign(items.size(), 0);
  }

  Match match;
  std::uint32_t parent = 0;
  Seal seal = Seal::kNone;
  bool files_need_cipher = false;
  std::vector<WireItem> items;
  std::vector<Handle> pools;  // For each item; 0 until it is asked for.
  std::vector<WireItem> plain_items;
};

std::vector<WireItem> get_items(Message& in) {
  std::vector<WireItem> items(in.get<std::size_t>());
  for (WireItem& item : items) item = WireItem::get(in);
  return items;
}

void fill_pool(std::string& pool, const WireItem& item) {
  pool.assign(kValueBlock, '#').append(reinterpret_cast<const char*>(&item.type), 2).append(item.value) +=
      '#';
}

Status open_note(const Call& call, Handle database, std::uint32_t flags, bool from_trash, Handle* out) {
  call.get<Database>(database);
  *out = 0;
  Reply reply = call.ask(Op::kNote, Message().put(flags).put(from_trash));
  if (reply.status != 0) return reply.status;
  const auto note = std::make_shared<Note>();
  note->match = reply.get<Match>();
  note->parent = reply.get<std::uint32_t>();
  note->seal = reply.get<Seal>();
  note->set_items(get_items(reply));
  if (note->seal == Seal::kOwnKey) note->plain_items = get_items(reply);
  *out = add_object(note);
  return 0;
}

std::shared_ptr<Note> note_of(Call& call, Handle handle) {
  auto note = call.get<Note>(handle);
  call.set_subject({.id = note->match.id});
  return note;
}

std::size_t index_of(const Call& call, const Note& note, BlockId item) {
  const auto found = std::ranges::find(note.pools, item.pool);
  if (item.pool == 0 || item.block != kItemBlock || found == note.pools.end()) call.panic("a bad item block");
  return found - note.pools.begin();
}

Status item_info(const Call& call, Note& note, std::size_t from, const char* name, std::uint16_t length,
                 BlockId* item_block, std::uint16_t* type, BlockId* value_block, std::uint32_t* size) {
  if (const Status failure = call.fault(); failure != 0) return failure;
  for (std::size_t i = from; i < note.items.size(); ++i) {
    const WireItem& item = note.items[i];
    if (name != nullptr && (item.name.size() != length || strncasecmp(item.name.data(), name, length) != 0)) {
      continue;
    }
    if (note.pools[i] == 0) {
      const auto pool = std::make_shared<Memory>();
      pool->is_callers = false;
      fill_pool(pool->bytes, item);
      note.pools[i] = add_object(pool);
    }
    set_if_asked(item_block, BlockId{note.pools[i], kItemBlock});
    set_if_asked(type, item.type);
    set_if_asked(value_block, BlockId{note.pools[i], kValueBlock});
    set_if_asked(size, item.value.size() + 2);
    return 0;
  }
  return status::kItemNotFound;
}

}  // namespace

NOTES_EXPORT Status NSFNoteOpen(Handle database, std::uint32_t id, std::uint16_t flags, Handle* note) {
  return open_note(Call(__func__, {.id = id}), database, flags, false, note);
}

NOTES_EXPORT Status NSFNoteOpenExt(Handle database, std::uint32_t id, std::uint32_t flags, Handle* note) {
  return open_note(Call(__func__, {.id = id}), database, flags, false, note);
}

NOTES_EXPORT Status NSFNoteOpenByUNID(Handle database, const StoredUnid* unid, std::uint16_t flags,
                                      Handle* note) {
  return open_note(Call(__func__, {.unid = *unid}), database, flags, false, note);
}

NOTES_EXPORT Status NSFNoteOpenSoftDelete(Handle database, std::uint32_t id, std::uint32_t /*reserved*/,
                                          Handle* note) {
  return open_note(Call(__func__, {.id = id}), database, 0, true, note);
}

NOTES_EXPORT Status NSFNoteClose(Handle note) {
  Call call(__func__);
  note_of(call, note);
  return call.close<Note>(note);
}

NOTES_EXPORT void NSFNoteGetInfo(Handle handle, std::uint16_t member, void* out) {
  enum : std::uint8_t { kId = 1, kOid = 2, kClass = 3, kModified = 4, kFlags = 7, kParent = 10, kAdded = 13 };
  Call call(__func__);
  const auto note = note_of(call, handle);
  call.fault();
  const auto give = [out](const auto& value) { std::memcpy(out, &value, sizeof value); };
  switch (member) {
    case kId:
      return give(note->match.id);
    case kOid:
      return give(note->match.oid);
    case kClass:
      return give(note->match.note_class);
    case kModified:
      return give(note->match.modified);
    case kFlags:
      return give(std::uint16_t{0});
    case kParent:
      return give(note->parent);
    case kAdded:
      return give(TimeDate{});
    default:
      call.panic("a member that the double lacks");
  }
}

using ItemCallback = Status (*)(std::uint16_t spare, std::uint16_t flags, char* name,
                                std::uint16_t name_length, void* value, std::uint32_t size, void* context);

// The name is not terminated, and neither it nor the value outlives the callback.
NOTES_EXPORT Status NSFItemScan(Handle handle, ItemCallback callback, void* context) {
  Call call(__func__);
  const auto note = note_of(call, handle);
  Status stop = call.fault();
  std::string name;
  std::string pool;
  for (std::size_t i = 0; stop == 0 && i < note->items.size(); ++i) {
    const WireItem& item = note->items[i];
    name.assign(item.name) += '#';
    fill_pool(pool, item);
    stop = callback(0, item.flags, name.data(), item.name.size(), &pool[kValueBlock], item.value.size() + 2,
                    context);
  }
  return stop;
}

NOTES_EXPORT Status NSFItemInfo(Handle note, const char* name, std::uint16_t length, BlockId* item,
                                std::uint16_t* type, BlockId* value, std::uint32_t* size) {
  Call call(__func__);
  return item_info(call, *note_of(call, note), 0, name, length, item, type, value, size);
}

NOTES_EXPORT Status NSFItemInfoNext(Handle handle, BlockId previous, const char* name, std::uint16_t length,
                                    BlockId* item, std::uint16_t* type, BlockId* value, std::uint32_t* size) {
  Call call(__func__);
  const auto note = note_of(call, handle);
  return item_info(call, *note, index_of(call, *note, previous) + 1, name, length, item, type, value, size);
}

NOTES_EXPORT Bool NSFNoteIsSignedOrSealed(Handle handle, Bool* is_signed, Bool* is_sealed) {
  constexpr std::uint16_t kSignature = 0x0008;
  Call call(__func__);
  const auto note = note_of(call, handle);
  call.fault();
  const bool has_signature = std::ranges::count(note->items, kSignature, &WireItem::type) > 0;
  set_if_asked(is_signed, has_signature);
  set_if_asked(is_sealed, note->seal != Seal::kNone);
  return static_cast<Bool>(has_signature || note->seal != Seal::kNone);
}

// The reference does not say which error a missing key gives.
NOTES_EXPORT Status NSFNoteCipherDecrypt(Handle handle, void* /*id*/, std::uint32_t flags, Handle* cipher,
                                         std::uint32_t /*reserved*/, void* /*reserved*/) {
  constexpr std::uint32_t kAttachmentsInPlace = 1;
  Call call(__func__);
  const auto note = note_of(call, handle);
  if (const Status failure = call.fault(); failure != 0) return failure;
  if (note->seal != Seal::kOwnKey) return note->seal == Seal::kNone ? status::kNotSealed : status::kEncrypted;
  note->seal = Seal::kNone;
  note->set_items(std::move(note->plain_items));
  note->files_need_cipher = (flags & kAttachmentsInPlace) == 0;
  if (cipher != nullptr) *cipher = add_object(std::make_shared<Memory>());
  return 0;
}

NOTES_EXPORT Status NSFCipherDestroy(Handle* cipher) {
  const Call call(__func__);
  return cipher == nullptr || *cipher == 0 ? Status{0} : call.close<Memory>(std::exchange(*cipher, 0));
}

using ExtractCallback = Status (*)(const std::uint8_t* bytes, std::uint32_t size, void* context);

NOTES_EXPORT Status NSFNoteCipherExtractWithCallback(Handle handle, BlockId block, std::uint32_t /*flags*/,
                                                     Handle cipher, ExtractCallback callback, void* context,
                                                     std::uint32_t /*reserved*/, void* /*reserved*/) {
  constexpr std::size_t kPiece = 32'767;
  Call call(__func__);
  const auto note = note_of(call, handle);
  const WireItem& item = note->items[index_of(call, *note, block)];
  if (cipher != 0) call.get<Memory>(cipher);
  Status stop = call.ask(Op::kFetch).status;
  if (stop == 0) stop = note->files_need_cipher && cipher == 0 ? status::kEncrypted : item.extraction;
  for (std::size_t at = 0; stop == 0 && at < item.content.size(); at += kPiece) {
    stop = callback(reinterpret_cast<const std::uint8_t*>(&item.content[at]),
                    std::min(kPiece, item.content.size() - at), context);
  }
  return stop;
}

}  // namespace notestream::testing::libnotes
